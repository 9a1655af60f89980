//! Has a second reader read the judge's likely proposals, and fits the weights that join the two.

use anyhow::{Error, Result};
use rayon::prelude::*;
use tocopo_manifest::{JudgeModel, ReaderWeights};
use tocopo_review::evidence::logit;
use tocopo_review::{SecondReader, second_reading};
use tocopo_rules::Rule;

use crate::cache::Cache;
use crate::regression::{self, Example};
use crate::scores::{Benchmark, Verdict};
use crate::trials::Trial;

/// Under this confidence of the judge's, few bugs are left, and most of the readings would be.
const FLOOR: f32 = 0.01;
/// A reading takes seconds, so only one in so many of the scanned functions is tried.
const THINNING: usize = 6;
/// For the same reason, the bugs are thinned to at most this many.
const MOST_BUGS: usize = 1000;
/// Two weights need next to none.
const PENALTY: f64 = 1.0;

/// The judge's verdict on one function, and the reader's gain if it was read.
pub struct Reading {
    verdict: Verdict,
    gain: Option<f32>,
}

impl Reading {
    fn confirmed(&self, weights: &ReaderWeights) -> Verdict {
        let judged = self.verdict.confidence;
        Verdict {
            confidence: self
                .gain
                .map_or(judged, |gain| second_reading::confirmed(weights, judged, gain)),
            ..self.verdict
        }
    }
}

pub fn read(
    benchmark: &Benchmark<Trial>,
    judge: &JudgeModel,
    rules: &[Rule],
    reader: &dyn SecondReader,
    cache: &Cache,
) -> Result<Benchmark<Reading>> {
    let read_one = |trial: &Trial| {
        let (verdict, best) = trial.judged(judge, rules);
        let gain = best.filter(|_| verdict.confidence >= FLOOR).map(|best| {
            let entry = cache.entry("reading", (reader.name(), format!("{:?}", best.passage)))?;
            entry.read_or_make(|| reader.gain(&best.passage).map_err(Error::msg))
        });
        Ok(Reading {
            verdict,
            gain: gain.transpose()?,
        })
    };
    let scanned = benchmark.scanned.par_iter().step_by(THINNING);
    Ok(Benchmark {
        bugs: benchmark
            .bugs
            .par_iter()
            .step_by(benchmark.bugs.len().div_ceil(MOST_BUGS).max(1))
            .with_max_len(1)
            .map(read_one)
            .collect::<Result<_>>()?,
        scanned: scanned.with_max_len(1).map(read_one).collect::<Result<_>>()?,
    })
}

/// Weights whose confidences are on the judge's scale, where `bug_rate` of the functions have a bug.
pub fn fit(readings: &Benchmark<Reading>, bug_rate: f32) -> ReaderWeights {
    let right = readings.bugs.iter().filter(|reading| reading.verdict.is_right);
    let rows = right
        .chain(&readings.scanned)
        .filter_map(|Reading { verdict, gain }| {
            let inputs = second_reading::inputs(verdict.confidence, (*gain)?);
            let features = ["judge", "gain"].map(String::from).into_iter().zip(inputs);
            Some((Vec::from_iter(features), verdict.is_right))
        });
    let rows = Vec::from_iter(rows);
    let examples = Vec::from_iter(rows.iter().map(|(features, is_right)| Example {
        features,
        is_right: *is_right,
    }));
    let (bias, weights) = regression::fit(&examples, PENALTY, |_| true);
    let sampled_rate = readings.bugs.len() as f32 / (readings.bugs.len() + readings.scanned.len()) as f32;
    let weight = |name| weights.get(name).copied().unwrap_or_default();
    ReaderWeights {
        floor: FLOOR,
        bias: bias + logit(bug_rate) - logit(sampled_rate),
        judge: weight("judge"),
        gain: weight("gain"),
    }
}

pub fn table(readings: &Benchmark<Reading>, weights: &ReaderWeights) -> String {
    let judged = readings.repaired(&|reading| reading.verdict);
    let confirmed = readings.repaired(&|reading| reading.confirmed(weights));
    [
        "\n".into(),
        readings.heading(),
        judged.line("the judge", &judged),
        confirmed.line("with the reader", &judged),
    ]
    .concat()
}
