//! Orders fillings by the probability of the whole text that each makes.

use super::{Filling, InfillError, interleave, window};
use crate::Generator;
use crate::escape::TokenEscaper;

/// Room left for each hole, since the text around it may be tokenized differently beside each fill.
const SPARE_TOKENS: usize = 8;

/// The distinct ones of `candidates`, best first. All are scored in the same window.
pub fn rerank(
    generator: &dyn Generator,
    escaper: &TokenEscaper,
    pieces: &[String],
    candidates: Vec<Filling>,
) -> Result<Vec<Filling>, InfillError> {
    let mut fillings: Vec<Filling> = Vec::new();
    let mut longest = 0;
    for candidate in candidates {
        if fillings.iter().all(|filling| filling.fills != candidate.fills) {
            longest = generator
                .count_tokens(&escaper.escape(&candidate.fills.concat()))?
                .max(longest);
            fillings.push(candidate);
        }
    }
    let budget = generator
        .context()
        .checked_sub(longest + SPARE_TOKENS * (pieces.len() - 1));
    let budget = budget.ok_or(InfillError::NoRoom {
        context: generator.context(),
    })?;
    let pieces = window::fit(generator, pieces, budget, |pieces| {
        escaper.escape(&pieces.concat())
    })?;
    // The context ends with a whole word, which no fill's first token can merge with.
    let context = escaper.escape(
        pieces[0]
            .trim_end_matches(|last: char| !last.is_whitespace())
            .trim_end(),
    );
    for filling in &mut fillings {
        let text = escaper.escape(&interleave(&pieces, &filling.fills));
        let (context, rest) = text
            .strip_prefix(&context)
            .map_or(("", &*text), |rest| (&context, rest));
        filling.log_probability = Some(generator.score(context, rest)?);
    }
    let score = |filling: &Filling| filling.log_probability.unwrap_or(f64::NEG_INFINITY);
    fillings.sort_by(|a, b| score(b).total_cmp(&score(a)));
    Ok(fillings)
}
