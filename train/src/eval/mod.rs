//! Scores a model on held-out samples.

mod advice;
mod calibrate;
mod changed_lines;
mod curve;
mod evaluated_model;
pub mod graphs;
pub mod great;
mod predictor;
mod prior;
mod real_bugs;
mod report;
mod stability;

use anyhow::{Result, ensure};
use rand::seq::{IndexedRandom, SliceRandom};
use tocopo_graph::subwords;
use tocopo_metrics::Score;
use tocopo_python::{Context, Function};
use tocopo_rules::{Answer, BUGGY, CORRECT, Sample, SampleDraw, Task, Truth, is_scored_name};

pub use self::advice::fit_advice;
pub use self::calibrate::CalibrationRun;
pub use self::changed_lines::fit_changed_lines;
pub use self::curve::CurvePoint;
pub use self::evaluated_model::EvaluatedModel;
pub use self::predictor::Predictor;
pub use self::report::MetricRow;
use crate::corpus::CorpusFunction;

/// The held-out samples of one task, with what is needed to score answers to them.
pub struct EvaluationSet {
    pub task: Task,
    pub samples: Vec<Sample>,
    /// For each sample, the code that a right repair gives.
    originals: Vec<Option<String>>,
}

impl EvaluationSet {
    /// Draws at most `count` samples, each from a different function, and every second one buggy.
    pub fn draw(task: Task, records: &[CorpusFunction], count: usize) -> Result<Self> {
        let mut rng = crate::rng("evaluation", &[]);
        let mut suitable: Vec<&CorpusFunction> = records.iter().filter(|record| record.suits(task)).collect();
        suitable.shuffle(&mut rng);
        let mut others = crate::rng("other", &[]);
        let other = &mut || suitable.choose(&mut others)?.function();
        let mut samples = Vec::new();
        let mut originals = Vec::new();
        for (record, function) in suitable
            .iter()
            .filter_map(|record| Some((record, record.function()?)))
        {
            if samples.len() == count {
                break;
            }
            // A reviewer has the whole file, and the other tasks are asked about snippets.
            let has_context = matches!(task, Task::Repair | Task::Review);
            let draw = SampleDraw {
                rng: &mut rng,
                context: if has_context {
                    &record.context
                } else {
                    &Context::default()
                },
                buggy: samples.len() % 2 == 1,
                dense: None,
                prior: None,
                other,
            };
            if let Some(sample) = task
                .sample(&function, draw)
                .filter(|_| task != Task::FunctionName || is_scored_name(function.name()))
            {
                samples.push(sample);
                originals.push(Some(function.source().into()));
            }
        }
        ensure!(
            samples.len() > 1,
            "too few held-out functions suit `{}`",
            task.name()
        );
        if is_two_label(&samples[0]) {
            samples.truncate(samples.len() / 2 * 2);
        }
        Ok(Self {
            task,
            samples,
            originals,
        })
    }

    /// The task's main metric. For repair it is the share of all samples answered right.
    pub fn headline(&self, answers: &[Option<Answer>]) -> f64 {
        let scores: Vec<f64> = answers
            .iter()
            .enumerate()
            .map(|(index, answer)| self.sample_score(index, answer.as_ref()))
            .collect();
        Score::of(&scores).value
    }

    /// Scores the answer to one sample, from 0 to 1. A missing answer scores 0.
    fn sample_score(&self, index: usize, answer: Option<&Answer>) -> f64 {
        let Some(answer) = answer else {
            return 0.0;
        };
        let expected = label(&self.samples[index]);
        if self.task == Task::FunctionName {
            return subtoken_f1(&answer.label.text, expected);
        }
        let needs_repair = expected == BUGGY && answer.repairs.is_some();
        f64::from(answer.label.text == expected && (!needs_repair || self.is_repaired(index, answer)))
    }

    /// Whether the best repair gives the original code back.
    fn is_repaired(&self, index: usize, answer: &Answer) -> bool {
        let repaired = answer
            .repairs
            .iter()
            .flatten()
            .next()
            .map(|repair| repair.edit.apply(&self.samples[index].source));
        let [repaired, original] =
            [repaired.as_ref(), self.originals[index].as_ref()].map(|source| Function::parse(source?).ok());
        repaired
            .zip(original)
            .is_some_and(|(repaired, original)| repaired.same_code(&original))
    }
}

fn label(sample: &Sample) -> &str {
    match &sample.truth {
        Truth::Label(label) => label,
        Truth::Bugs { injected, .. } if injected.is_empty() => CORRECT,
        Truth::Bugs { .. } => BUGGY,
    }
}

fn is_two_label(sample: &Sample) -> bool {
    matches!(label(sample), CORRECT | BUGGY)
}

/// F1 over the two names' sets of subtokens, as in ogbg-code2.
fn subtoken_f1(predicted: &str, expected: &str) -> f64 {
    let [predicted, expected] =
        [predicted, expected].map(|name| subwords(name).collect::<std::collections::BTreeSet<_>>());
    let shared = predicted.intersection(&expected).count();
    2.0 * shared as f64 / (predicted.len() + expected.len()).max(1) as f64
}
