//! What a task answers, and the reader for tasks whose output is one token of a fixed set.

use serde::{Deserialize, Serialize};
use tocopo_example::spelling::Output;
use tocopo_example::{Allowed, Element, Grammar, Hypothesis, NodeIndex, Tokens};
use tocopo_graph::{Edit, Rule};

use crate::{Reader, Truth};

pub const CORRECT: &str = "correct";
pub const BUGGY: &str = "buggy";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub text: String,
    pub confidence: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    pub rule: Rule,
    /// Offsets count from the start of the function.
    pub edit: Edit,
    pub message: String,
    /// The probability that there is a bug there, and that this is its fix.
    pub confidence: f32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub label: Label,
    pub alternatives: Vec<Label>,
    /// Best first. `None` for tasks that propose none.
    pub repairs: Option<Vec<Repair>>,
    /// The probability that the bug is at each node, if [`crate::Options::pointers`] asked.
    pub pointers: Vec<(NodeIndex, f32)>,
    /// Likeliest first. All that a task on graphs answers.
    pub outputs: Vec<Output>,
}

impl Answer {
    /// From labels that come likeliest first.
    pub(crate) fn ranked(mut labels: impl Iterator<Item = Label>, top_k: usize) -> Self {
        Self {
            label: labels.next().unwrap_or_default(),
            alternatives: labels.take(top_k).collect(),
            ..Self::default()
        }
    }

    /// The answer of a bug task, from the chance that there is no bug.
    pub(crate) fn verdict(no_bug: f32, top_k: usize) -> Self {
        let mut labels = [(CORRECT, no_bug), (BUGGY, 1.0 - no_bug)];
        if no_bug < 0.5 {
            labels.reverse();
        }
        Self::ranked(
            labels.into_iter().map(|(text, confidence)| Label { text: text.into(), confidence }),
            top_k,
        )
    }

    /// Rescales the repairs to `odds` of a bug beforehand. The label keeps its even odds.
    pub fn with_prior(mut self, odds: f32) -> Self {
        let Label { text, confidence } = &self.label;
        let no_bug = if text == CORRECT { *confidence } else { 1.0 - confidence };
        let scale = odds / (no_bug + (1.0 - no_bug) * odds);
        self.repairs.iter_mut().flatten().for_each(|repair| repair.confidence *= scale);
        self
    }
}

/// Each token is its label in angle brackets, which sets it apart from any word of code.
pub(crate) struct Classes(pub &'static [&'static str]);

fn label_of(token: &str) -> &str {
    token.trim_matches(['<', '>'])
}

impl Grammar for Classes {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        prefix.is_empty().then(|| Allowed { tokens: Tokens::Only(self.0.to_vec()), ..Allowed::default() })
    }
}

impl Classes {
    pub fn token(&self, label: &str) -> Option<&'static str> {
        self.0.iter().copied().find(|token| label_of(token) == label)
    }
}

impl Reader for Classes {
    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Answer {
        let label = |hypothesis: &Hypothesis| {
            Some(Label {
                text: label_of(hypothesis.output.first()?.as_token()?).into(),
                confidence: hypothesis.probability,
            })
        };
        Answer::ranked(hypotheses.iter().filter_map(label), top_k)
    }

    fn outputs(&self, truth: &Truth) -> Option<Vec<Vec<Element>>> {
        let Truth::Label(label) = truth else { return None };
        Some(vec![vec![Element::token(self.token(label)?)]])
    }
}
