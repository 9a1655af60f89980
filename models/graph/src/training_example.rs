//! An example as the trainer sees it.

use crate::{Element, Example, Grammar};

pub struct TrainingExample {
    pub example: Example,
    pub grammar: Box<dyn Grammar>,
    pub dense: Option<DenseTargets>,
}

/// Marks a graph in which any number of places are right to point at, each chosen on its own.
///
/// The first step then takes a yes-or-no loss at every place that may be pointed at, against its
/// one token, which means "nowhere".
pub struct DenseTargets {
    /// The right outputs besides [`Example::output`].
    pub further: Vec<Vec<Element>>,
    /// The probability with which each place was given a bug.
    pub rate: f32,
}
