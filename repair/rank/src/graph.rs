//! What the verifier reads: the problem's words, the program's tokens and its result, as one graph.
//!
//! It is built from tokens and not a tree, since a candidate may be in any language, or not parse.

use std::ops::Range;

use tocopo_graph::{Graph, NodeIndex, Text, subwords};

use crate::{Execution, ExecutionStatus};

const MAX_WORDS: usize = 40;
const MAX_PROGRAM_TOKENS: usize = 96;
const MAX_VALUE_TOKENS: usize = 12;
const MAX_LABEL_CHARACTERS: usize = 40;

#[derive(Clone, Copy)]
pub struct VerifierInput<'a> {
    pub text: &'a str,
    pub program: &'a str,
    pub execution: &'a Execution,
}

impl VerifierInput<'_> {
    pub fn graph(self) -> Graph {
        let Self {
            text,
            program,
            execution,
        } = self;
        let mut graph = Graph::default();
        let result = graph.add_node("result", &*execution.kind, self.result_features());
        let words = tokens(text).filter(|word| word.starts_with(char::is_alphanumeric));
        let words = chain(&mut graph, "word", words.take(MAX_WORDS));
        let code = chain(&mut graph, "token", tokens(program).take(MAX_PROGRAM_TOKENS));
        let value = chain(
            &mut graph,
            "value",
            tokens(&execution.text).take(MAX_VALUE_TOKENS),
        );
        value
            .clone()
            .for_each(|node| graph.add_edge(result, node, "part"));
        for (from, to) in [(&words, &code), (&words, &value), (&code, &value)] {
            link_mentions(&mut graph, from.clone(), to.clone());
        }
        graph
    }

    fn result_features(self) -> Vec<Text> {
        let Execution { status, text, .. } = self.execution;
        let number = text.parse::<f64>().ok();
        let facts = [
            (
                "empty",
                ["None", "[]", "()", "{}", "''", "0", "[(None,)]", "[(0,)]"].contains(&&**text),
            ),
            ("negative", number.is_some_and(|number| number < 0.0)),
            ("fraction", number.is_some_and(|number| number.fract() != 0.0)),
            (
                "one-row",
                *status == ExecutionStatus::Value && text.starts_with("[(") && !text.contains("), ("),
            ),
            (
                "one-column",
                *status == ExecutionStatus::Value && text.ends_with(",)]"),
            ),
            ("in-program", !text.is_empty() && self.program.contains(&**text)),
        ];
        let facts = facts
            .into_iter()
            .filter(|&(_, holds)| holds)
            .map(|(name, _)| Text::const_new(name));
        facts.chain([status.to_string().into()]).collect()
    }
}

/// Splits text into runs of letters, digits and underscores, runs of comparison signs, and single other
/// characters.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let is_sign = |character: char| "<>=!".contains(character);
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let ends = |next: char| !(is_word(first) && is_word(next) || is_sign(first) && is_sign(next));
        let length = rest.find(ends).unwrap_or(rest.len()).max(first.len_utf8());
        let (token, tail) = rest.split_at(length);
        rest = tail;
        Some(token)
    })
}

fn chain<'a>(
    graph: &mut Graph,
    kind: &'static str,
    labels: impl Iterator<Item = &'a str>,
) -> Range<NodeIndex> {
    let first = graph.nodes.len() as NodeIndex;
    for label in labels {
        let node = graph.add_node(
            kind,
            Text::from_iter(label.chars().take(MAX_LABEL_CHARACTERS)),
            Vec::new(),
        );
        if node > first {
            graph.add_edge(node - 1, node, "next");
        }
    }
    first..graph.nodes.len() as NodeIndex
}

/// Links the nodes of two parts that share a word, and marks each with the other's kind.
fn link_mentions(graph: &mut Graph, from: Range<NodeIndex>, to: Range<NodeIndex>) {
    let words = |node: NodeIndex| {
        let singular = |word: Text| Text::from(word.strip_suffix('s').unwrap_or(&word));
        let words = subwords(&graph.nodes[node as usize].label).map(singular);
        (
            node,
            Vec::from_iter(words.filter(|word| word.len() > 2 || word.starts_with(char::is_numeric))),
        )
    };
    let from = Vec::from_iter(from.map(words));
    let to = Vec::from_iter(to.map(words));
    for (source, ours) in from {
        for &(target, _) in to
            .iter()
            .filter(|(_, theirs)| theirs.iter().any(|word| ours.contains(word)))
        {
            graph.add_edge(source, target, "mentions");
            for (node, other) in [(source, target), (target, source)] {
                let feature = Text::from(format!("as-{}", graph.nodes[other as usize].kind));
                let features = &mut graph.nodes[node as usize].features;
                features.extend((!features.contains(&feature)).then_some(feature));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_the_question_to_the_program_and_its_result() {
        let execution = Execution {
            status: ExecutionStatus::Value,
            kind: "list".into(),
            text: "[(12,)]".into(),
        };
        let text = "Which titles cost 12?";
        let program = "SELECT title WHERE é>=12";
        let graph = VerifierInput {
            text,
            program,
            execution: &execution,
        }
        .graph();
        let label = |node: NodeIndex| &*graph.nodes[node as usize].label;
        let mentions = graph.edges.iter().filter(|edge| edge.kind == "mentions");
        let mentions: Vec<_> = mentions.map(|edge| (label(edge.src), label(edge.dst))).collect();
        assert_eq!(
            mentions,
            [("titles", "title"), ("12", "12"), ("12", "12"), ("12", "12")]
        );
        assert_eq!(graph.nodes[0].features, ["one-row", "one-column", "value"]);
        assert_eq!(
            Vec::from_iter(tokens(program)),
            ["SELECT", "title", "WHERE", "é", ">=", "12"]
        );
    }
}
