//! Outputs that are right or wrong as a whole.

use std::collections::BTreeMap;

use tocopo_graph::Element;

use crate::intervals::{ScoringInput, share};
use crate::{Measure, OutputPair, Score};

const HOPPITY_EDITS: [&str; 4] = ["add_node", "del_node", "replace_type", "replace_val"];

pub fn classes(ScoringInput { pairs, lost, .. }: ScoringInput) -> Vec<Measure> {
    let mut by_class: BTreeMap<&[Element], Vec<&OutputPair>> = BTreeMap::new();
    pairs
        .iter()
        .for_each(|pair| by_class.entry(&pair.expected).or_default().push(pair));
    let scores: Vec<Score> = by_class
        .into_values()
        .map(|class| share(class, 0, OutputPair::is_exact))
        .collect();
    vec![
        Measure::share("accuracy", share(pairs, lost, OutputPair::is_exact)),
        Measure::share("mean accuracy per class", Score::mean(&scores).discounted(lost)),
    ]
}

pub fn sequences(input: ScoringInput) -> Vec<Measure> {
    let by_edit = HOPPITY_EDITS.map(|edit| {
        let is_of_edit = |pair: &&OutputPair| pair.expected.first().and_then(Element::as_token) == Some(edit);
        Measure::share(
            edit,
            share(input.pairs.iter().filter(is_of_edit), 0, OutputPair::is_exact),
        )
    });
    let mut measures = vec![input.exact_match()];
    measures.extend(by_edit.into_iter().filter(|measure| measure.score.count > 0));
    measures
}
