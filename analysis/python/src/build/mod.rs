//! Builds a function's graph: one node for each syntax node, with features and typed edges.
//!
//! Every relation that could be quadratic is held to a window, so edges grow linearly with nodes.

mod context;
pub(crate) mod names;
mod siblings;
mod syntax;
pub(crate) mod variables;

use compact_str::format_compact;
use tocopo_graph::{Graph, NodeIndex, Text};

use crate::{Context, Function, NodeId};

pub(crate) fn graph(function: &Function, context: &Context) -> Graph {
    let mut builder = GraphBuilder {
        function,
        graph: Graph::default(),
    };
    builder.graph.edges.reserve(16 * function.tree.nodes().len());
    for node in function.tree.nodes() {
        builder
            .graph
            .add_node(node.kind.into(), node.label.clone(), Vec::with_capacity(12));
    }
    builder.syntax();
    builder.twins();
    builder.variables();
    let words = names::name_stems(&function.tree);
    builder.names(&words);
    builder.context(context, &words);
    if let Some(widening) = &function.widening {
        builder.widening(widening, &words);
    }
    builder.graph
}

struct GraphBuilder<'a> {
    function: &'a Function,
    graph: Graph,
}

impl GraphBuilder<'_> {
    fn edge(&mut self, src: NodeId, dst: NodeId, kind: &'static str) {
        self.graph.add_edge(src as NodeIndex, dst as NodeIndex, kind);
    }

    /// Links each of `ids` to the `window` that follow it.
    fn link_within(&mut self, ids: &[NodeId], window: usize, kind: &'static str) {
        for (index, &src) in ids.iter().enumerate() {
            ids[index + 1..]
                .iter()
                .take(window)
                .for_each(|&dst| self.edge(src, dst, kind));
        }
    }

    fn flag(&mut self, id: NodeId, name: &'static str) {
        self.graph.nodes[id].features.push(Text::const_new(name));
    }

    fn feature(&mut self, id: NodeId, name: &str, value: &str) {
        let mut feature = Text::from(name);
        feature.push('=');
        feature.push_str(value);
        self.graph.nodes[id].features.push(feature);
    }

    /// A count, exact when small and coarser as it grows.
    fn count(&mut self, id: NodeId, name: &str, count: usize) {
        let bucket = if count <= 4 {
            count
        } else {
            count.next_power_of_two()
        };
        self.graph.nodes[id]
            .features
            .push(format_compact!("{name}={bucket}"));
    }
}
