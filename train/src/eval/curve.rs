//! The recall and the false alarms at every threshold, for plotting.

use tocopo_rules::{Answer, Proposal, Rule};

use super::EvaluationSet;
use super::calibrate::best_repair;
use super::report::bug_rule;

/// What one threshold gives, as shares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CurvePoint {
    /// Of the bugs, those that are reported with the right repair.
    pub recall: f64,
    /// Of the bugs, those that are reported at all.
    pub reported: f64,
    /// Of the unmodified functions, those that are reported.
    pub alarms: f64,
}

impl CurvePoint {
    /// The share of findings that are right, if `prevalence` of all functions have a bug.
    pub fn precision(self, prevalence: f64) -> f64 {
        prevalence * self.recall / (prevalence * self.reported + (1.0 - prevalence) * self.alarms)
    }
}

impl EvaluationSet {
    /// A point for each bug that is repaired, from the highest threshold down. With `only`, the other
    /// rules are off.
    pub fn curve(
        &self,
        answers: &[Option<Answer>],
        unmodified: &[Option<Answer>],
        only: Option<Rule>,
    ) -> Vec<CurvePoint> {
        let is_on = |rule: Rule| only.is_none_or(|only| rule == only);
        let confidence = |answer| {
            best_repair(answer)
                .filter(|best| is_on(best.rule))
                .map(|best: &Proposal| best.confidence)
        };
        let bugs = answers
            .iter()
            .enumerate()
            .filter(|&(index, _)| bug_rule(&self.samples[index]).is_some_and(is_on));
        let verdict = |(index, answer): (usize, _)| {
            Some((confidence(answer)?, self.is_repaired(index, answer.as_ref()?)))
        };
        points(
            &Vec::from_iter(bugs.map(verdict)),
            &Vec::from_iter(unmodified.iter().map(confidence)),
        )
    }
}

/// `bugs` has each finding's confidence and whether its repair is right, and `unmodified` has each false
/// alarm's confidence. `None` is a function without a finding.
fn points(bugs: &[Option<(f32, bool)>], unmodified: &[Option<f32>]) -> Vec<CurvePoint> {
    let descending = |mut confidences: Vec<f32>| {
        confidences.sort_by(|a, b| b.total_cmp(a));
        confidences
    };
    let right = descending(
        bugs.iter()
            .flatten()
            .filter(|bug| bug.1)
            .map(|bug| bug.0)
            .collect(),
    );
    let reported = descending(bugs.iter().flatten().map(|bug| bug.0).collect());
    let alarms = descending(unmodified.iter().flatten().copied().collect());
    let point = |&threshold: &f32| {
        let share = |of: &[f32], all: usize| {
            of.partition_point(|&other| other >= threshold) as f64 / all.max(1) as f64
        };
        CurvePoint {
            recall: share(&right, bugs.len()),
            reported: share(&reported, bugs.len()),
            alarms: share(&alarms, unmodified.len()),
        }
    };
    right.iter().map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_repairs_and_false_alarms_both_cost_precision() {
        let points = points(
            &[Some((0.5, true)), Some((0.9, true)), Some((0.7, false)), None],
            &[Some(0.5), None],
        );
        assert_eq!(
            points,
            [
                CurvePoint {
                    recall: 0.25,
                    reported: 0.25,
                    alarms: 0.0
                },
                CurvePoint {
                    recall: 0.5,
                    reported: 0.75,
                    alarms: 0.5
                }
            ]
        );
        assert_eq!([points[0].precision(0.5), points[1].precision(0.5)], [1.0, 0.4]);
    }
}
