//! Fits how the odds of a bug grow with a function's size.

use anyhow::{Result, ensure};
use tocopo_graph::Function;
use tocopo_models::bundle::Prior;
use tocopo_tasks::Answer;

use super::Suite;
use super::calibrate::{best, cutoff};
use crate::corpus::Record;

/// Fewer say too little.
const LEAST_BUGS: usize = 100;

/// Only a function this large has even odds. Where the odds are low, a repair is in effect weighed against
/// "no bug" alone, and not against the other repairs that a long function offers.
const EVEN_NODES: f32 = 500.0;

const EXPONENTS: [f32; 5] = [0.0, 0.5, 1.0, 1.5, 2.0];

/// A prior is judged by its mean recall at these shares of unmodified functions flagged.
const ALARM_RATES: [f64; 4] = [0.002, 0.005, 0.01, 0.02];

impl Suite {
    /// Each prior that is tried, with its recall of these bugs. The answers are of a model that has no prior.
    pub fn try_priors(
        &self,
        answers: &[Option<Answer>],
        records: &[Record],
        unmodified: &[Option<Answer>],
    ) -> Result<Vec<(Prior, f64)>> {
        ensure!(
            answers.len() >= LEAST_BUGS,
            "it takes {LEAST_BUGS} fixes to fit a prior, not {}",
            answers.len()
        );
        let repaired =
            answers.iter().zip(&self.exercises).enumerate().filter_map(|(index, (answer, exercise))| {
                let nodes = Function::parse(&exercise.source).ok()?.tree().nodes().len();
                self.is_repaired(index, answer.as_ref()?).then_some((answer, nodes))
            });
        let repaired = Vec::from_iter(repaired);
        let unmodified = Vec::from_iter(unmodified.iter().zip(records.iter().map(|record| record.nodes)));
        let judge = |prior: Prior| (prior, caught(prior, &repaired, &unmodified) / answers.len() as f64);
        Ok(EXPONENTS.map(|exponent| judge(Prior { nodes: EVEN_NODES, exponent })).into())
    }
}

/// An answer, and its function's number of nodes.
type Sized<'a> = (&'a Option<Answer>, usize);

/// How many of `repaired` are above the threshold, averaged over the alarm rates.
fn caught(prior: Prior, repaired: &[Sized], unmodified: &[Sized]) -> f64 {
    let confidence = |&(answer, nodes): &Sized| {
        // The engine counts the TASK node too.
        let odds = prior.odds(nodes + 1);
        best(&answer.clone().map(|answer| answer.with_prior(odds))).map_or(0.0, |best| best.confidence)
    };
    let mut alarms = Vec::from_iter(unmodified.iter().map(confidence));
    let count = |rate: f64| {
        let threshold = cutoff(&mut alarms, (rate * unmodified.len() as f64) as usize);
        repaired.iter().filter(|bug| confidence(bug) > threshold).count()
    };
    ALARM_RATES.map(count).iter().sum::<usize>() as f64 / ALARM_RATES.len() as f64
}

#[cfg(test)]
mod tests {
    use tocopo_graph::{Edit, Rule, Span};
    use tocopo_tasks::{BUGGY, Label, Repair};

    use super::*;

    #[test]
    fn a_prior_lifts_a_long_functions_bug_over_a_short_ones_alarm() {
        let answer = |confidence| {
            let edit = Edit { span: Span::new(0, 1), replacement: "b".into() };
            let repair = Repair { rule: Rule::VariableMisuse, edit, message: String::new(), confidence };
            Some(Answer {
                label: Label { text: BUGGY.into(), confidence },
                repairs: Some(vec![repair]),
                ..Answer::default()
            })
        };
        let (bug, alarm) = (answer(0.7), answer(0.9));
        let count = |exponent| caught(Prior { nodes: 300.0, exponent }, &[(&bug, 300)], &[(&alarm, 10)]);
        assert_eq!([0.0, 0.25, 0.5].map(count), [0.0, 0.0, 1.0]);
    }
}
