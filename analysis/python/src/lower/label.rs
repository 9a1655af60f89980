//! Node labels that do not depend on layout, line ends or the spelling of equivalent names.

use tocopo_graph::Text;
use unicode_normalization::UnicodeNormalization;

const MAX_WORDS: usize = 8;
const MAX_WORD_CHARS: usize = 32;

/// Python compares names under NFKC.
pub(super) fn identifier(text: &str) -> Text {
    if text.is_ascii() {
        text.into()
    } else {
        text.nfkc().collect()
    }
}

/// The first words of a string or annotation; or its first marks, if it has no words.
pub(super) fn words(text: &str) -> Text {
    let mut label = Text::default();
    // The letter after a backslash belongs to the escape.
    let pieces = text.split('\\').enumerate().map(|(index, piece)| match index {
        0 => piece,
        _ => piece.strip_prefix(['n', 'r', 't']).unwrap_or(piece),
    });
    let words = pieces.flat_map(|piece| piece.split(|c: char| !c.is_alphanumeric() && c != '_'));
    for word in words.filter(|word| !word.is_empty()).take(MAX_WORDS) {
        if !label.is_empty() {
            label.push(' ');
        }
        label.extend(word.chars().take(MAX_WORD_CHARS));
    }
    if label.is_empty() {
        text.chars().filter(|c| !c.is_whitespace()).take(4).collect()
    } else {
        label
    }
}
