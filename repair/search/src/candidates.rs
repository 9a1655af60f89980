//! Puts our model's repairs in the order in which to try them.

use tocopo_python::Edit;

use crate::suspects::Suspect;

/// The model may be sure of a bug in code that is only unusual.
const MIN_CLEAN: f64 = 0.05;
/// Below 1, the run counts for more against the model.
const TRUST: f64 = 0.8;

/// What the model says of one function.
#[derive(Clone, Debug, Default)]
pub struct ModelRepairs {
    /// The probability that it has no bug.
    pub clean: f32,
    /// Each with its probability. Offsets count from the start of the function.
    pub repairs: Vec<(Edit, f32)>,
}

impl ModelRepairs {
    /// Each repair's odds against no bug. They share out the label's odds, which undoes a review's prior:
    /// that expects few bugs in a short function, and here a test has failed.
    fn odds(self) -> impl Iterator<Item = (Edit, f64)> {
        let clean = f64::from(self.clean);
        let total = self.repairs.iter().map(|(_, p)| f64::from(*p)).sum();
        let scale = (1.0 - clean) / clean.max(MIN_CLEAN) / f64::MIN_POSITIVE.max(total);
        self.repairs
            .into_iter()
            .map(move |(edit, probability)| (edit, f64::from(probability) * scale))
    }
}

pub struct Candidate<'a> {
    pub suspect: &'a Suspect,
    pub statement: usize,
    /// Offsets count from the start of the file.
    pub edit: Edit,
    pub score: f64,
}

/// If just one function has a bug, a repair's chance is its odds against no bug, times the evidence.
pub fn rank(suspects: &[Suspect], opinions: Vec<ModelRepairs>) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::new();
    for (suspect, opinion) in suspects.iter().zip(opinions) {
        for (edit, odds) in opinion.odds() {
            let edit = Edit {
                span: edit.span.shifted(suspect.span.start),
                ..edit
            };
            let statement = suspect.statement_at(edit.span.start);
            let score = odds.powf(TRUST) * suspect.statements[statement].1;
            candidates.extend((score > 0.0).then_some(Candidate {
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
            Vec::from_iter(ModelRepairs { clean: 0.25, repairs }.odds().map(|(_, odds)| odds))
        };
        assert_eq!([1.0, 0.125].map(odds), [[2.0, 1.0]; 2]);
    }
}
