//! Adds a neighbour to a graph. New nodes come last, so that pointers keep their meaning.

use rustc_hash::{FxHashMap, FxHashSet};
use tocopo_graph::{Element, Example, Graph, NodeIndex, Text, spelling};

use crate::duplicates::is_informative;

const ROOT: &str = "retrieved";
const MAX_OUTPUT: usize = 256;
const MAX_INPUT: usize = 32;
const BUCKETS: u8 = 5;

pub fn has_neighbour(graph: &Graph) -> bool {
    graph.nodes.iter().any(|node| node.kind == ROOT)
}

/// Adds a root and two chains from it: the neighbour's output, and its labels that the graph lacks.
pub fn add_neighbour(graph: &mut Graph, neighbour: &Example, similarity: f32, max_nodes: usize) {
    let Some(room) = max_nodes.checked_sub(graph.nodes.len() + 1) else {
        return;
    };
    // The nodes are taken in reverse, so that each label keeps its first node.
    let nodes = graph
        .nodes
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, node)| is_informative(node));
    let ours: FxHashMap<Text, NodeIndex> = nodes
        .map(|(at, node)| (node.label.clone(), at as NodeIndex))
        .collect();

    let mut theirs = FxHashSet::default();
    let labels = neighbour
        .graph
        .nodes
        .iter()
        .filter(|node| is_informative(node))
        .map(|node| &node.label);
    let missing: Vec<_> = labels
        .filter(|&label| theirs.insert(label) && !ours.contains_key(label))
        .collect();
    for node in graph
        .nodes
        .iter_mut()
        .filter(|node| is_informative(node) && !theirs.contains(&node.label))
    {
        node.features.push("not_in_retrieved".into());
    }

    let output = neighbour
        .output
        .iter()
        .take(room.min(MAX_OUTPUT))
        .map(|element| output_node(element, neighbour));
    let input = missing.into_iter().take(MAX_INPUT.min(room - output.len()));
    let input = input.map(|label| ("retrieved_input", label.clone()));

    let bucket = ((similarity * f32::from(BUCKETS)) as u8).min(BUCKETS - 1);
    let features = vec![Text::from(format!("similarity={bucket}"))];
    let root = graph.add_node(ROOT, "", features.clone());
    graph.add_edge(root, 0, "retrieved_for");
    for chain in [Vec::from_iter(output), Vec::from_iter(input)] {
        let mut previous = root;
        for (kind, label) in chain {
            let same_label = ours.get(&label);
            let node = graph.add_node(kind, label, features.clone());
            graph.add_edge(previous, node, "retrieved_next");
            if let Some(&same_label) = same_label {
                graph.add_edge(node, same_label, "retrieved_same_label");
            }
            previous = node;
        }
    }
}

/// The type and label that stand for an element of the neighbour's output.
fn output_node(element: &Element, neighbour: &Example) -> (&'static str, Text) {
    match element {
        Element::Token(text) => ("retrieved_token", text.clone()),
        Element::Class(name) => ("retrieved_class", spelling::class(name)),
        Element::Pointer(node) => {
            let target = neighbour.graph.nodes.get(*node as usize);
            (
                "retrieved_pointer",
                target.map(|node| node.label.clone()).unwrap_or_default(),
            )
        }
    }
}
