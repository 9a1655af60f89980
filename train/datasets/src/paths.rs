//! code2seq's path contexts, and the five graphs that PLUR makes of them.

use std::collections::HashMap;

use compact_str::format_compact;
use rand::SeedableRng;
use rand::seq::index;
use rand_chacha::ChaCha8Rng;
use tocopo_graph::{Edge, Element, Example, Graph, NodeIndex};

use crate::graph_ext::GraphExt;
use crate::source_record::Converted;

/// It separates the subtokens of a leaf or a name.
pub const SEPARATOR: &str = "|";

/// The way from one leaf of a syntax tree to another.
#[derive(Clone, Debug)]
pub struct AstPath<'a> {
    pub start: &'a str,
    /// The types of the nodes on the way; never empty.
    pub nodes: Vec<&'a str>,
    pub end: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Representation {
    /// Each path is a chain with leaves of its own
    SetOfPaths,
    /// Each leaf once; the paths from a leaf share their common beginnings
    PartiallyCollapsed,
    /// Each leaf and each type of syntax node once
    FullyCollapsed,
    /// Each leaf once; each path is one edge, typed by its length
    PathLengths,
    /// Each leaf once, and no paths
    LeavesOnly,
}

#[derive(Clone, Copy, Debug)]
pub struct PathOptions {
    pub representation: Representation,
    pub max_paths: usize,
}

impl PathOptions {
    pub fn example(self, name: &str, mut paths: Vec<AstPath>) -> Converted {
        if paths.is_empty() {
            return Converted::Skipped("no paths");
        }
        let dedup_proxy = Example {
            graph: Representation::LeavesOnly.graph(&paths),
            ..Example::default()
        };
        if paths.len() > self.max_paths {
            // The seed is fixed, so that the sample tells nothing of the name or the file.
            let mut kept =
                index::sample(&mut ChaCha8Rng::seed_from_u64(0), paths.len(), self.max_paths).into_vec();
            kept.sort_unstable();
            paths = kept.into_iter().map(|index| paths[index].clone()).collect();
        }
        let output = name.split(SEPARATOR).map(Element::token).collect();
        let example = Example {
            graph: self.representation.graph(&paths),
            output,
            ..Example::default()
        };
        Converted::Example {
            example,
            dedup_proxy: Some(Box::new(dedup_proxy)),
        }
    }
}

impl Representation {
    fn graph(self, paths: &[AstPath]) -> Graph {
        match self {
            Self::SetOfPaths => set_of_paths(paths),
            Self::PartiallyCollapsed => collapsed(paths, Some),
            Self::FullyCollapsed => collapsed(paths, |_| None),
            Self::PathLengths => path_lengths(paths),
            Self::LeavesOnly => leaves(paths).0,
        }
    }
}

fn set_of_paths(paths: &[AstPath]) -> Graph {
    let mut graph = Graph::default();
    let root = graph.add_node("C2C_ROOT", "C2C_ROOT", Vec::new());
    for path in paths {
        let start = add_leaf(&mut graph, "START_TOKEN", path.start);
        let nodes = graph.add_chain("AST_NODE", path.nodes.iter().copied(), "NEXT_AST_NODE");
        let end = add_leaf(&mut graph, "END_TOKEN", path.end);
        graph.add_edge(start, nodes.start, "START_AST_PATH");
        graph.add_edge(end, nodes.end - 1, "END_AST_PATH");
        let whole = graph.add_parent("ROOT_AST_PATH", nodes, "AST_NODE");
        graph.add_edge(whole, start, "START_TOKEN");
        graph.add_edge(whole, end, "END_TOKEN");
        graph.add_edge(root, whole, "AST_PATH");
    }
    graph
}

/// Syntax nodes of one type are merged if `scope` gives the same for the nodes before them.
fn collapsed(paths: &[AstPath], scope: fn(NodeIndex) -> Option<NodeIndex>) -> Graph {
    let (mut graph, leaves) = leaves(paths);
    let mut nodes = HashMap::new();
    for path in paths {
        let mut previous = leaves[path.start];
        let mut edge = "START_AST_PATH";
        for &label in &path.nodes {
            let node = nodes.entry((scope(previous), label));
            let node = *node.or_insert_with(|| graph.add_node("AST_NODE", label, Vec::new()));
            graph.add_edge(previous, node, edge);
            previous = node;
            edge = "NEXT_AST_NODE";
        }
        graph.add_edge(leaves[path.end], previous, "END_AST_PATH");
    }
    graph
}

fn path_lengths(paths: &[AstPath]) -> Graph {
    let (mut graph, leaves) = leaves(paths);
    graph.edges.extend(paths.iter().map(|path| Edge {
        src: leaves[path.start],
        dst: leaves[path.end],
        kind: format_compact!("PATH_LENGTH_{}", path.nodes.len()),
    }));
    graph
}

/// Each distinct leaf, in the order of first mention.
fn leaves<'a>(paths: &[AstPath<'a>]) -> (Graph, HashMap<&'a str, NodeIndex>) {
    let mut graph = Graph::default();
    let mut leaves = HashMap::new();
    for leaf in paths.iter().flat_map(|path| [path.start, path.end]) {
        leaves
            .entry(leaf)
            .or_insert_with(|| add_leaf(&mut graph, "LEAF", leaf));
    }
    (graph, leaves)
}

fn add_leaf(graph: &mut Graph, kind: &'static str, leaf: &str) -> NodeIndex {
    let subtokens = graph.add_chain("SUBTOKEN", leaf.split(SEPARATOR), "NEXT_SUBTOKEN");
    graph.add_parent(kind, subtokens, "SUBTOKEN")
}
