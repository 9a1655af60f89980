//! The one example type that every task reduces to: a graph in; tokens and pointers out.
//!
//! It is PLUR's `GraphToOutputExample`, extended with optional features per node. Nothing here
//! knows about Python or about tensors.

mod escape;
mod grammar;
mod graph_task;
mod query;
pub mod record;
pub mod spelling;
mod training_example;
mod words;

pub use compact_str::CompactString as Text;
use serde::{Deserialize, Serialize};

pub use self::grammar::{Allowed, Grammar, Tokens};
pub use self::graph_task::{GraphTask, TooLarge};
pub use self::query::{Ask, ModelInput, Outcome, OutputReader, Query, QueryError};
pub use self::training_example::{DenseTargets, TrainingExample};
pub use self::words::subwords;

/// The type of the node that tells a multi-task model which task it is solving.
pub const TASK_NODE: &str = "task";

/// The token that ends every output. [`Example::output`] leaves it out.
///
/// Like every special token, it is spelled so that no identifier or subword equals it.
pub const DONE: &str = "<done>";

/// The feature of a node that PLUR's files mark with `is_repair_candidate`.
pub const REPAIR_CANDIDATE: &str = "is_repair_candidate";

/// A node's index in [`Graph::nodes`], which is also its position.
pub type NodeIndex = u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    #[serde(rename = "type")]
    pub kind: Text,
    pub label: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<Text>,
}

/// A directed, typed edge. The model adds its reverse.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edge {
    pub src: NodeIndex,
    pub dst: NodeIndex,
    #[serde(rename = "type")]
    pub kind: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

impl Graph {
    pub fn add_node(&mut self, kind: &'static str, label: impl Into<Text>, features: Vec<Text>) -> NodeIndex {
        self.nodes.push(Node {
            kind: Text::const_new(kind),
            label: label.into(),
            features,
        });
        self.nodes.len() as NodeIndex - 1
    }

    pub fn add_edge(&mut self, src: NodeIndex, dst: NodeIndex, kind: &'static str) {
        self.edges.push(Edge {
            src,
            dst,
            kind: Text::const_new(kind),
        });
    }

    /// Adds the TASK node, and links it to every other.
    pub fn add_task_node(&mut self, task: &str, mut features: Vec<Text>) {
        features.push(compact_str::format_compact!("task={task}"));
        let task = self.add_node(TASK_NODE, "", features);
        (0..task).for_each(|node| self.add_edge(task, node, "task"));
    }
}

/// One element of an output. A token may come from the vocabulary or be copied from a node's label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Token(Text),
    Pointer(NodeIndex),
    /// The model sees it as a token; see [`spelling`].
    Class(Text),
}

impl Element {
    pub fn token(text: &str) -> Self {
        Self::Token(text.into())
    }

    pub fn as_token(&self) -> Option<&str> {
        match self {
            Self::Token(text) => Some(text),
            Self::Pointer(_) | Self::Class(_) => None,
        }
    }
}

/// [`record::PlurRecord`] is its form in files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Example {
    pub graph: Graph,
    pub output: Vec<Element>,
    /// Where it comes from. The model never sees this.
    pub provenance: String,
    /// The task that it belongs to, in a file that holds several.
    pub task: Option<Text>,
}

/// A decoded output and its probability under the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    pub output: Vec<Element>,
    /// One for each element.
    pub origins: Vec<Origin>,
    pub probability: f32,
}

/// How the decoder produced an element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The element's probability, given the elements before it.
    pub probability: f32,
    /// The node that a token was copied from, if that was the likeliest way to produce it.
    pub copied: Option<NodeIndex>,
}
