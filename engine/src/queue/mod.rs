//! Admission, and the hand-over between requests and workers.

mod schedule;

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use tocopo_models::Encoded;
use tocopo_tasks::Reader;
use tokio::sync::oneshot;

use self::schedule::Schedule;
pub(crate) use self::schedule::{Turn, Work};
use crate::cache::Cache;
use crate::job::Key;
use crate::{Job, Metrics, Outcome, Pending, Settings};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the queue is full")]
pub struct Overloaded;

pub(crate) struct Queued {
    pub key: Key,
    pub job: Job,
    pub since: Instant,
}

/// A job whose graph is built.
pub(crate) struct Prepared {
    pub queued: Queued,
    pub graph: Encoded,
    pub reader: Box<dyn Reader>,
}

/// Work that is accepted and not yet answered.
struct Flight {
    waiters: Vec<oneshot::Sender<Outcome>>,
    /// Whether it counts towards the queue's bound.
    counted: bool,
}

struct State {
    schedule: Schedule<Queued, Prepared>,
    flights: HashMap<Key, Flight>,
    /// How many flights are counted.
    load: usize,
    closed: bool,
}

pub(crate) struct Queue {
    state: Mutex<State>,
    work_arrived: Condvar,
    capacity: usize,
    cache: Cache,
    metrics: Metrics,
}

impl Queue {
    pub fn new(settings: Settings, cache: Cache, metrics: Metrics) -> Self {
        let state = State {
            schedule: Schedule::new(settings.batch_nodes),
            flights: HashMap::new(),
            load: 0,
            closed: false,
        };
        Self {
            state: Mutex::new(state),
            work_arrived: Condvar::new(),
            capacity: settings.queue,
            cache,
            metrics,
        }
    }

    pub fn submit(&self, jobs: Vec<Job>) -> Result<Vec<Pending>, Overloaded> {
        let (mut pending, mut wanted) = (Vec::with_capacity(jobs.len()), Vec::new());
        for job in jobs {
            let (key, (sender, receiver)) = (job.key(), Pending::new());
            pending.push(receiver);
            wanted.extend(self.answer_from_cache(&key, sender).map(|sender| (key, job, sender)));
        }
        if wanted.is_empty() {
            return Ok(pending);
        }
        // Neighbours in the queue then have about the same length, and batch with little padding.
        wanted.sort_by_key(|(_, job, _)| job.source.len());

        let mut state = self.state.lock();
        let new = wanted
            .iter()
            .map(|(key, ..)| key)
            .filter(|key| !state.flights.contains_key(*key))
            .collect::<HashSet<_>>()
            .len();
        // However large a request is, it leaves room for others.
        let mut counted = new.min(self.capacity.div_ceil(2).max(1));
        if counted > 0 && state.load > 0 && state.load + counted > self.capacity {
            return Err(Overloaded);
        }
        let mut queued = Vec::with_capacity(new);
        // The longest run last, so it is they that must hold the request's place.
        for (key, job, sender) in wanted.into_iter().rev() {
            if let Some(flight) = state.flights.get_mut(&key) {
                self.metrics.joins.inc();
                flight.waiters.push(sender);
            } else if let Some(sender) = self.answer_from_cache(&key, sender) {
                self.metrics.misses.inc();
                state.load += usize::from(counted > 0);
                state.flights.insert(key, Flight { waiters: vec![sender], counted: counted > 0 });
                counted = counted.saturating_sub(1);
                queued.push(Queued { key, job, since: Instant::now() });
            }
        }
        state.schedule.add(queued.into_iter().rev());
        self.metrics.queue_depth.set(state.flights.len() as i64);
        self.work_arrived.notify_all();
        Ok(pending)
    }

    /// Gives `sender` back on a miss.
    fn answer_from_cache(
        &self,
        key: &Key,
        sender: oneshot::Sender<Outcome>,
    ) -> Option<oneshot::Sender<Outcome>> {
        let Some(outcome) = self.cache.get(key) else { return Some(sender) };
        self.metrics.hits.inc();
        let _ = sender.send(outcome);
        None
    }

    /// Blocks only while there is nothing to do. `None` once the queue is closed.
    pub fn next(&self) -> Option<Work<Queued, Prepared>> {
        let mut state = self.state.lock();
        while !state.closed {
            match state.schedule.next() {
                Some(Work::Prepare(_, Queued { key, .. })) if state.is_abandoned(&key) => {
                    self.land(&mut state, &key);
                }
                Some(work) => return Some(work),
                None => self.work_arrived.wait(&mut state),
            }
        }
        None
    }

    pub fn prepared(&self, turn: Turn, prepared: Prepared) {
        let (model, nodes) = (prepared.queued.job.model.index, prepared.graph.nodes());
        self.state.lock().schedule.add_ready(turn, model, nodes, prepared);
        self.work_arrived.notify_one();
    }

    pub fn finish(&self, key: Key, outcome: Outcome) {
        // Cached first, so that a new request finds either the outcome or the flight.
        self.cache.insert(key, &outcome);
        let waiters = self.land(&mut self.state.lock(), &key);
        waiters.into_iter().for_each(|waiter| drop(waiter.send(outcome.clone())));
    }

    /// Ends a flight, and gives those who wait for it.
    fn land(&self, state: &mut State, key: &Key) -> Vec<oneshot::Sender<Outcome>> {
        let Some(flight) = state.flights.remove(key) else { return Vec::new() };
        state.load -= usize::from(flight.counted);
        self.metrics.queue_depth.set(state.flights.len() as i64);
        flight.waiters
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.work_arrived.notify_all();
    }
}

impl State {
    fn is_abandoned(&self, key: &Key) -> bool {
        self.flights.get(key).is_none_or(|flight| flight.waiters.iter().all(oneshot::Sender::is_closed))
    }
}
