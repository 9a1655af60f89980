//! The outputs that a task allows the decoder. Training and search normalise over the same choices.

use crate::{Element, Hypothesis, NodeIndex};

/// The vocabulary tokens that a step may produce.
#[derive(Clone, Debug)]
pub enum Tokens {
    Only(Vec<&'static str>),
    /// The open part of the output vocabulary (learned from data), and these.
    OpenAnd(Vec<&'static str>),
}

impl Default for Tokens {
    fn default() -> Self {
        Self::Only(Vec::new())
    }
}

/// The valid choices at one step of decoding.
#[derive(Clone, Debug, Default)]
pub struct Allowed {
    pub tokens: Tokens,
    /// Nodes whose label may be copied.
    pub copies: Vec<NodeIndex>,
    pub pointers: Vec<NodeIndex>,
}

pub trait Grammar: Send + Sync {
    /// The choices after `prefix`, or `None` when it is a whole output and only `DONE` can follow.
    fn next(&self, prefix: &[Element]) -> Option<Allowed>;

    /// Whether outputs that start with `prefix` are worth finishing. It changes no probability.
    fn wants(&self, _prefix: &[Element]) -> bool {
        true
    }

    /// Whether this output is so likely that no other is worth finishing.
    fn is_decisive(&self, _hypothesis: &Hypothesis) -> bool {
        false
    }
}
