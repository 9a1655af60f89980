//! Trims text to what is nearest its holes, so that a prompt fits a generator's context.

use super::InfillError;
use crate::Generator;

/// No tokenizer packs code more tightly, so there is no need to look further from a hole.
const BYTES_PER_TOKEN: usize = 16;

/// Trims `pieces` as little as possible for their `prompt` to have at most `budget` tokens. Twice as much
/// text is kept before a hole as after it.
pub fn fit(
    generator: &dyn Generator,
    pieces: &[impl AsRef<str>],
    budget: usize,
    prompt: impl Fn(&[String]) -> String,
) -> Result<Vec<String>, InfillError> {
    let fits = |reach| anyhow::Ok(generator.count_tokens(&prompt(&trim(pieces, reach)))? <= budget);
    let longest = pieces.iter().map(|piece| piece.as_ref().len()).max().unwrap_or(0);
    let mut good = 0;
    let mut bad = longest.min(budget.saturating_mul(BYTES_PER_TOKEN));
    if fits(bad)? {
        return Ok(trim(pieces, bad));
    }
    if !fits(good)? {
        return Err(InfillError::NoRoom {
            context: generator.context(),
        });
    }
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if fits(middle)? {
            good = middle;
        } else {
            bad = middle;
        }
    }
    Ok(trim(pieces, good))
}

fn trim(pieces: &[impl AsRef<str>], reach: usize) -> Vec<String> {
    let trim = |(index, piece): (usize, &str)| {
        let after_hole = if index > 0 { reach } else { 0 };
        let before_hole = if index + 1 < pieces.len() { 2 * reach } else { 0 };
        if piece.len() <= after_hole + before_hole {
            return piece.into();
        }
        [head(piece, after_hole), tail(piece, before_hole)].concat()
    };
    pieces.iter().map(AsRef::as_ref).enumerate().map(trim).collect()
}

/// At most `bytes` from the start, in whole lines if one fits.
fn head(text: &str, bytes: usize) -> &str {
    let head = &text[..text.floor_char_boundary(bytes)];
    head.rfind('\n').map_or(head, |end| &head[..=end])
}

/// At most `bytes` from the end, in whole lines if one fits.
fn tail(text: &str, bytes: usize) -> &str {
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..];
    tail.split_once('\n')
        .map(|(_, lines)| lines)
        .filter(|lines| !lines.is_empty())
        .unwrap_or(tail)
}
