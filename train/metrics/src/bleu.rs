//! BLEU with one reference, as NLTK computes it.

use std::collections::HashMap;

use tocopo_graph::Text;

use crate::intervals::ScoringInput;
use crate::{Measure, OutputPair, ratio};

const MAX_ORDER: usize = 4;

/// The two lengths, then for each order the n-grams that match and those predicted.
type BleuCounts = [f64; 2 + 2 * MAX_ORDER];

pub fn corpus(input: ScoringInput) -> Vec<Measure> {
    const ORDERS: [usize; 4] = [4, 1, 2, 3];
    let statistics = |pair: &OutputPair| {
        let [expected, predicted] = pair.words();
        counts(&expected, &predicted)
    };
    let scores = input.bootstrap(statistics, |counts| ORDERS.map(|order| bleu(counts, order)));
    ORDERS
        .iter()
        .zip(scores)
        .map(|(order, score)| Measure::share(&format!("BLEU-{order}"), score))
        .collect()
}

/// BLEU-4, or the highest order that both texts are long enough for.
pub fn sentence(expected: &[Text], predicted: &[Text]) -> f64 {
    match expected.len().min(predicted.len()) {
        0 => f64::from(expected == predicted),
        shorter => bleu(counts(expected, predicted), shorter.min(MAX_ORDER)),
    }
}

/// BLEU-4 with 1 added to both counts of each order past the first (Lin and Och 2004), as for docstrings.
pub fn smoothed(expected: &[Text], predicted: &[Text]) -> f64 {
    let mut counts = counts(expected, predicted);
    counts[4..].iter_mut().for_each(|count| *count += 1.0);
    bleu(counts, MAX_ORDER)
}

fn counts(expected: &[Text], predicted: &[Text]) -> BleuCounts {
    let mut counts = BleuCounts::default();
    counts[..2].copy_from_slice(&[expected.len() as f64, predicted.len() as f64]);
    for order in 1..=MAX_ORDER {
        counts[2 * order] = matches(expected, predicted, order) as f64;
        // NLTK charges a prediction that is too short for this order with one wrong n-gram.
        counts[2 * order + 1] = predicted.windows(order).len().max(1) as f64;
    }
    counts
}

/// Each expected n-gram matches at most one predicted.
fn matches(expected: &[Text], predicted: &[Text], order: usize) -> usize {
    let mut counts: HashMap<&[Text], [usize; 2]> = HashMap::new();
    for (side, words) in [expected, predicted].into_iter().enumerate() {
        words
            .windows(order)
            .for_each(|gram| counts.entry(gram).or_default()[side] += 1);
    }
    counts
        .into_values()
        .map(|[expected, predicted]| expected.min(predicted))
        .sum()
}

fn bleu([expected, predicted, grams @ ..]: BleuCounts, order: usize) -> f64 {
    let precisions: f64 = grams
        .chunks(2)
        .take(order)
        .map(|gram| ratio(gram[0], gram[1]))
        .product();
    let brevity = (1.0 - ratio(expected, predicted)).min(0.0).exp();
    brevity * precisions.powf(1.0 / order as f64)
}
