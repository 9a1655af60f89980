//! What each rule costs and finds, and so which of them are on by default.

use tocopo_manifest::JudgeModel;
use tocopo_metrics::Score;
use tocopo_rules::Rule;

use crate::scores::Benchmark;
use crate::trials::Trial;

/// The table counts the bugs that are repaired with this share of the functions flagged.
const FLAGGED: f64 = 0.01;

/// All rules share one budget of false alarms. One is left out if the others surely repair more bugs with its share.
pub fn worth_their_alarms(benchmark: &Benchmark<Trial>, judge: &JudgeModel, rules: &[Rule]) -> Vec<Rule> {
    let repaired = |rules: &[Rule]| benchmark.repaired(&|trial| trial.judged(judge, rules).0);
    let with_all = repaired(rules);
    let is_worth = |rule: &Rule| {
        let others = Vec::from_iter(rules.iter().copied().filter(|other| other != rule));
        let (gain, margin) = repaired(&others).gain(&with_all);
        gain <= margin
    };
    rules.iter().copied().filter(is_worth).collect()
}

/// A line for each of the `rules`, when all of them are on.
pub fn table(benchmark: &Benchmark<Trial>, judge: &JudgeModel, rules: &[Rule]) -> String {
    let [threshold] = benchmark.thresholds(&|trial| trial.judged(judge, rules).0, [FLAGGED]);
    let scanned = benchmark.scanned.iter().map(|trial| trial.judged(judge, rules));
    let findings =
        Vec::from_iter(scanned.filter_map(|(verdict, best)| Some((best?.rule, verdict.confidence))));
    let line = |&rule: &Rule| {
        let bugs = benchmark
            .bugs
            .iter()
            .filter(|trial| trial.bug.as_deref() == Some(rule.name()));
        let verdicts = bugs.map(|trial| trial.judged(judge, rules).0);
        let repaired = verdicts.map(|verdict| f64::from(verdict.is_right && verdict.confidence >= threshold));
        let Score {
            value,
            low,
            high,
            count,
        } = Score::of(&Vec::from_iter(repaired));
        let repaired = format!("{:.1} ({:.1} to {:.1})", 100.0 * value, 100.0 * low, 100.0 * high);
        let flagged = |least: f32| {
            findings
                .iter()
                .filter(|&&(of, confidence)| of == rule && confidence >= least)
                .count()
        };
        format!(
            "{:<20}{count:>5}  {repaired:<22}{:>7}{:>19}\n",
            rule.name(),
            flagged(threshold),
            flagged(judge.threshold)
        )
    };
    let heading = "\nWith 1% of the functions flagged\nrule                 bugs  % repaired            flagged  flagged in a scan\n";
    String::from(heading) + &String::from_iter(rules.iter().map(line))
}

#[cfg(test)]
mod tests {
    use tocopo_python::{Edit, Span};
    use tocopo_review::Passage;

    use super::*;
    use crate::trials::Weighed;

    fn trial(rule: Rule, logit: f32, is_right: bool) -> Trial {
        let edit = Edit {
            span: Span::new(0, 1),
            replacement: "b".into(),
        };
        let proposal = Weighed {
            rule,
            confidence: 0.5,
            features: vec![("logit".into(), logit)],
            is_right,
            passage: Passage::around("a", &edit, &Default::default()),
        };
        Trial {
            bug: is_right.then(|| rule.name().into()),
            proposals: vec![proposal],
        }
    }

    #[test]
    fn a_rule_is_off_only_if_its_alarms_crowd_out_more_bugs_than_it_finds() {
        let rules @ [useful, noisy, silent] = [
            Rule::VARIABLE_MISUSE,
            Rule::WRONG_OPERATOR,
            Rule::SWAPPED_OPERANDS,
        ];
        let judge = JudgeModel {
            weights: [("logit".into(), 1.0)].into(),
            ..JudgeModel::default()
        };
        let many = |count, rule, logit, is_right| (0..count).map(move |_| trial(rule, logit, is_right));
        let with_noisy_finding = |found| {
            let benchmark = Benchmark {
                bugs: many(50, useful, 0.0, true)
                    .chain(many(found, noisy, 2.0, true))
                    .collect(),
                scanned: many(950, useful, -5.0, false)
                    .chain(many(50, noisy, 1.0, false))
                    .collect(),
            };
            worth_their_alarms(&benchmark, &judge, &rules)
        };
        assert_eq!(with_noisy_finding(5), [useful, silent]);
        assert_eq!(with_noisy_finding(60), rules);
    }
}
