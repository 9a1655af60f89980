//! How outputs are spelled for the decoder, which produces only tokens and pointers. A class becomes
//! a special token, and a token that can be neither looked up nor copied becomes a run of pieces.

use compact_str::format_compact;
use serde::{Deserialize, Serialize};

use crate::{Element, Hypothesis, Origin, Text};

const CLASS: &str = "<class>";
const CONTINUED: &str = "<+>";

pub fn class(name: &str) -> Text {
    format_compact!("{CLASS}{name}")
}

/// The token for a piece that is not the last.
pub fn continued(piece: &str) -> Text {
    format_compact!("{piece}{CONTINUED}")
}

/// Whether `token` would be read as itself.
pub fn is_plain(token: &str) -> bool {
    !token.starts_with(CLASS) && !token.ends_with(CONTINUED) && token != crate::DONE
}

/// An output as its task's examples have it, with the probability of all the ways found to spell it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub elements: Vec<(Element, Origin)>,
    pub probability: f32,
}

/// Joins each hypothesis's pieces, and merges those that spell the same output. Both `hypotheses` and
/// the result come likeliest first.
pub fn read(hypotheses: &[Hypothesis]) -> Vec<Output> {
    let mut outputs: Vec<Output> = Vec::new();
    for hypothesis in hypotheses {
        let elements = join(hypothesis);
        let is_same = |other: &&mut Output| {
            other
                .elements
                .iter()
                .map(|(element, _)| element)
                .eq(elements.iter().map(|(element, _)| element))
        };
        match outputs.iter_mut().find(is_same) {
            Some(same) => same.probability += hypothesis.probability,
            None => outputs.push(Output {
                elements,
                probability: hypothesis.probability,
            }),
        }
    }
    outputs.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    outputs
}

fn join(hypothesis: &Hypothesis) -> Vec<(Element, Origin)> {
    let mut elements = Vec::<(Element, Origin)>::new();
    let mut is_open = false;
    for (element, &origin) in hypothesis.output.iter().zip(&hypothesis.origins) {
        let piece = element.as_token().and_then(|token| token.strip_suffix(CONTINUED));
        let element = match element.as_token().map(|token| (token, token.strip_prefix(CLASS))) {
            Some((_, Some(class))) => Element::Class(class.into()),
            Some((token, None)) => Element::token(piece.unwrap_or(token)),
            None => element.clone(),
        };
        match (elements.last_mut(), &element) {
            (Some((Element::Token(start), whole)), Element::Token(more)) if is_open => {
                start.push_str(more);
                *whole = Origin {
                    probability: whole.probability * origin.probability,
                    copied: None,
                };
            }
            _ => elements.push((element, origin)),
        }
        is_open = piece.is_some();
    }
    elements
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_pieces_and_sums_the_spellings_of_an_output() {
        let half = Origin {
            probability: 0.5,
            copied: None,
        };
        let hypothesis = |tokens: &[Text], probability| Hypothesis {
            output: tokens.iter().cloned().map(Element::Token).collect(),
            origins: vec![half; tokens.len()],
            probability,
        };
        let outputs = read(&[
            hypothesis(&[class("A")], 0.3),
            hypothesis(&[continued("par"), "se".into(), "it".into()], 0.25),
            hypothesis(&["parse".into(), "it".into()], 0.25),
        ]);
        let parse = (
            Element::token("parse"),
            Origin {
                probability: 0.25,
                copied: None,
            },
        );
        assert_eq!(
            outputs,
            [
                Output {
                    elements: vec![parse, (Element::token("it"), half)],
                    probability: 0.5
                },
                Output {
                    elements: vec![(Element::Class("A".into()), half)],
                    probability: 0.3
                },
            ]
        );
    }
}
