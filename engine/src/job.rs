//! One function or graph to answer for, and what comes of it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tocopo_example::Graph;
use tocopo_graph::{Problem, Unanalysed};
use tocopo_models::bundle::Prior;
use tocopo_tasks::{Answer, Options, Task, Unsuitable};

use crate::Model;

/// The beam is never narrower than this, so that the best answer is the same for any small `top_k`.
pub const MIN_BEAM: usize = 4;

pub struct Job {
    pub model: Arc<Model>,
    pub subject: Subject,
    pub top_k: usize,
}

#[derive(Hash)]
pub enum Subject {
    Function {
        task: Task,
        /// The text of one function, as [`tocopo_graph::Definition`] spans it.
        source: String,
        options: Options,
    },
    /// For one of the model's graph tasks, and within that task's limits.
    Graph { task: String, graph: Graph },
}

impl Subject {
    /// Grows with the number of nodes that it will have.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Function { source, .. } => source.len(),
            Self::Graph { graph, .. } => graph.nodes.len(),
        }
    }
}

/// Covers everything that an outcome depends on. A function's place in its file is no part of that.
pub type Key = [u8; 32];

impl Job {
    /// The model's prior, if this is a job for the task that it reviews with.
    pub(crate) fn prior(&self) -> Option<Prior> {
        let reviewing = Task::reviewing(&self.model.tasks);
        let reviews = matches!(self.subject, Subject::Function { task, .. } if Some(task) == reviewing);
        self.model.manifest.prior.filter(|_| reviews)
    }

    pub(crate) fn key(&self) -> Key {
        let Self { model, subject, top_k } = self;
        let mut hasher = Blake(Vec::with_capacity(subject.size() + 128));
        (&model.version, subject, top_k).hash(&mut hasher);
        blake3::hash(&hasher.0).into()
    }
}

/// A hash that callers cannot make collide, behind the standard trait. It is fastest on all bytes at once.
struct Blake(Vec<u8>);

impl Hasher for Blake {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(blake3::hash(&self.0).as_bytes().as_chunks().0[0])
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Unanalysed(#[from] Unanalysed),
    #[error(transparent)]
    Unsuitable(#[from] Unsuitable),
    /// Our fault, not the input's.
    #[error("inference failed: {0}")]
    Failed(String),
}

impl Refusal {
    /// Whether the same job may succeed another time.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Unanalysed(Unanalysed { problem: Problem::TooSlow, .. }))
    }
}

/// Offsets in it count from the start of the job's source.
pub type Outcome = Result<Arc<Answer>, Refusal>;
