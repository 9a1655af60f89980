//! Outputs that say that there is no bug, or point to one and then give its repair.

use tocopo_graph::Element;

use crate::intervals::{ScoringInput, share};
use crate::{Measure, OutputPair};

/// The tokens for "no bug" in GREAT's data and in ours.
const NO_BUG: [&str; 2] = ["NO_BUG", "<no-bug>"];

/// Where CuBERT points when there is no bug.
const FIRST_TOKEN: Element = Element::Pointer(1);

#[derive(Clone, Copy, PartialEq)]
enum BugLabel {
    Clean,
    Buggy,
}

/// `None` if the output is malformed. Outside CuBERT's task, node 1 can hold a bug like any other.
fn bug_label(output: &[Element], is_cubert: bool) -> Option<BugLabel> {
    match output {
        [Element::Token(text) | Element::Class(text)] if NO_BUG.contains(&text.as_str()) => {
            Some(BugLabel::Clean)
        }
        [FIRST_TOKEN, repair @ ..] if is_cubert || repair.is_empty() => Some(BugLabel::Clean),
        [Element::Pointer(_), ..] => Some(BugLabel::Buggy),
        _ => None,
    }
}

pub fn measure(input: ScoringInput) -> Vec<Measure> {
    let ScoringInput { pairs, lost, .. } = input;
    let is_cubert = pairs.iter().any(|pair| pair.expected == [FIRST_TOKEN]);
    let (clean, buggy): (Vec<&OutputPair>, Vec<&OutputPair>) = pairs
        .iter()
        .partition(|pair| bug_label(&pair.expected, is_cubert) == Some(BugLabel::Clean));
    let is_classified = |pair: &OutputPair| {
        let predicted = pair
            .predicted
            .as_deref()
            .and_then(|output| bug_label(output, is_cubert));
        predicted.is_some() && predicted == bug_label(&pair.expected, is_cubert)
    };
    let is_located = |pair: &OutputPair| {
        pair.predicted
            .as_ref()
            .is_some_and(|output| output.first() == pair.expected.first())
    };
    let is_repaired = |pair: &OutputPair| {
        pair.predicted
            .as_ref()
            .is_some_and(|output| output.get(1..) == pair.expected.get(1..))
    };
    // Nothing says which of the lost records had a bug, so each counts as a missed one.
    let of_bugs = |is_right: &dyn Fn(&OutputPair) -> bool| share(buggy.iter().copied(), lost, is_right);
    vec![
        Measure::share("located and repaired", of_bugs(&OutputPair::is_exact)),
        Measure::share("located", of_bugs(&is_located)),
        Measure::share("repaired", of_bugs(&is_repaired)),
        Measure::share("detected", of_bugs(&is_classified)),
        Measure::share("clean passed", share(clean, 0, is_classified)),
        Measure::share("classified", share(pairs, lost, is_classified)),
        input.exact_match(),
    ]
}
