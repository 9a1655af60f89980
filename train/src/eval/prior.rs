//! Fits how the odds of a bug grow with a function's size.

use anyhow::{Result, ensure};
use tocopo_manifest::Prior;
use tocopo_rules::Answer;

use super::EvaluationSet;
use super::calibrate::cutoff;

/// With fewer bugs than this, the priors' recalls are too noisy to compare.
const MIN_BUGS: usize = 100;

/// Only a function this large has even odds. Where the odds are low, a repair is in effect weighed against
/// "no bug" alone, and not against the other repairs that a long function offers.
const EVEN_ODDS_NODES: f32 = 500.0;

const EXPONENTS: [f32; 5] = [0.0, 0.5, 1.0, 1.5, 2.0];

/// A prior is judged by its mean recall at these shares of unmodified functions flagged.
const ALARM_RATES: [f64; 4] = [0.002, 0.005, 0.01, 0.02];

impl EvaluationSet {
    /// Each prior that is tried, with its recall of these bugs. The answers must come from a model
    /// that has no prior.
    pub fn try_priors(
        &self,
        answers: &[Option<Answer>],
        unmodified: &[Option<Answer>],
    ) -> Result<Vec<(Prior, f64)>> {
        ensure!(
            answers.len() >= MIN_BUGS,
            "it takes {MIN_BUGS} fixes to fit a prior, not {}",
            answers.len()
        );
        let answered = answers
            .iter()
            .enumerate()
            .filter_map(|(index, answer)| Some((index, answer.as_ref()?)));
        let repaired = answered.filter(|(index, answer)| self.is_repaired(*index, answer));
        let repaired = Vec::from_iter(repaired.map(|(_, answer)| answer));
        let with_recall = |prior: Prior| (prior, caught(prior, &repaired, unmodified) / answers.len() as f64);
        Ok(EXPONENTS
            .map(|exponent| {
                with_recall(Prior {
                    nodes: EVEN_ODDS_NODES,
                    exponent,
                })
            })
            .into())
    }
}

/// How many of `repaired` are above the threshold, averaged over the alarm rates.
fn caught(prior: Prior, repaired: &[&Answer], unmodified: &[Option<Answer>]) -> f64 {
    let confidence = |answer: &Answer| {
        answer.best_repair().map_or(0.0, |best| {
            best.confidence * tocopo_review::prior::scale(Some(prior), answer)
        })
    };
    let mut alarms = Vec::from_iter(unmodified.iter().flatten().map(confidence));
    let count = |rate: f64| {
        let threshold = cutoff(&mut alarms, (rate * unmodified.len() as f64) as usize);
        repaired.iter().filter(|bug| confidence(bug) > threshold).count()
    };
    ALARM_RATES.map(count).iter().sum::<usize>() as f64 / ALARM_RATES.len() as f64
}

#[cfg(test)]
mod tests {
    use tocopo_python::{Edit, Span};
    use tocopo_rules::Rule;
    use tocopo_rules::{BUGGY, Label, Proposal};

    use super::*;

    #[test]
    fn a_prior_lifts_a_long_functions_bug_over_a_short_ones_alarm() {
        let answer = |confidence, nodes| {
            let edit = Edit {
                span: Span::new(0, 1),
                replacement: "b".into(),
            };
            let repair = Proposal {
                rule: Rule::VARIABLE_MISUSE,
                edit,
                message: String::new(),
                confidence,
            };
            Answer {
                nodes,
                label: Label {
                    text: BUGGY.into(),
                    confidence,
                },
                repairs: Some(vec![repair]),
                ..Answer::default()
            }
        };
        let bug = answer(0.7, 301);
        let alarm = [Some(answer(0.9, 11))];
        let count = |exponent| {
            caught(
                Prior {
                    nodes: 300.0,
                    exponent,
                },
                &[&bug],
                &alarm,
            )
        };
        assert_eq!([0.0, 0.25, 0.5].map(count), [0.0, 0.0, 1.0]);
    }
}
