//! Turns text into the infilling objectives: InCoder's causal masking, and Code Llama's PSM and SPM.

use std::ops::Range;

use rand::Rng;
use tocopo_models::infiller::tokenizer::{
    END_OF_MASK, END_OF_TEXT, MASKS, MIDDLE, PREFIX, SUFFIX, Tokenizer, words,
};

/// The most holes in a document, and the most tokens that they and their sentinels add to it.
const MAX_HOLES: usize = 4;
pub const OVERHEAD: usize = 1 + 5 * MAX_HOLES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    LeftToRight,
    CausalMasking,
    Psm,
    Spm,
}

/// Decides a token's share of the loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// A sentinel that a prompt gives, and that the model never has to predict.
    Given,
    Context,
    Span,
}

/// It starts with the end of the document before it.
pub fn document(tokenizer: &Tokenizer, text: &str, form: Form, rng: &mut impl Rng) -> Vec<(u32, Part)> {
    let sentinel = |name, part| vec![(tokenizer.sentinel(name), part)];
    let given = |name| sentinel(name, Part::Given);
    let piece = |range: Range<usize>, part| {
        Vec::from_iter(
            tokenizer
                .encode(&text[range])
                .into_iter()
                .map(|token| (token, part)),
        )
    };
    let span =
        |hole: &Range<usize>| [piece(hole.clone(), Part::Span), sentinel(END_OF_MASK, Part::Span)].concat();
    let mut parts = vec![sentinel(END_OF_TEXT, Part::Context)];
    match form {
        Form::LeftToRight => parts.push(piece(0..text.len(), Part::Context)),
        Form::CausalMasking => {
            let holes = holes(text, rng.random_range(1..=MAX_HOLES), rng);
            let mut start = 0;
            for (hole, mask) in holes.iter().zip(MASKS) {
                parts.extend([piece(start..hole.start, Part::Context), given(mask)]);
                start = hole.end;
            }
            parts.push(piece(start..text.len(), Part::Context));
            parts.extend(
                holes
                    .iter()
                    .zip(MASKS)
                    .flat_map(|(hole, mask)| [given(mask), span(hole)]),
            );
        }
        Form::Psm | Form::Spm => {
            let hole = holes(text, 1, rng).remove(0);
            let prefix = piece(0..hole.start, Part::Context);
            let suffix = piece(hole.end..text.len(), Part::Context);
            parts.extend(match form {
                Form::Psm => [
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
pub fn head<'a>(tokenizer: &Tokenizer, text: &'a str, mut tokens: usize) -> &'a str {
    let fits = |line: &&str| {
        tokens
            .checked_sub(tokenizer.encode(line).len())
            .map(|left| tokens = left)
            .is_some()
    };
    &text[..text.split_inclusive('\n').take_while(fits).map(str::len).sum()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_holds_the_whole_text() {
        let tokenizer = Tokenizer::from(Vec::new());
        let mut rng = crate::rng("test", &[]);
        for (text, form) in ["def f(é):\n    a = 1\n    return é\n", "x", ""]
            .into_iter()
            .flat_map(|text| {
                [Form::LeftToRight, Form::CausalMasking, Form::Psm, Form::Spm]
                    .repeat(50)
                    .into_iter()
                    .map(move |form| (text, form))
            })
        {
            let tokens = document(&tokenizer, text, form, &mut rng);
            assert!(tokens.len() <= text.len() + OVERHEAD);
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
                assert!(form == Form::Psm || prefix.is_empty());
                written = [prefix, middle, suffix].concat();
            }
            assert_eq!(written, text, "{form:?}");
        }
    }
}
