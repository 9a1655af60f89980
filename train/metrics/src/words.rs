//! Outputs as PLUR compares them: written on one line, then split at its spaces.

use tocopo_graph::{Element, Text};

use crate::OutputPair;

impl OutputPair {
    /// The expected words and the predicted ones. A missing prediction has none.
    pub(crate) fn words(&self) -> [Vec<Text>; 2] {
        [
            words(&self.expected),
            self.predicted.as_deref().map(words).unwrap_or_default(),
        ]
    }
}

/// An empty output is one empty word, as an empty line is.
fn words(output: &[Element]) -> Vec<Text> {
    let mut words = Vec::with_capacity(output.len());
    for element in output {
        match element {
            Element::Token(text) => words.extend(text.split(' ').map(Text::from)),
            Element::Pointer(node) => words.push(format!("POINTER({node})").into()),
            Element::Class(name) => words.push(Text::from("CLASS_") + name),
        }
    }
    if words.is_empty() {
        words.push(Text::default());
    }
    words
}
