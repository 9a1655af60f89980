//! The traits through which callers ask the model, so that `inference` need know nothing of Python.

use std::hash::Hash;
use std::sync::Arc;

use crate::{Grammar, Graph, Hypothesis};

/// Holds the decoder to a task's valid outputs, and turns those that it found into an answer.
pub trait OutputReader: Grammar {
    type Answer;

    /// `hypotheses` come likeliest first.
    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Self::Answer;
}

pub struct ModelInput<A> {
    pub graph: Graph,
    pub reader: Box<dyn OutputReader<Answer = A>>,
}

/// One thing to ask the model. Its hash is the cache's key, so it must cover all that the answer depends on.
pub trait Query: Hash + Sized + Send + Sync + 'static {
    type Answer: Send + Sync;
    /// Why no graph can be built.
    type Error: std::error::Error + Clone + Send + Sync;

    /// The version of the graphs that it builds from source. A model that learned another is refused.
    const SCHEMA: u32;

    /// Any measure that grows with the number of nodes. Queries of like size are batched together.
    fn size(&self) -> usize;

    /// Runs only when the cache has no answer. It calls `parsed` between parsing and building, so that
    /// the two can be timed apart.
    fn build(&self, parsed: &mut dyn FnMut()) -> Result<ModelInput<Self::Answer>, Self::Error>;

    /// The final answer, from the `first`. It may `ask` the model about further graphs.
    fn conclude(
        &self,
        first: Self::Answer,
        _ask: Ask<Self>,
    ) -> Result<Self::Answer, QueryError<Self::Error>> {
        Ok(first)
    }

    /// The memory that an answer owns, which counts against the cache's size.
    fn heap_bytes(answer: &Self::Answer) -> usize;

    /// Whether the same query may succeed another time, so that the error must not be cached.
    fn is_transient(error: &Self::Error) -> bool;
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum QueryError<E> {
    #[error(transparent)]
    Input(E),
    /// Inference itself failed; nothing is wrong with the input.
    #[error("inference failed: {0}")]
    Internal(String),
}

pub type Ask<'a, Q> = &'a mut dyn FnMut(
    ModelInput<<Q as Query>::Answer>,
) -> Result<<Q as Query>::Answer, QueryError<<Q as Query>::Error>>;

pub type Outcome<Q> = Result<Arc<<Q as Query>::Answer>, QueryError<<Q as Query>::Error>>;
