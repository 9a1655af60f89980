//! Puts our model's repairs in the order in which to try them.

use tocopo_graph::Edit;

use super::suspects::Suspect;

/// The model may be sure of a bug in code that is only unusual.
const MIN_CLEAN: f64 = 0.05;
/// Below 1, the run counts for more against the model.
const TRUST: f64 = 0.8;

/// What the model says of one function.
#[derive(Clone, Debug, Default)]
pub struct Opinion {
    /// The probability that it has no bug.
    pub clean: f32,
    /// Each with its probability. Offsets count from the start of the function.
    pub repairs: Vec<(Edit, f32)>,
}

pub struct Candidate<'a> {
    pub suspect: &'a Suspect,
    pub statement: usize,
    /// Offsets count from the start of the file.
    pub edit: Edit,
    pub score: f64,
}

/// If just one function has a bug, a repair's chance is its odds against no bug, times the evidence.
pub fn rank(suspects: &[Suspect], opinions: Vec<Opinion>) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::new();
    for (suspect, Opinion { clean, repairs }) in suspects.iter().zip(opinions) {
        for (edit, probability) in repairs {
            let edit = Edit { span: edit.span.shifted(suspect.span.start), ..edit };
            let statement = suspect.statement_at(edit.span.start);
            let odds = f64::from(probability) / f64::from(clean).max(MIN_CLEAN);
            let score = odds.powf(TRUST) * suspect.statements[statement].1;
            candidates.extend((score > 0.0).then_some(Candidate { suspect, statement, edit, score }));
        }
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates
}
