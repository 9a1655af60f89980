//! Edits of source text.

use serde::{Deserialize, Serialize};

use crate::Span;
use crate::layout::is_word;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub span: Span,
    pub replacement: String,
}

impl Edit {
    /// Puts `pieces` of code in the place of `span`, with a space wherever two tokens would run together.
    pub fn of_code(source: &str, span: Span, pieces: &[&str]) -> Self {
        let mut before = &source[..span.start];
        let mut replacement = String::new();
        for &piece in pieces {
            replacement += gap(before, piece);
            replacement += piece;
            before = piece;
        }
        replacement += gap(before, &source[span.end..]);
        Self { span, replacement }
    }

    /// The smallest edit that turns `source` into `target`.
    pub fn between(source: &str, target: &str) -> Self {
        let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
            pairs
                .take_while(|(a, b)| a == b)
                .map(|(letter, _)| letter.len_utf8())
                .sum()
        };
        let start = shared(&mut source.chars().zip(target.chars()));
        let end = shared(&mut source[start..].chars().rev().zip(target[start..].chars().rev()));
        Self {
            span: Span::new(start, source.len() - end),
            replacement: target[start..target.len() - end].into(),
        }
    }

    pub fn apply(&self, source: &str) -> String {
        [
            &source[..self.span.start],
            &self.replacement,
            &source[self.span.end..],
        ]
        .concat()
    }
}

/// A space, if two pieces of code would otherwise run together into one token.
fn gap(before: &str, after: &str) -> &'static str {
    match (before.bytes().last(), after.bytes().next()) {
        (Some(b'{'), Some(b'{')) => " ", // an escaped brace, in an f-string
        (Some(last), Some(first)) if is_word(last) && (is_word(first) || b"\"'".contains(&first)) => " ",
        _ => "",
    }
}
