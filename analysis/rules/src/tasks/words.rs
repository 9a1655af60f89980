//! The words that a function's labels are made of.

use rustc_hash::FxHashMap;
use tocopo_graph::{NodeIndex, Text, subwords};
use tocopo_python::{Kind, Tree};

/// Each distinct subword of the names, strings and docstrings in `tree`, in order, with the nodes that have it.
pub(super) fn of_code(tree: &Tree) -> Vec<(Text, Vec<NodeIndex>)> {
    let mut words: Vec<(Text, Vec<NodeIndex>)> = Vec::new();
    let mut places = FxHashMap::default();
    for (id, node) in (0..).zip(tree.nodes()) {
        let is_named = matches!(
            node.kind,
            Kind::Function | Kind::Attribute | Kind::Call | Kind::Keyword | Kind::String | Kind::Annotation
        ) || node.kind == Kind::Docstring;
        for word in subwords(&node.label).filter(|_| is_named || node.kind.is_name()) {
            let place = *places.entry(word.clone()).or_insert(words.len());
            if place == words.len() {
                words.push((word, Vec::new()));
            }
            words[place].1.push(id);
        }
    }
    words
}
