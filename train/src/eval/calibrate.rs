//! Fits each rule's threshold on unmodified code, where nearly every finding is a false alarm.

use anyhow::Result;
use tocopo_manifest::{Calibration, RuleCalibration};
use tocopo_rules::{Answer, Proposal, Rule, Sample, Task, TaskOptions, Truth};

use super::report::bug_rule;
use super::{EvaluationSet, Predictor, Score};
use crate::corpus::CorpusFunction;

/// A rule that repairs less than this share of its injected bugs at its threshold is off by default.
const MIN_RECALL: f64 = 0.05;

/// A rule that happens to be silent on the validation functions must not report every guess elsewhere.
const MIN_THRESHOLD: f32 = 0.25;

const INJECTED_SAMPLES: usize = 6000;

/// A model's answers on unmodified functions, and on the same with one bug injected.
pub struct CalibrationRun {
    pub unmodified: Vec<Option<Answer>>,
    pub eval_set: EvaluationSet,
    pub injected: Vec<Option<Answer>>,
}

pub(super) fn best_repair(answer: &Option<Answer>) -> Option<&Proposal> {
    answer.as_ref()?.best_repair()
}

/// Whether the network's own thresholds let a proposal through.
pub(super) fn passes(calibration: &Calibration, proposal: &Proposal) -> bool {
    let setting = calibration.get(proposal.rule.name()).copied().unwrap_or_default();
    setting.default && proposal.confidence >= setting.threshold
}

impl CalibrationRun {
    pub fn on_unmodified(
        predictor: &dyn Predictor,
        task: Task,
        records: &[CorpusFunction],
    ) -> Result<Vec<Option<Answer>>> {
        let truth = Truth::Bugs {
            injected: Vec::new(),
            dense: None,
        };
        let unmodified_sample = |record: &CorpusFunction| Sample {
            source: record.source.clone(),
            options: TaskOptions {
                context: record.context.clone(),
                ..TaskOptions::default()
            },
            truth: truth.clone(),
        };
        predictor.predict(task, &Vec::from_iter(records.iter().map(unmodified_sample)))
    }

    pub fn run(predictor: &dyn Predictor, task: Task, records: &[CorpusFunction]) -> Result<Self> {
        let unmodified = Self::on_unmodified(predictor, task, records)?;
        let eval_set = EvaluationSet::draw(task, records, INJECTED_SAMPLES)?;
        Ok(Self {
            unmodified,
            injected: predictor.predict(task, &eval_set.samples)?,
            eval_set,
        })
    }

    /// Thresholds that together flag at most `alarm_rate` of the unmodified functions.
    pub fn fit(&self, alarm_rate: f64) -> Calibration {
        let rules = self.eval_set.task.rules();
        let total: f64 = rules.iter().map(|&rule| rule.weights().false_alarms).sum();
        let fit = |&rule: &Rule| {
            let rule_alarm_rate = alarm_rate * rule.weights().false_alarms / total;
            let allowed = (rule_alarm_rate * self.unmodified.len() as f64) as usize;
            let alarms = self
                .unmodified
                .iter()
                .filter_map(best_repair)
                .filter(|best| best.rule == rule);
            let threshold = threshold(alarms.map(|best| best.confidence).collect(), allowed);
            (
                rule.name().into(),
                RuleCalibration {
                    threshold,
                    default: self.recall(rule, threshold).value >= MIN_RECALL,
                },
            )
        };
        rules.iter().map(fit).collect()
    }

    /// A line for each rule: what it costs and what it finds at its threshold.
    pub fn table(&self, calibration: &Calibration) -> String {
        let setting = |rule: Rule| calibration.get(rule.name()).copied().unwrap_or_default();
        let mut table = String::from(
            "rule               threshold  default  alarms per 1,000 functions  % of injected bugs repaired\n",
        );
        let interval = |Score { value, low, high, .. }: Score, scale: f64, digits: usize| {
            format!(
                "{:.digits$} ({:.digits$} to {:.digits$})",
                value * scale,
                low * scale,
                high * scale
            )
        };
        for &rule in self.eval_set.task.rules() {
            let RuleCalibration { threshold, default } = setting(rule);
            let alarms = interval(
                self.alarms(|best| best.rule == rule && best.confidence >= threshold),
                1e3,
                2,
            );
            let default = if default { "on" } else { "off" };
            let recall = interval(self.recall(rule, threshold), 1e2, 1);
            table += &format!(
                "{:<18} {threshold:<10.4} {default:<8} {alarms:<27} {recall}\n",
                rule.name()
            );
        }

        let all = self.alarms(|best| passes(calibration, best));
        table
            + &format!(
                "{:<38} {} of {} functions\n",
                "all that are on",
                interval(all, 1e3, 2),
                all.count
            )
    }

    fn alarms(&self, is_alarm: impl Fn(&Proposal) -> bool) -> Score {
        Score::of(&Vec::from_iter(
            self.unmodified
                .iter()
                .map(|answer| f64::from(best_repair(answer).is_some_and(&is_alarm))),
        ))
    }

    fn recall(&self, wanted: Rule, threshold: f32) -> Score {
        let bugs = self
            .injected
            .iter()
            .enumerate()
            .filter(|(index, _)| bug_rule(&self.eval_set.samples[*index]) == Some(wanted));
        let sample_score = |(index, answer): (usize, &Option<Answer>)| {
            let is_reported = best_repair(answer).is_some_and(|best| best.confidence >= threshold);
            self.eval_set
                .sample_score(index, answer.as_ref().filter(|_| is_reported))
        };
        Score::of(&Vec::from_iter(bugs.map(sample_score)))
    }
}

/// The highest confidence that must be rejected to leave only `allowed` alarms, or zero if none must be.
pub(super) fn cutoff(alarms: &mut [f32], allowed: usize) -> f32 {
    alarms.sort_by(|a, b| b.total_cmp(a));
    alarms.get(allowed).copied().unwrap_or(0.0)
}

/// The lowest threshold that lets no more than `allowed` of these confidences through.
pub(super) fn threshold(mut alarms: Vec<f32>, allowed: usize) -> f32 {
    cutoff(&mut alarms, allowed).next_up().max(MIN_THRESHOLD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_just_above_the_first_alarm_too_many() {
        let thresholds = [0, 1, 2, 3, 4].map(|allowed| threshold(vec![0.7, 0.2, 0.9, 0.7], allowed));
        assert_eq!(
            thresholds,
            [0.9f32.next_up(), 0.7f32.next_up(), 0.7f32.next_up(), 0.25, 0.25]
        );
    }
}
