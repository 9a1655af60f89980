//! `docstring-mismatch`: does this docstring belong to this function?

use tocopo_graph::{Text, subwords};
use tocopo_python::Function;

use super::classes::Classes;
use super::{TaskDefinition, words};
use crate::{BUGGY, CORRECT, Sample, SampleDraw, TaskInput, TaskOptions, Truth, Unsuitable};

const CLASSES: Classes = Classes(&["<correct>", "<buggy>"]);

/// The model reads this many words from the start of a docstring.
const MAX_WORDS: usize = 24;

pub(super) struct DocstringMismatch;

impl TaskDefinition for DocstringMismatch {
    fn build_input(&self, mut function: Function, options: &TaskOptions) -> Result<TaskInput, Unsuitable> {
        let docstring = options
            .docstring
            .as_deref()
            .or(function.docstring())
            .ok_or(Unsuitable::NoDocstring)?;
        let prose: Vec<Text> = subwords(docstring).take(MAX_WORDS).collect();
        function.hide_docstring();
        let mut graph = function.graph();
        let code = words::of_code(function.tree());
        for (index, word) in prose.into_iter().enumerate() {
            let mentioned: Vec<_> = code
                .iter()
                .filter(|(other, _)| same_stem(&word, other))
                .flat_map(|(_, nodes)| nodes)
                .collect();
            let found = match mentioned.iter().min() {
                Some(0) => "in-name",
                Some(_) => "in-code",
                None => "not-in-code",
            };
            let node = graph.add_node("prose", word, vec![Text::const_new(found)]);
            if index > 0 {
                graph.add_edge(node - 1, node, "next");
            }
            graph.add_edge(0, node, "docstring");
            mentioned
                .into_iter()
                .take(4)
                .for_each(|&other| graph.add_edge(node, other, "word-of"));
        }
        Ok(TaskInput {
            graph,
            reader: Box::new(CLASSES),
        })
    }

    fn suits(&self, function: &Function) -> bool {
        function
            .docstring()
            .is_some_and(|docstring| subwords(docstring).nth(2).is_some())
    }

    fn sample(&self, function: &Function, draw: SampleDraw) -> Option<Sample> {
        let own = function.docstring()?;
        let differs = |other: &Function| {
            other
                .docstring()
                .is_some_and(|other| !subwords(other).take(MAX_WORDS).eq(subwords(own).take(MAX_WORDS)))
        };
        let (docstring, label) = match draw.buggy {
            true => (
                std::iter::repeat_with(draw.other)
                    .take(8)
                    .flatten()
                    .find(differs)?
                    .docstring()?
                    .into(),
                BUGGY,
            ),
            false => (own.into(), CORRECT),
        };
        let options = TaskOptions {
            docstring: Some(docstring),
            ..TaskOptions::default()
        };
        Some(Sample {
            source: function.source().into(),
            options,
            truth: Truth::Label(label.into()),
        })
    }

    fn tokens(&self) -> Vec<&'static str> {
        CLASSES.0.to_vec()
    }
}

/// Whether two words are equal but for an ending, as `parse`, `parses` and `parsing` are.
fn same_stem(a: &str, b: &str) -> bool {
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    a == b || shared >= 5 || shared >= 3 && shared + usize::from(shared > 3) >= a.len().min(b.len())
}
