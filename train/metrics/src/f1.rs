//! F1 over the subtokens of a name, in any order.

use tocopo_graph::Text;

use crate::intervals::ScoringInput;
use crate::{Measure, OutputPair, Score, ratio};

/// F1 as code2seq computes it: a word counts each time that it is predicted, and case matters.
pub fn pooled(input: ScoringInput) -> Vec<Measure> {
    let statistics = |pair: &OutputPair| {
        let [expected, predicted] = pair.words();
        counts(&expected, &predicted)
    };
    named(input.bootstrap(statistics, figures))
}

/// F1 as convattn computes it: a predicted word counts once, and case does not matter.
pub fn per_example(input: ScoringInput) -> Vec<Measure> {
    let statistics = |pair: &OutputPair| {
        let [expected, mut predicted]: [Vec<Text>; 2] = pair
            .words()
            .map(|words| words.iter().map(Text::to_lowercase).collect());
        predicted.sort_unstable();
        predicted.dedup();
        figures(counts(&expected, &predicted))
    };
    let mut measures = named(input.bootstrap(statistics, |means| means));
    measures.push(input.exact_match());
    measures
}

/// True positives, false positives and false negatives.
fn counts(expected: &[Text], predicted: &[Text]) -> [f64; 3] {
    let right = predicted.iter().filter(|word| expected.contains(word)).count();
    let missed = expected.iter().filter(|word| !predicted.contains(word)).count();
    [right, predicted.len() - right, missed].map(|count| count as f64)
}

fn figures([right, wrong, missed]: [f64; 3]) -> [f64; 3] {
    [
        ratio(2.0 * right, 2.0 * right + wrong + missed),
        ratio(right, right + wrong),
        ratio(right, right + missed),
    ]
}

fn named([f1, precision, recall]: [Score; 3]) -> Vec<Measure> {
    vec![
        Measure::share("F1", f1),
        Measure::share("precision", precision),
        Measure::share("recall", recall),
    ]
}
