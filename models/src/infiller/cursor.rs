//! The rotary position of each token. A fill comes last in a prompt, but takes the positions of its hole.
//!
//! So a fill follows the text to its left just as in writing from left to right, and a small model need
//! not first learn to find its hole.

use super::tokenizer::{END_OF_TEXT, MASKS, MIDDLE, PREFIX, SUFFIX, sentinel};

/// The positions that a hole keeps free. A longer fill shares some with the text after it.
const GAP: usize = 32;

/// Assigns rotary positions to the tokens of a text, one token at a time.
#[derive(Clone, Copy, Debug, Default)]
pub struct PositionCursor {
    /// How many tokens it has passed.
    pub tokens: usize,
    next: usize,
    /// The first position after all those used so far. The next document starts there.
    end: usize,
    /// Where each mask's hole is, and then the one between a prefix and a suffix.
    holes: [Option<usize>; MASKS.len() + 1],
    previous: u32,
}

impl PositionCursor {
    /// The position of `token`.
    pub fn advance(&mut self, token: u32) -> usize {
        let name = sentinel(token);
        // In SPM the prefix comes last, so the fill follows it anyway.
        let opens_middle = name == Some(SUFFIX) && sentinel(self.previous) != Some(PREFIX);
        let mut gap = 0;
        match (name, MASKS.iter().position(|&mask| name == Some(mask))) {
            (Some(END_OF_TEXT), _) => {
                self.next = self.end;
                self.holes = Default::default();
            }
            (Some(MIDDLE), _) => self.next = self.holes[MASKS.len()].unwrap_or(self.next),
            (_, Some(mask)) if let Some(hole) = self.holes[mask] => self.next = hole,
            (_, Some(mask)) => {
                self.holes[mask] = Some(self.next);
                gap = GAP;
            }
            _ if opens_middle => {
                self.holes[MASKS.len()] = Some(self.next);
                gap = GAP;
            }
            _ => {}
        }
        let position = self.next;
        self.next += 1 + gap;
        self.tokens += 1;
        self.end = self.end.max(self.next);
        self.previous = token;
        position
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::infiller::tokenizer::Tokenizer;

    #[test]
    fn a_fill_stands_in_its_hole() {
        for (prompt, expected) in [
            (
                "a<|mask:0|>c<|mask:0|>b<|endoftext|><|mask:0|>d",
                &[0, 1, 34, 1, 2, 35, 36, 69][..],
            ),
            ("<|prefix|>a<|suffix|>c<|middle|>b", &[0, 1, 2, 35, 2, 3]),
            ("<|prefix|><|suffix|>c<|middle|>ab", &[0, 1, 2, 3, 4, 5]),
        ] {
            let tokens = Tokenizer::from(Vec::new()).encode_prompt(prompt);
            let mut cursor = PositionCursor::default();
            assert_eq!(
                Vec::from_iter(tokens.into_iter().map(|token| cursor.advance(token))),
                expected
            );
        }
    }
}
