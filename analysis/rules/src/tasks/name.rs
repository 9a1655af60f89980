//! `function-name`: what should this function be called?

use compact_str::format_compact;
use tocopo_graph::spelling::{self, Output};
use tocopo_graph::{Allowed, DONE, Element, Grammar, Hypothesis, NodeIndex, OutputReader, Tokens, subwords};
use tocopo_python::Function;

use super::{TaskDefinition, words};
use crate::{Answer, Label, Sample, SampleDraw, TaskInput, TaskOptions, TaskReader, Truth, Unsuitable};

/// Either may come before a name's words.
const PRIVATE: &str = "<private>";
const DUNDER: &str = "<dunder>";

const MAX_LENGTH: usize = 8;

/// How many of the function's distinct words get a node that they can be copied from.
const MAX_WORD_NODES: usize = 40;

pub(super) struct FunctionName;

impl TaskDefinition for FunctionName {
    fn build_input(&self, mut function: Function, _: &TaskOptions) -> Result<TaskInput, Unsuitable> {
        function.hide_name();
        let mut graph = function.graph();
        let mut copies = Vec::new();
        let is_useful =
            |word: &str| !matches!(word, "self" | "hidden") && word.starts_with(char::is_alphabetic);
        for (word, nodes) in words::of_code(function.tree())
            .into_iter()
            .filter(|(word, _)| is_useful(word))
            .take(MAX_WORD_NODES)
        {
            let mut features = vec![format_compact!("mentions={}", nodes.len().min(5))];
            let first = &function.tree()[nodes[0] as usize];
            let place = subwords(&first.label)
                .position(|other| other == word)
                .unwrap_or(0);
            features.push(format_compact!(
                "first={}/{}",
                <&str>::from(first.kind),
                place.min(6)
            ));
            let node = graph.add_node("word", word, features);
            nodes
                .into_iter()
                .take(6)
                .for_each(|other| graph.add_edge(node, other, "word-of"));
            copies.push(node);
        }
        Ok(TaskInput {
            graph,
            reader: Box::new(Spelling { copies }),
        })
    }

    fn suits(&self, function: &Function) -> bool {
        // Tests would crowd out the rest, and nobody needs help naming one.
        !is_test(function.name()) && subwords(function.name()).next().is_some()
    }

    fn sample(&self, function: &Function, _: SampleDraw) -> Option<Sample> {
        Some(Sample {
            source: function.source().into(),
            options: TaskOptions::default(),
            truth: Truth::Label(function.name().into()),
        })
    }

    fn tokens(&self) -> Vec<&'static str> {
        vec![PRIVATE, DUNDER]
    }
}

/// Dunder and test functions are named by convention, so scores leave them out.
pub fn is_scored_name(name: &str) -> bool {
    !is_dunder(name) && !is_test(name)
}

fn is_dunder(name: &str) -> bool {
    name.starts_with("__") && name.ends_with("__")
}

fn is_test(name: &str) -> bool {
    name.trim_start_matches('_').starts_with("test")
}

/// A name is spelled word by word, each from the vocabulary or copied from the code.
struct Spelling {
    copies: Vec<NodeIndex>,
}

impl Grammar for Spelling {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        let named = match prefix.last().and_then(Element::as_token) {
            _ if prefix.len() == MAX_LENGTH => return None,
            None => vec![PRIVATE, DUNDER],
            Some(PRIVATE | DUNDER) => vec![],
            Some(_) => vec![DONE],
        };
        Some(Allowed {
            tokens: Tokens::OpenAnd(named),
            copies: self.copies.clone(),
            pointers: Vec::new(),
        })
    }

    fn wants(&self, prefix: &[Element]) -> bool {
        match prefix {
            [only] => !only
                .as_token()
                .is_some_and(|word| word.starts_with(char::is_numeric)),
            [.., before, last] => before != last,
            [] => true,
        }
    }
}

impl OutputReader for Spelling {
    type Answer = Answer;

    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Answer {
        let label = |output: Output| {
            let words: Vec<&str> = output
                .elements
                .iter()
                .filter_map(|(word, _)| word.as_token())
                .collect();
            let text = match &words[..] {
                [PRIVATE, rest @ ..] => format!("_{}", rest.join("_")),
                [DUNDER, rest @ ..] => format!("__{}__", rest.join("_")),
                _ => words.join("_"),
            };
            Label {
                text,
                confidence: output.probability,
            }
        };
        Answer::ranked(spelling::read(hypotheses).into_iter().map(label), top_k)
    }
}

impl TaskReader for Spelling {
    fn outputs(&self, truth: &Truth) -> Option<Vec<Vec<Element>>> {
        let Truth::Label(name) = truth else { return None };
        let marker = if is_dunder(name) {
            Some(DUNDER)
        } else {
            name.starts_with('_').then_some(PRIVATE)
        };
        let output: Vec<Element> = marker
            .map(Element::token)
            .into_iter()
            .chain(subwords(name).map(Element::Token))
            .collect();
        (output.len() <= MAX_LENGTH).then(|| vec![output])
    }
}
