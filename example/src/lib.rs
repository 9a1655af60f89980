//! The one example type that every task reduces to: a graph in; tokens and pointers out.
//!
//! It is PLUR's `GraphToOutputExample`, extended with optional features per node. Nothing here
//! knows about Python or about tensors.

mod grammar;
mod lesson;
mod words;

pub use compact_str::CompactString as Text;
pub use grammar::{Allowed, Grammar, Tokens};
pub use lesson::{Dense, Lesson};
use serde::{Deserialize, Serialize};
pub use words::subwords;

/// The type of the node that tells a multi-task model which task it is solving.
pub const TASK_NODE: &str = "task";

/// The token that ends every output. [`Example::output`] leaves it out.
///
/// Like every special token, it is spelled so that no identifier or subword equals it.
pub const DONE: &str = "<done>";

/// A node's index in [`Graph::nodes`], which is also its position.
pub type NodeIndex = u32;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    #[serde(rename = "type")]
    pub kind: Text,
    pub label: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<Text>,
}

/// A directed, typed edge. The model adds its reverse.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub src: NodeIndex,
    pub dst: NodeIndex,
    #[serde(rename = "type")]
    pub kind: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

impl Graph {
    pub fn add_node(&mut self, kind: &'static str, label: impl Into<Text>, features: Vec<Text>) -> NodeIndex {
        self.nodes.push(Node { kind: Text::const_new(kind), label: label.into(), features });
        self.nodes.len() as NodeIndex - 1
    }

    pub fn add_edge(&mut self, src: NodeIndex, dst: NodeIndex, kind: &'static str) {
        self.edges.push(Edge { src, dst, kind: Text::const_new(kind) });
    }
}

/// One element of an output. A token may come from the vocabulary or be copied from a node's label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Token(Text),
    Pointer(NodeIndex),
}

impl Element {
    pub fn token(text: &str) -> Self {
        Self::Token(text.into())
    }

    pub fn as_token(&self) -> Option<&str> {
        match self {
            Self::Token(text) => Some(text),
            Self::Pointer(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    #[serde(flatten)]
    pub graph: Graph,
    pub output: Vec<Element>,
}

/// A decoded output and its probability under the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    pub output: Vec<Element>,
    pub probability: f32,
}
