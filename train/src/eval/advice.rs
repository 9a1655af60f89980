//! Fits the thresholds for advice, to the same rate of false alarms as a scan's.

use anyhow::Result;
use tocopo_manifest::RuleCalibration;
use tocopo_review::{AdviceKind, advice};
use tocopo_rules::{Sample, TaskOptions, Truth};

use super::calibrate::threshold;
use super::{EvaluationSet, Predictor, label};
use crate::corpus::CorpusFunction;

/// A threshold that gives false advice for at most `alarm_rate` of the functions.
///
/// Advice on an unmodified name or docstring counts as false. A broad handler has no right answer to compare with, so
/// the model is taken to be wrong as often there as on the handlers whose authors named an exception.
pub fn fit_advice(
    predictor: &dyn Predictor,
    kind: AdviceKind,
    records: &[CorpusFunction],
    alarm_rate: f64,
) -> Result<RuleCalibration> {
    let sites = records.iter().flat_map(|record| {
        let sample = |(site, source): (advice::AdviceSite, String)| Sample {
            source,
            options: TaskOptions::default(),
            truth: Truth::Label(record.source[site.span.range()].into()),
        };
        advice::sites(&record.source, &[kind]).into_iter().map(sample)
    });
    let mut samples = Vec::from_iter(sites);
    let mut allowed = alarm_rate * records.len() as f64;
    if kind == AdviceKind::ExceptionType {
        let named = EvaluationSet::draw(kind.task(), records, usize::MAX)?.samples;
        allowed *= named.len() as f64 / samples.len().max(1) as f64;
        samples = named;
    }
    let answers = predictor.predict(kind.task(), &samples)?;
    let alarms = samples.iter().zip(answers).filter_map(|(sample, answer)| {
        let said = answer?.label;
        (said.text != label(sample) && kind.message(label(sample), &said.text).is_some())
            .then_some(said.confidence)
    });
    Ok(RuleCalibration {
        threshold: threshold(alarms.collect(), allowed as usize),
        default: false,
    })
}
