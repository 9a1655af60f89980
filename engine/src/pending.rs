//! One request's jobs, from the cache to their outcomes.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::oneshot;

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
    /// Closes when the last [`Waiter`] has gone.
    complete: Option<oneshot::Receiver<()>>,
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
        Self { gathered: Arc::new(Mutex::new(outcomes)), complete: None }
    }

    /// Also gives a way to make a waiter for each place that is still empty.
    pub(crate) fn new(outcomes: Gathered) -> (Self, impl Fn(usize) -> Waiter) {
        let (sender, receiver) = oneshot::channel();
        let pending = Self { complete: Some(receiver), ..Self::complete(outcomes) };
        let (gathered, sender) = (Arc::downgrade(&pending.gathered), Arc::new(sender));
        (pending, move |place| Waiter { gathered: gathered.clone(), place, _keeps_open: sender.clone() })
    }

    pub async fn outcomes(mut self) -> Vec<Outcome> {
        if let Some(complete) = self.complete.take() {
            let _ = complete.await;
        }
        self.take()
    }

    /// For callers outside an async runtime.
    pub fn wait(mut self) -> Vec<Outcome> {
        let _ = self.complete.take().map(oneshot::Receiver::blocking_recv);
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
