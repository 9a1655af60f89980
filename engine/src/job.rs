//! One function to answer for, and what comes of it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tocopo_graph::Unanalysed;
use tocopo_tasks::{Answer, Options, Task, Unsuitable};
use tokio::sync::oneshot;

use crate::Model;

/// The beam is never narrower than this, so that the best answer is the same for any small `top_k`.
pub const MIN_BEAM: usize = 4;

pub struct Job {
    pub model: Arc<Model>,
    pub task: Task,
    /// The text of one function, as [`tocopo_graph::Definition`] spans it.
    pub source: String,
    pub options: Options,
    pub top_k: usize,
}

/// Covers everything that an outcome depends on. A function's place in its file is no part of that.
pub(crate) type Key = [u8; 32];

impl Job {
    pub(crate) fn key(&self) -> Key {
        let Self { model, task, source, options, top_k } = self;
        let mut hasher = Blake(blake3::Hasher::new());
        (&model.version, task, source, options, top_k).hash(&mut hasher);
        hasher.0.finalize().into()
    }
}

/// A hash that callers cannot make collide, behind the standard trait.
struct Blake(blake3::Hasher);

impl Hasher for Blake {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(self.0.finalize().as_bytes().as_chunks().0[0])
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Unanalysed(#[from] Unanalysed),
    #[error(transparent)]
    Unsuitable(#[from] Unsuitable),
    /// Our fault, not the input's. It is not cached.
    #[error("inference failed: {0}")]
    Failed(String),
}

/// Offsets in it count from the start of the job's source.
pub type Outcome = Result<Arc<Answer>, Refusal>;

/// An outcome to come. Dropping it tells the engine that nobody is waiting.
pub struct Pending(oneshot::Receiver<Outcome>);

impl Pending {
    pub(crate) fn new() -> (oneshot::Sender<Outcome>, Self) {
        let (sender, receiver) = oneshot::channel();
        (sender, Self(receiver))
    }

    pub async fn outcome(self) -> Outcome {
        self.0.await.unwrap_or_else(stopped)
    }

    /// For callers outside an async runtime.
    pub fn wait(self) -> Outcome {
        self.0.blocking_recv().unwrap_or_else(stopped)
    }
}

fn stopped(_: oneshot::error::RecvError) -> Outcome {
    Err(Refusal::Failed("the engine has stopped".into()))
}
