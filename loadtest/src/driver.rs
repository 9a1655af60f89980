//! Sends requests on a schedule, or from a fixed number of clients.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use hyper::StatusCode;
use hyper::body::Bytes;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use crate::expected::{ExpectedReply, is_right};
use crate::target::{Target, describe};

/// An arrival past this many waits for a connection, and its wait counts as latency.
const MAX_CONNECTIONS: usize = 8192;

pub struct PlannedRequest {
    pub body: Bytes,
    /// The expected reply for each input. With `None`, any success is right.
    pub expected: Option<Vec<Arc<ExpectedReply>>>,
}

pub type Traffic = Box<dyn FnMut() -> PlannedRequest>;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Load {
    /// Poisson arrivals a second, whatever the server does.
    Rate(f64),
    /// Clients that each send again as soon as they have an answer.
    Concurrency(usize),
}

/// A run stops sending at whichever comes first.
#[derive(Clone, Copy)]
pub struct RunLimits {
    pub time: Duration,
    pub requests: usize,
}

pub struct RequestRecord {
    /// When the reply came, counted from the start of the run.
    pub answered: Duration,
    /// Counted from when the request was due and not from when it was sent, so that a backlog shows.
    pub latency: Duration,
    pub verdict: ReplyVerdict,
}

pub enum ReplyVerdict {
    Right { functions: usize },
    Wrong(String),
    Refused,
    Failed(String),
}

pub async fn drive(
    target: &Target,
    mut traffic: Traffic,
    load: Load,
    limits: RunLimits,
) -> Vec<RequestRecord> {
    let start = Instant::now();
    match load {
        Load::Concurrency(clients) => {
            let calls = RefCell::new(std::iter::repeat_with(traffic).take(limits.requests));
            let next = || {
                calls
                    .borrow_mut()
                    .next()
                    .filter(|_| start.elapsed() < limits.time)
            };
            let client = async || {
                let mut records = Vec::new();
                while let Some(call) = next() {
                    records.push(send(target, call, start, Instant::now()).await);
                }
                records
            };
            join_all((0..clients).map(|_| client()))
                .await
                .into_iter()
                .flatten()
                .collect()
        }
        Load::Rate(rate) => {
            let mut arrivals = schedule(start, rate, limits);
            let mut sent = JoinSet::new();
            let mut records = Vec::new();
            let target = Arc::new(target.clone());
            let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
            while let Some(due) = arrivals.recv().await {
                let connection = connections.clone().acquire_owned().await;
                if due.elapsed() > target.timeout {
                    let verdict = ReplyVerdict::Failed("it timed out waiting for a connection".into());
                    records.push(RequestRecord {
                        answered: start.elapsed(),
                        latency: due.elapsed(),
                        verdict,
                    });
                    continue;
                }
                let target = target.clone();
                let call = traffic();
                sent.spawn(async move {
                    let _connection = connection;
                    send(&target, call, start, due).await
                });
                while let Some(done) = sent.try_join_next() {
                    records.push(done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
                }
            }
            records.extend(sent.join_all().await);
            records
        }
    }
}

/// Gives each arrival's time as it comes. A thread does the waiting, since tokio's timers round to
/// milliseconds.
fn schedule(start: Instant, rate: f64, limits: RunLimits) -> mpsc::UnboundedReceiver<Instant> {
    let (sender, receiver) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut seconds = 0.0;
        for _ in 0..limits.requests {
            let due = start + Duration::from_secs_f64(seconds);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            seconds -= (1.0 - rng.random::<f64>()).ln() / rate;
            if sender.send(due).is_err() || seconds >= limits.time.as_secs_f64() {
                break;
            }
        }
    });
    receiver
}

async fn send(target: &Target, call: PlannedRequest, start: Instant, due: Instant) -> RequestRecord {
    let reply = target.post(call.body).await;
    let answered = start.elapsed();
    let latency = due.elapsed();
    let verdict = match (reply, call.expected) {
        (Ok((StatusCode::OK, _)), None) => ReplyVerdict::Right { functions: 1 },
        (Ok((StatusCode::OK, body)), Some(expected)) if is_right(&body, &expected) => ReplyVerdict::Right {
            functions: expected.len(),
        },
        (Ok((StatusCode::OK, body)), Some(_)) => ReplyVerdict::Wrong(describe(StatusCode::OK, &body)),
        (Ok((StatusCode::TOO_MANY_REQUESTS, _)), _) => ReplyVerdict::Refused,
        (Ok((status, body)), _) => ReplyVerdict::Failed(describe(status, &body)),
        (Err(error), _) => ReplyVerdict::Failed(format!("{error:#}")),
    };
    RequestRecord {
        answered,
        latency,
        verdict,
    }
}
