//! Finds the separate mistakes of one function.
//!
//! The network shares its confidence among its proposals, so two bugs halve each other's, and so do two ways to repair
//! one. Asking again tells them apart: only a separate mistake is still there once the first is repaired.

use tocopo_python::{Edit, Span};

use crate::{Answer, Proposal};

/// The most mistakes that are found in one function.
const MAX_MISTAKES: usize = 4;
/// It asks again only if the best proposal and the rest are each this many times likelier than no bug.
pub(crate) const LEAST_ODDS: f32 = 9.0;
/// What the best proposal for a further mistake must reach, alone or with the others that are still there.
const LEAST_CONFIDENCE: f32 = 0.5;

/// The `first` answer about `source`, or if that has several mistakes, an answer for each with the others repaired.
///
/// `ask` is given the repairs to make, in order. It gives nothing if they leave no valid function.
pub(crate) fn separate<E>(
    source: &str,
    first: Answer,
    mut ask: impl FnMut(&[Edit]) -> Result<Option<Answer>, E>,
) -> Result<Answer, E> {
    if !may_have_another(&first) {
        return Ok(first);
    }
    let mut ask_without = |repairs: &[Edit]| {
        let mut repairs = repairs.to_vec();
        repairs.sort_by_key(|repair| repair.span);
        Ok(ask(&repairs)?.map(|answer| in_original(source, answer, &repairs)))
    };
    let mut repairs = Vec::from_iter(first.best_repair().map(|best| best.edit.clone()));
    let mut last = None;
    while repairs.len() < MAX_MISTAKES && last.as_ref().is_none_or(may_have_another) {
        let Some(next) = ask_without(&repairs)? else { break };
        let Some(best) = next
            .best_repair()
            .filter(|best| best.confidence >= LEAST_CONFIDENCE || may_have_another(&next))
        else {
            break;
        };
        repairs.push(best.edit.clone());
        last = Some(next);
    }
    let Some(last) = last else { return Ok(first) };
    let mut answers = Vec::new();
    for place in 0..repairs.len() - 1 {
        answers.extend(ask_without(&[&repairs[..place], &repairs[place + 1..]].concat())?);
    }
    answers.push(last);
    let main = answers.remove(0);
    Ok(Answer {
        further: answers,
        ..main
    })
}

fn may_have_another(answer: &Answer) -> bool {
    let Some(best) = answer.best_repair() else {
        return false;
    };
    let at_its_site = answer
        .repairs
        .iter()
        .flatten()
        .filter(|other| other.edit.span.overlaps(best.edit.span));
    let rest = 1.0 - answer.no_bug() - at_its_site.map(|other| other.confidence).sum::<f32>();
    best.confidence.min(rest) >= LEAST_ODDS * answer.no_bug()
}

/// An answer about `source` with these `repairs` made, in the offsets of `source` itself. Proposals for the repaired
/// lines are left out, so that one line never gets two.
fn in_original(source: &str, mut answer: Answer, repairs: &[Edit]) -> Answer {
    let moved_back = |Proposal { edit, .. }: &mut Proposal| {
        for repair in repairs {
            let written = Span::new(0, repair.replacement.len()).shifted(repair.span.start);
            if edit.span.start >= written.end {
                let back = |offset: usize| offset - written.end + repair.span.end;
                edit.span = Span::new(back(edit.span.start), back(edit.span.end));
            } else if edit.span.end > written.start {
                return false;
            }
        }
        repairs.iter().all(|repair| {
            let between = edit.span.end.min(repair.span.end)..edit.span.start.max(repair.span.start);
            source
                .get(between)
                .is_some_and(|between| between.contains(['\n', '\r']))
        })
    };
    answer
        .repairs
        .iter_mut()
        .for_each(|proposals| proposals.retain_mut(moved_back));
    answer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rule;

    /// Each `bad` is a mistake. Each `either` is one too, but repairing one of them repairs all.
    fn model(source: &str) -> Answer {
        let rivals = source
            .match_indices("either")
            .filter(|_| source.matches("either").count() > 1);
        let sites = Vec::from_iter(source.match_indices("bad").chain(rivals));
        let total = 1.0 + 99.0 * sites.len() as f32;
        let proposal = |(start, word): (usize, &str)| Proposal {
            rule: Rule::VARIABLE_MISUSE,
            edit: Edit {
                span: Span::new(start, start + word.len()),
                replacement: "repaired".into(),
            },
            message: String::new(),
            confidence: 99.0 / total,
        };
        Answer {
            repairs: Some(sites.into_iter().map(proposal).collect()),
            ..Answer::verdict(1.0 / total, 0)
        }
    }

    /// The offset of each mistake, and the confidence in it.
    fn found(source: &str) -> Vec<(usize, f32)> {
        let ask = |repairs: &[Edit]| {
            Ok::<_, ()>(Some(model(
                &repairs
                    .iter()
                    .rev()
                    .fold(source.into(), |text: String, repair| repair.apply(&text)),
            )))
        };
        let answer = separate(source, model(source), ask).unwrap();
        let best = [&answer]
            .into_iter()
            .chain(&answer.further)
            .filter_map(Answer::best_repair);
        best.map(|best| (best.edit.span.start, (100.0 * best.confidence).round()))
            .collect()
    }

    #[test]
    fn separate_mistakes_keep_their_confidence_and_rivals_share_it() {
        assert_eq!(found("bad\nok"), [(0, 99.0)]);
        assert_eq!(found("bad\nbad\nok bad"), [(0, 99.0), (4, 99.0), (11, 99.0)]);
        assert_eq!(found("either\neither"), [(0, 50.0)]);
        assert_eq!(found("bad bad"), [(0, 50.0)]);
        assert_eq!(found(&"bad\n".repeat(9)).len(), MAX_MISTAKES);
    }
}
