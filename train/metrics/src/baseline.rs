//! The score of the best constant output, which any useful model must beat.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use tocopo_graph::Element;

use crate::{Metric, OutputPair};

const OUTPUTS: usize = 5;
const TOKENS: usize = 3;

impl Metric {
    /// The constant output with the best headline, and that headline. `None` without pairs.
    ///
    /// It tries the commonest outputs and the commonest tokens, and chooses with the answers in view.
    pub fn baseline(self, pairs: &[OutputPair]) -> Option<(Vec<Element>, f64)> {
        let outputs = commonest(pairs.iter().map(|pair| &pair.expected), OUTPUTS);
        let elements = pairs.iter().flat_map(|pair| &pair.expected);
        let tokens = commonest(elements.filter(|element| element.as_token().is_some()), TOKENS);
        let candidates = outputs
            .into_iter()
            .chain((1..=tokens.len()).map(|count| tokens[..count].to_vec()));

        let mut guesses = pairs.to_vec();
        let scored = candidates.map(|output| {
            guesses
                .iter_mut()
                .for_each(|pair| pair.predicted = Some(output.clone()));
            (output, self.headline(&guesses))
        });
        scored.reduce(|best, next| if next.1 > best.1 { next } else { best })
    }
}

fn commonest<'a, T: Clone + Hash + Ord + 'a>(items: impl Iterator<Item = &'a T>, limit: usize) -> Vec<T> {
    let mut counts: HashMap<&T, usize> = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|&(item, count)| (Reverse(count), item));
    counts
        .into_iter()
        .take(limit)
        .map(|(item, _)| item.clone())
        .collect()
}
