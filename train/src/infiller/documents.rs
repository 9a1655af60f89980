//! Turns text into the infilling objectives: InCoder's causal masking, and Code Llama's PSM and SPM.

use std::ops::Range;

use rand::Rng;
use tocopo_models::infiller::tokenizer::{
    END_OF_MASK, END_OF_TEXT, MASKS, MIDDLE, PREFIX, SUFFIX, Tokenizer, words,
};

/// The most holes in a document, and the most tokens that they and their sentinels add to it.
const MAX_HOLES: usize = 4;
pub const MAX_ADDED_TOKENS: usize = 1 + 5 * MAX_HOLES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objective {
    LeftToRight,
    CausalMasking,
    Psm,
    Spm,
}

/// Decides a token's share of the loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenRole {
    /// A sentinel that a prompt gives, and that the model never has to predict.
    Given,
    Context,
    Span,
}

/// Lays `text` out for an objective. It starts with the end-of-text token, which separates documents.
pub fn document(
    tokenizer: &Tokenizer,
    text: &str,
    objective: Objective,
    rng: &mut impl Rng,
) -> Vec<(u32, TokenRole)> {
    let sentinel = |name, role| vec![(tokenizer.sentinel(name), role)];
    let given = |name| sentinel(name, TokenRole::Given);
    let piece = |range: Range<usize>, role| {
        Vec::from_iter(
            tokenizer
                .encode(&text[range])
                .into_iter()
                .map(|token| (token, role)),
        )
    };
    let span = |hole: &Range<usize>| {
        [
            piece(hole.clone(), TokenRole::Span),
            sentinel(END_OF_MASK, TokenRole::Span),
        ]
        .concat()
    };
    let mut parts = vec![sentinel(END_OF_TEXT, TokenRole::Context)];
    match objective {
        Objective::LeftToRight => parts.push(piece(0..text.len(), TokenRole::Context)),
        Objective::CausalMasking => {
            let holes = holes(text, rng.random_range(1..=MAX_HOLES), rng);
            let mut start = 0;
            for (hole, mask) in holes.iter().zip(MASKS) {
                parts.extend([piece(start..hole.start, TokenRole::Context), given(mask)]);
                start = hole.end;
            }
            parts.push(piece(start..text.len(), TokenRole::Context));
            parts.extend(
                holes
                    .iter()
                    .zip(MASKS)
                    .flat_map(|(hole, mask)| [given(mask), span(hole)]),
            );
        }
        Objective::Psm | Objective::Spm => {
            let hole = holes(text, 1, rng).remove(0);
            let prefix = piece(0..hole.start, TokenRole::Context);
            let suffix = piece(hole.end..text.len(), TokenRole::Context);
            parts.extend(match objective {
                Objective::Psm => [
                    given(PREFIX),
                    prefix,
                    given(SUFFIX),
                    suffix,
                    given(MIDDLE),
                    span(&hole),
                ],
                _ => [
                    given(PREFIX),
                    given(SUFFIX),
                    suffix,
                    given(MIDDLE),
                    prefix,
                    span(&hole),
                ],
            });
        }
    }
    parts.concat()
}

/// From 1 to `most` spans that do not touch, in order. Each is a few lines, words or characters.
fn holes(text: &str, most: usize, rng: &mut impl Rng) -> Vec<Range<usize>> {
    let mut holes: Vec<Range<usize>> = Vec::new();
    for _ in 0..most {
        let (lengths, mean): (Vec<usize>, f64) = match rng.random_range(0..10) {
            0..6 => (text.split_inclusive('\n').map(str::len).collect(), 1.4),
            6..9 => (words(text).map(str::len).collect(), 4.0),
            _ => (text.chars().map(char::len_utf8).collect(), 20.0),
        };
        let first = rng.random_range(0..lengths.len().max(1));
        let count = 1 + std::iter::repeat_with(|| rng.random_bool(1.0 / mean))
            .take_while(|ends| !ends)
            .count();
        let start: usize = lengths[..first].iter().sum();
        let hole = start..start + lengths[first..].iter().take(count).sum::<usize>();
        if holes
            .iter()
            .all(|other| other.end < hole.start || hole.end < other.start)
        {
            holes.push(hole);
        }
    }
    holes.sort_by_key(|hole| hole.start);
    holes
}

/// The first lines of `text` that take at most `tokens` tokens.
pub fn leading_lines<'a>(tokenizer: &Tokenizer, text: &'a str, mut tokens: usize) -> &'a str {
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let Some(left) = tokens.checked_sub(tokenizer.encode(line).len()) else {
            break;
        };
        tokens = left;
        end += line.len();
    }
    &text[..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_objective_holds_the_whole_text() {
        let tokenizer = Tokenizer::from(Vec::new());
        let mut rng = crate::rng("test", &[]);
        for (text, objective) in ["def f(é):\n    a = 1\n    return é\n", "x", ""]
            .into_iter()
            .flat_map(|text| {
                [
                    Objective::LeftToRight,
                    Objective::CausalMasking,
                    Objective::Psm,
                    Objective::Spm,
                ]
                .repeat(50)
                .into_iter()
                .map(move |objective| (text, objective))
            })
        {
            let tokens = document(&tokenizer, text, objective, &mut rng);
            assert!(tokens.len() <= text.len() + MAX_ADDED_TOKENS);
            let bytes = tokens[1..]
                .iter()
                .flat_map(|&(token, _)| tokenizer.bytes(token))
                .copied()
                .collect();
            let mut written = String::from_utf8(bytes).unwrap();
            for mask in MASKS.into_iter().rev() {
                if let Some((rest, span)) = written.rsplit_once(mask) {
                    written = rest.replace(mask, span.strip_suffix(END_OF_MASK).unwrap());
                }
            }
            if let Some(rest) = written.strip_prefix(PREFIX) {
                let (prefix, rest) = rest.split_once(SUFFIX).unwrap();
                let end = END_OF_MASK;
                let (suffix, middle) = rest.strip_suffix(end).unwrap().split_once(MIDDLE).unwrap();
                assert!(objective == Objective::Psm || prefix.is_empty());
                written = [prefix, middle, suffix].concat();
            }
            assert_eq!(written, text, "{objective:?}");
        }
    }
}
