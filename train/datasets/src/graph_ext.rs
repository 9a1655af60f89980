//! Methods for building graphs, which several formats share.

use std::ops::Range;

use tocopo_graph::{Graph, NodeIndex, Text};

pub trait GraphExt {
    /// Adds a node for each label, and no edges.
    fn add_nodes(&mut self, kind: &'static str, labels: impl Labels) -> Range<NodeIndex>;

    /// Links each of `nodes` to the next.
    fn link(&mut self, nodes: Range<NodeIndex>, edge: &'static str);

    fn add_chain(&mut self, kind: &'static str, labels: impl Labels, edge: &'static str) -> Range<NodeIndex> {
        let nodes = self.add_nodes(kind, labels);
        self.link(nodes.clone(), edge);
        nodes
    }

    /// A node that is labelled with its type, and linked to each of `children`.
    fn add_parent(&mut self, kind: &'static str, children: Range<NodeIndex>, edge: &'static str)
    -> NodeIndex;
}

pub trait Labels: IntoIterator<Item: Into<Text>> {}

impl<T: IntoIterator<Item: Into<Text>>> Labels for T {}

impl GraphExt for Graph {
    fn add_nodes(&mut self, kind: &'static str, labels: impl Labels) -> Range<NodeIndex> {
        let start = self.nodes.len() as NodeIndex;
        for label in labels {
            self.add_node(kind, label, Vec::new());
        }
        start..self.nodes.len() as NodeIndex
    }

    fn link(&mut self, nodes: Range<NodeIndex>, edge: &'static str) {
        nodes.skip(1).for_each(|node| self.add_edge(node - 1, node, edge));
    }

    fn add_parent(
        &mut self,
        kind: &'static str,
        children: Range<NodeIndex>,
        edge: &'static str,
    ) -> NodeIndex {
        let parent = self.add_node(kind, kind, Vec::new());
        children.for_each(|child| self.add_edge(parent, child, edge));
        parent
    }
}

pub fn token_chain(tokens: impl Labels) -> Graph {
    let mut graph = Graph::default();
    graph.add_chain("TOKEN", tokens, "NEXT_TOKEN");
    graph
}
