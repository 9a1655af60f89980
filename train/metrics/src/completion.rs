//! Runs of tokens that are right, position by position.

use tocopo_graph::Text;

use crate::trial::Trial;
use crate::{Measure, Pair, bleu, ratio};

pub fn measure(trial: Trial) -> Vec<Measure> {
    let [average, longest, bleu] = trial.bootstrap(statistics, |means| means);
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

/// The average is of the right tokens that follow from each position of the longer text.
fn statistics(pair: &Pair) -> [f64; 3] {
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
