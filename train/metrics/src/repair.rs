//! Outputs that say that there is no bug, or point to one and then give its repair.

use tocopo_graph::Element;

use crate::trial::{Trial, share};
use crate::{Measure, Pair};

/// GREAT's and ours.
const NO_BUG: [&str; 2] = ["NO_BUG", "<no-bug>"];

/// Where CuBERT points when there is no bug.
const FIRST_TOKEN: Element = Element::Pointer(1);

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Clean,
    Buggy,
}

/// `None` if the output is malformed. Outside CuBERT's task, node 1 can hold a bug like any other.
fn verdict(output: &[Element], is_cubert: bool) -> Option<Verdict> {
    match output {
        [Element::Token(text) | Element::Class(text)] if NO_BUG.contains(&text.as_str()) => {
            Some(Verdict::Clean)
        }
        [FIRST_TOKEN, repair @ ..] if is_cubert || repair.is_empty() => Some(Verdict::Clean),
        [Element::Pointer(_), ..] => Some(Verdict::Buggy),
        _ => None,
    }
}

pub fn measure(trial: Trial) -> Vec<Measure> {
    let Trial { pairs, lost, .. } = trial;
    let is_cubert = pairs.iter().any(|pair| pair.expected == [FIRST_TOKEN]);
    let (clean, buggy): (Vec<&Pair>, Vec<&Pair>) = pairs
        .iter()
        .partition(|pair| verdict(&pair.expected, is_cubert) == Some(Verdict::Clean));
    let is_classified = |pair: &Pair| {
        let predicted = pair
            .predicted
            .as_deref()
            .and_then(|output| verdict(output, is_cubert));
        predicted.is_some() && predicted == verdict(&pair.expected, is_cubert)
    };
    let is_located = |pair: &Pair| {
        pair.predicted
            .as_ref()
            .is_some_and(|output| output.first() == pair.expected.first())
    };
    let is_repaired = |pair: &Pair| {
        pair.predicted
            .as_ref()
            .is_some_and(|output| output.get(1..) == pair.expected.get(1..))
    };
    // Nothing says which of the lost records had a bug, so each counts as a missed one.
    let of_bugs = |is_right: &dyn Fn(&Pair) -> bool| share(buggy.iter().copied(), lost, is_right);
    vec![
        Measure::share("located and repaired", of_bugs(&Pair::is_exact)),
        Measure::share("located", of_bugs(&is_located)),
        Measure::share("repaired", of_bugs(&is_repaired)),
        Measure::share("detected", of_bugs(&is_classified)),
        Measure::share("clean passed", share(clean, 0, is_classified)),
        Measure::share("classified", share(pairs, lost, is_classified)),
        trial.exact_match(),
    ]
}
