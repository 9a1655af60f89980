//! A task that is known only from its examples.

use serde::{Deserialize, Serialize};

use crate::{Allowed, DONE, Element, Grammar, Graph, Node, NodeIndex, Tokens};

/// With the number of nodes, these bound the memory that a graph takes in the network.
const MAX_EDGES_PER_NODE: usize = 128;
const MAX_FEATURES: usize = 64;
const MAX_LABEL_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the graph has {count} {what}, and the limit is {limit}")]
pub struct TooLarge {
    pub what: &'static str,
    count: usize,
    limit: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GraphTask {
    /// The most nodes in a graph.
    pub max_nodes: usize,
    /// Whether any output in its training data has a token, which may then be a copy.
    pub tokens: bool,
    /// Whether any output in its training data has a pointer.
    pub pointers: bool,
}

impl GraphTask {
    pub fn check(self, Graph { nodes, edges }: &Graph) -> Result<(), TooLarge> {
        let most = |size: fn(&Node) -> usize| nodes.iter().map(size).max().unwrap_or(0);
        let sizes = [
            ("nodes", nodes.len(), self.max_nodes),
            ("edges", edges.len(), MAX_EDGES_PER_NODE * nodes.len()),
            (
                "features on a node",
                most(|node| node.features.len()),
                MAX_FEATURES,
            ),
            ("bytes in a label", most(|node| node.label.len()), MAX_LABEL_BYTES),
        ];
        let excess = sizes.into_iter().find(|(_, count, limit)| count > limit);
        excess.map_or(Ok(()), |(what, count, limit)| {
            Err(TooLarge { what, count, limit })
        })
    }

    /// Adds the TASK node, and gives a grammar that allows any output of at most `max_output` steps.
    pub fn build_input(self, name: &str, graph: &mut Graph, max_output: usize) -> impl Grammar + use<> {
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
