//! One request's jobs, from the cache to their outcomes.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::queue::Queue;
use crate::{Job, Key, Outcome, Refusal};

/// A request's jobs, as far as a cache could answer them.
pub struct Lookup {
    pub(crate) outcomes: Vec<Option<Outcome>>,
    /// Each with its place among the outcomes.
    pub(crate) missing: Vec<(usize, Key, Job)>,
}

impl Lookup {
    /// The jobs without an answer, each by its place in the request and its key.
    pub fn missing(&self) -> impl Iterator<Item = (usize, Key)> {
        self.missing.iter().map(|&(place, key, _)| (place, key))
    }
}

/// Outcomes to come, in the order of their jobs. Dropping it tells the engine that nobody is waiting.
pub struct Pending {
    gathered: Arc<Mutex<Gathered>>,
    /// After `gathered`, so that its waiters are gone by the time that this is dropped.
    claim: Option<Claim>,
}

/// A request's work in the queue, which is withdrawn when this is dropped.
struct Claim {
    queue: Arc<Queue>,
    keys: HashSet<Key>,
    /// Closes when the last [`Waiter`] has gone.
    complete: oneshot::Receiver<()>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.complete.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
            self.queue.withdraw(&self.keys);
        }
    }
}

type Gathered = Vec<Option<Outcome>>;

/// One job's place in a request. The request wakes only once, when all of its waiters are done.
pub(crate) struct Waiter {
    gathered: Weak<Mutex<Gathered>>,
    place: usize,
    _keeps_open: Arc<oneshot::Sender<()>>,
}

impl Pending {
    pub(crate) fn complete(outcomes: Gathered) -> Self {
        Self { gathered: Arc::new(Mutex::new(outcomes)), claim: None }
    }

    /// Also gives a way to make a waiter for each place that is still empty.
    pub(crate) fn new(
        outcomes: Gathered,
        queue: Arc<Queue>,
        keys: HashSet<Key>,
    ) -> (Self, impl Fn(usize) -> Waiter) {
        let (sender, complete) = oneshot::channel();
        let pending = Self { claim: Some(Claim { queue, keys, complete }), ..Self::complete(outcomes) };
        let (gathered, sender) = (Arc::downgrade(&pending.gathered), Arc::new(sender));
        (pending, move |place| Waiter { gathered: gathered.clone(), place, _keeps_open: sender.clone() })
    }

    pub async fn outcomes(mut self) -> Vec<Outcome> {
        if let Some(claim) = &mut self.claim {
            let _ = (&mut claim.complete).await;
        }
        self.take()
    }

    /// For callers outside an async runtime.
    pub fn wait(mut self) -> Vec<Outcome> {
        if let Some(claim) = &mut self.claim {
            let _ = std::mem::replace(&mut claim.complete, oneshot::channel().1).blocking_recv();
        }
        self.take()
    }

    fn take(self) -> Vec<Outcome> {
        let stopped = || Err(Refusal::Failed("the engine has stopped".into()));
        self.gathered.lock().drain(..).map(|outcome| outcome.unwrap_or_else(stopped)).collect()
    }
}

impl Waiter {
    pub fn is_gone(&self) -> bool {
        self.gathered.strong_count() == 0
    }

    pub fn answer(self, outcome: Outcome) {
        if let Some(gathered) = self.gathered.upgrade() {
            gathered.lock()[self.place] = Some(outcome);
        }
    }
}
