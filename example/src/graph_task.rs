//! A task that is known only from its examples.

use serde::{Deserialize, Serialize};

use crate::{Allowed, DONE, Element, Grammar, Graph, NodeIndex, Tokens};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraphTask {
    /// The most nodes in a graph.
    pub max_nodes: usize,
    /// Whether any output in its training data has a token, which may then be a copy.
    pub tokens: bool,
    /// Whether any has a pointer.
    pub pointers: bool,
}

impl GraphTask {
    /// Adds the TASK node, and gives what may be said about the graph in at most `max_output` steps.
    pub fn pose(self, name: &str, graph: &mut Graph, max_output: usize) -> impl Grammar + use<> {
        let nodes = 0..graph.nodes.len() as NodeIndex;
        let can_copy = |&node: &NodeIndex| {
            let label = &graph.nodes[node as usize].label;
            self.tokens && !label.is_empty() && crate::spelling::is_plain(label)
        };
        let allowed = Allowed {
            tokens: Tokens::OpenAnd(vec![DONE]),
            copies: nodes.clone().filter(can_copy).collect(),
            pointers: nodes.filter(|_| self.pointers).collect(),
        };
        graph.add_task_node(name, Vec::new());
        AnySequence { allowed, max_output }
    }
}

struct AnySequence {
    allowed: Allowed,
    max_output: usize,
}

impl Grammar for AnySequence {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        (prefix.len() < self.max_output).then(|| self.allowed.clone())
    }
}
