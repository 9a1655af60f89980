//! The reader for tasks whose output is one token of a fixed set.

use tocopo_graph::{Allowed, Element, Grammar, Hypothesis, OutputReader, Tokens};

use crate::{Answer, Label, TaskReader, Truth};

/// Each token is its label in angle brackets, which sets it apart from any word of code.
pub(super) struct Classes(pub &'static [&'static str]);

fn label_of(token: &str) -> &str {
    token.trim_matches(['<', '>'])
}

impl Grammar for Classes {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        prefix.is_empty().then(|| Allowed {
            tokens: Tokens::Only(self.0.to_vec()),
            ..Allowed::default()
        })
    }
}

impl Classes {
    pub fn token(&self, label: &str) -> Option<&'static str> {
        self.0.iter().copied().find(|token| label_of(token) == label)
    }
}

impl OutputReader for Classes {
    type Answer = Answer;

    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Answer {
        let label = |hypothesis: &Hypothesis| {
            Some(Label {
                text: label_of(hypothesis.output.first()?.as_token()?).into(),
                confidence: hypothesis.probability,
            })
        };
        Answer::ranked(hypotheses.iter().filter_map(label), top_k)
    }
}

impl TaskReader for Classes {
    fn outputs(&self, truth: &Truth) -> Option<Vec<Vec<Element>>> {
        let Truth::Label(label) = truth else { return None };
        Some(vec![vec![Element::token(self.token(label)?)]])
    }
}
