//! What a task answers. It is the network's raw answer: no prior or threshold has touched it.

use serde::{Deserialize, Serialize};
use tocopo_graph::spelling::Output;
use tocopo_graph::{Element, NodeIndex};
use tocopo_python::Edit;

use crate::Rule;

pub const CORRECT: &str = "correct";
pub const BUGGY: &str = "buggy";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub text: String,
    pub confidence: f32,
}

/// A repair that the network proposes. A review decides whether it becomes a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub rule: Rule,
    /// Offsets count from the start of the function.
    pub edit: Edit,
    pub message: String,
    /// The probability that there is a bug there, and that this is its fix.
    pub confidence: f32,
}

/// Every repair that the network can think of for one function, for a search that tries them.
#[derive(Clone, Debug, Default)]
pub struct ModelRepairs {
    /// The probability that it has no bug.
    pub clean: f32,
    /// Each repair with its probability. Offsets count from the start of the function.
    pub repairs: Vec<(Edit, f32)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub label: Label,
    pub alternatives: Vec<Label>,
    /// Best first. `None` for tasks that propose none.
    pub repairs: Option<Vec<Proposal>>,
    /// The probability that the bug is at each node, if [`crate::TaskOptions::pointers`] asked.
    pub pointers: Vec<(NodeIndex, f32)>,
    /// Likeliest first. All that a task on graphs answers.
    pub outputs: Vec<Output>,
    /// The size of a bug task's graph, on which the prior depends.
    pub nodes: usize,
    /// One for each other mistake, if [`crate::TaskOptions::finds_several`] asked. Each of them, and then this one too,
    /// is about the function with all other mistakes repaired.
    pub further: Vec<Answer>,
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
            labels.into_iter().map(|(text, confidence)| Label {
                text: text.into(),
                confidence,
            }),
            top_k,
        )
    }

    pub fn best_repair(&self) -> Option<&Proposal> {
        self.repairs.as_ref()?.first()
    }

    /// The probability that a bug task gives to there being no bug.
    pub fn no_bug(&self) -> f32 {
        let Label { text, confidence } = &self.label;
        if text == CORRECT {
            *confidence
        } else {
            1.0 - confidence
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let labels = self
            .alternatives
            .iter()
            .map(|label| size_of::<Label>() + label.text.len());
        let repairs = self.repairs.iter().flatten();
        let repairs = repairs
            .map(|repair| size_of::<Proposal>() + repair.message.len() + repair.edit.replacement.len());
        let outputs = self
            .outputs
            .iter()
            .flat_map(|output| &output.elements)
            .map(|entry| match &entry.0 {
                Element::Token(text) | Element::Class(text) => size_of_val(entry) + text.len(),
                Element::Pointer(_) => size_of_val(entry),
            });
        self.label.text.len()
            + self
                .further
                .iter()
                .map(|answer| size_of::<Self>() + answer.heap_bytes())
                .sum::<usize>()
            + size_of_val(&self.outputs[..])
            + size_of_val(&self.pointers[..])
            + labels.chain(repairs).chain(outputs).sum::<usize>()
    }
}
