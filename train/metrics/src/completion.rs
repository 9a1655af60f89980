//! Runs of tokens that are right, position by position.

use tocopo_graph::Text;

use crate::intervals::ScoringInput;
use crate::{Measure, OutputPair, bleu, ratio};

pub fn measure(input: ScoringInput) -> Vec<Measure> {
    let [average, longest, bleu] = input.bootstrap(statistics, |means| means);
    vec![
        Measure {
            name: "average run".into(),
            score: average,
            is_share: false,
        },
        Measure {
            name: "longest run".into(),
            score: longest,
            is_share: false,
        },
        Measure::share("sentence BLEU", bleu),
    ]
}

/// The average run, the longest run and the sentence BLEU of one pair. The average is taken over the
/// positions of the longer text, of how many right tokens in a row start at each.
fn statistics(pair: &OutputPair) -> [f64; 3] {
    let [expected, predicted] = pair.words();
    let mut run = 0.0;
    let mut longest = 0.0;
    let mut total = 0.0;
    for (expected, predicted) in expected.iter().zip(&predicted) {
        run = if expected == predicted { run + 1.0 } else { 0.0 };
        longest = f64::max(longest, run);
        total += run;
    }
    let bleu = pair
        .predicted
        .as_ref()
        .map_or(0.0, |_| bleu::sentence(&pieces(&expected), &pieces(&predicted)));
    [
        ratio(total, expected.len().max(predicted.len()) as f64),
        longest,
        bleu,
    ]
}

/// Splits off each sign, splits camel case, and makes all quotes alike.
fn pieces(words: &[Text]) -> Vec<Text> {
    let is_sign = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in words.iter().flat_map(|word| word.chars().chain([' '])) {
        if is_sign(c) || is_sign(previous) || previous.is_ascii_lowercase() && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if matches!(c, '"' | '\'') { '`' } else { c });
        previous = c;
    }
    spaced.split_whitespace().map(Text::from).collect()
}
