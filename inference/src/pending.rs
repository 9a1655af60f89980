//! One request's jobs, from the cache to their outcomes.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tocopo_graph::{Outcome, Query, QueryError};
use tokio::sync::oneshot;

use crate::queue::Queue;
use crate::{Job, Key};

/// A request's jobs, as far as a cache could answer them.
pub struct Lookup<Q: Query> {
    pub(crate) outcomes: Vec<Option<Outcome<Q>>>,
    /// Each with its place among the outcomes.
    pub(crate) missing: Vec<(usize, Key, Job<Q>)>,
}

impl<Q: Query> Lookup<Q> {
    /// The jobs without an answer, each by its place in the request and its key.
    pub fn missing(&self) -> impl Iterator<Item = (usize, Key)> {
        self.missing.iter().map(|&(place, key, _)| (place, key))
    }
}

/// Outcomes to come, in the order of their jobs. Dropping it tells the engine that nobody is waiting.
pub struct Pending<Q: Query> {
    received: Arc<Mutex<Outcomes<Q>>>,
    /// After `received`, so that its waiters are gone by the time that this is dropped.
    work: Option<QueuedWork<Q>>,
}

/// A request's work in the queue, which is withdrawn when this is dropped.
struct QueuedWork<Q: Query> {
    queue: Arc<Queue<Q>>,
    keys: HashSet<Key>,
    /// Closes when the last [`Waiter`] has gone.
    complete: oneshot::Receiver<()>,
}

impl<Q: Query> Drop for QueuedWork<Q> {
    fn drop(&mut self) {
        if self.complete.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
            self.queue.withdraw(&self.keys);
        }
    }
}

type Outcomes<Q> = Vec<Option<Outcome<Q>>>;

/// One job's place in a request. The request wakes only once, when all of its waiters are done.
pub(crate) struct Waiter<Q: Query> {
    received: Weak<Mutex<Outcomes<Q>>>,
    place: usize,
    _keeps_open: Arc<oneshot::Sender<()>>,
}

impl<Q: Query> Pending<Q> {
    pub(crate) fn complete(outcomes: Outcomes<Q>) -> Self {
        Self {
            received: Arc::new(Mutex::new(outcomes)),
            work: None,
        }
    }

    /// Also gives a way to make a waiter for each place that is still empty.
    pub(crate) fn new(
        outcomes: Outcomes<Q>,
        queue: Arc<Queue<Q>>,
        keys: HashSet<Key>,
    ) -> (Self, impl Fn(usize) -> Waiter<Q>) {
        let (sender, complete) = oneshot::channel();
        let pending = Self {
            work: Some(QueuedWork {
                queue,
                keys,
                complete,
            }),
            ..Self::complete(outcomes)
        };
        let received = Arc::downgrade(&pending.received);
        let sender = Arc::new(sender);
        (pending, move |place| Waiter {
            received: received.clone(),
            place,
            _keeps_open: sender.clone(),
        })
    }

    pub async fn outcomes(mut self) -> Vec<Outcome<Q>> {
        if let Some(work) = &mut self.work {
            let _ = (&mut work.complete).await;
        }
        self.take()
    }

    /// For callers outside an async runtime.
    pub fn wait(mut self) -> Vec<Outcome<Q>> {
        if let Some(work) = &mut self.work {
            let _ = std::mem::replace(&mut work.complete, oneshot::channel().1).blocking_recv();
        }
        self.take()
    }

    fn take(self) -> Vec<Outcome<Q>> {
        let stopped = || Err(QueryError::Internal("the engine has stopped".into()));
        self.received
            .lock()
            .drain(..)
            .map(|outcome| outcome.unwrap_or_else(stopped))
            .collect()
    }
}

impl<Q: Query> Waiter<Q> {
    pub fn is_gone(&self) -> bool {
        self.received.strong_count() == 0
    }

    pub fn answer(self, outcome: Outcome<Q>) {
        if let Some(received) = self.received.upgrade() {
            received.lock()[self.place] = Some(outcome);
        }
    }
}
