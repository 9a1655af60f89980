//! Puts our model's repairs in the order in which to try them.

use tocopo_python::Edit;
use tocopo_rules::ModelRepairs;

use crate::suspects::SuspectFunction;

/// A floor on the probability of no bug, because the model may be sure of a bug in code that is only unusual.
const MIN_CLEAN: f64 = 0.05;
/// The exponent of the model's odds. Below 1, it gives the test run more weight than the model.
const MODEL_WEIGHT: f64 = 0.8;

/// Each repair's odds against there being no bug. They are scaled to sum to the function's odds of a bug,
/// which undoes a review's prior. That prior expects few bugs, but here a test has already failed.
fn odds_of(ModelRepairs { clean, repairs }: ModelRepairs) -> impl Iterator<Item = (Edit, f64)> {
    let clean = f64::from(clean);
    let total = repairs.iter().map(|(_, p)| f64::from(*p)).sum();
    let bug_odds = (1.0 - clean) / clean.max(MIN_CLEAN);
    let scale = bug_odds / f64::MIN_POSITIVE.max(total);
    repairs
        .into_iter()
        .map(move |(edit, probability)| (edit, f64::from(probability) * scale))
}

pub struct RankedRepair<'a> {
    pub suspect: &'a SuspectFunction,
    pub statement: usize,
    /// Offsets count from the start of the file.
    pub edit: Edit,
    pub score: f64,
}

/// Sorts all repairs, best first. If just one function has a bug, a repair's chance is its odds against no
/// bug, times the weight that the test run gives its statement.
pub fn rank(suspects: &[SuspectFunction], predictions: Vec<ModelRepairs>) -> Vec<RankedRepair<'_>> {
    let mut candidates = Vec::new();
    for (suspect, prediction) in suspects.iter().zip(predictions) {
        for (edit, odds) in odds_of(prediction) {
            let edit = Edit {
                span: edit.span.shifted(suspect.span.start),
                ..edit
            };
            let statement = suspect.statement_at(edit.span.start);
            let score = odds.powf(MODEL_WEIGHT) * suspect.statements[statement].1;
            candidates.extend((score > 0.0).then_some(RankedRepair {
                suspect,
                statement,
                edit,
                score,
            }));
        }
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates
}

#[cfg(test)]
mod tests {
    use tocopo_python::Span;

    use super::*;

    #[test]
    fn a_reviews_prior_does_not_change_the_odds() {
        let odds = |scale: f32| {
            let edit = Edit {
                span: Span::new(0, 1),
                replacement: "b".into(),
            };
            let repairs = vec![(edit.clone(), 0.5 * scale), (edit, 0.25 * scale)];
            Vec::from_iter(odds_of(ModelRepairs { clean: 0.25, repairs }).map(|(_, odds)| odds))
        };
        assert_eq!([1.0, 0.125].map(odds), [[2.0, 1.0]; 2]);
    }
}
