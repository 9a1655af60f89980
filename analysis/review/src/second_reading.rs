//! A second opinion on the few proposals that the judge finds likely: does a language model prefer the repaired code?

use std::sync::Arc;

use tocopo_index::FunctionFacts;
use tocopo_manifest::ReaderWeights;
use tocopo_python::{Edit, Span};

use crate::evidence::logit;
use crate::{Diagnostic, FileError};

/// How much of the text before the repaired line is read. The time of a reading grows with it.
const BYTES_BEFORE: usize = 750;
/// How much is read after the repair, where what follows may fit one version better.
const BYTES_AFTER: usize = 100;
/// A longer repair, or a longer start of its line, is cut.
const MAX_CHANGED_BYTES: usize = 400;
const MAX_CALLEES: usize = 2;
/// Few readings multiply a confidence by more than this, so a proposal further under its threshold is not read.
const USUAL_LIFT: f32 = 4.0;

/// A language model. The caller provides it, since there are no tensors and no I/O here.
pub trait SecondReader: Send + Sync {
    /// Another model has another name.
    fn name(&self) -> String;

    /// How much the repair adds to the passage's log-likelihood, or why that is not known.
    fn gain(&self, passage: &Passage) -> Result<f32, String>;
}

/// The code around a repair: `before`, followed either by what is `written` or by the same `repaired`.
#[derive(Clone, Debug, PartialEq)]
pub struct Passage {
    pub before: String,
    pub written: String,
    pub repaired: String,
}

impl Passage {
    /// For an `edit` to `text`, in a function with these `facts`. The two versions start at a line's end, where tokenizers split.
    pub fn around(text: &str, edit: &Edit, facts: &FunctionFacts) -> Self {
        // A file's line ends must not change its findings.
        let plain = |start, end| {
            text[text.ceil_char_boundary(start)..text.floor_char_boundary(end)].replace("\r\n", "\n")
        };
        let Span { start, end } = edit.span;
        let reach = 2 * (BYTES_BEFORE + MAX_CHANGED_BYTES);
        let (above, below) = (plain(start.saturating_sub(reach), start), plain(end, end + reach));
        let near = end_of(&above, MAX_CHANGED_BYTES);
        let line = near.rfind('\n').map_or(near, |at| &near[at..]);
        let above = &above[..above.len() - line.len()];
        let before = end_of(above, BYTES_BEFORE);
        let before = before
            .split_once('\n')
            .filter(|_| before.len() < above.len())
            .map_or(before, |(_, whole_lines)| whole_lines);
        let after = start_of(&below, BYTES_AFTER);
        let after = after.rfind('\n').map_or(after, |last| &after[..=last]);
        let version = |changed: &str| {
            [
                line,
                start_of(&changed.replace("\r\n", "\n"), MAX_CHANGED_BYTES),
                after,
            ]
            .concat()
        };
        let written = version(&text[edit.span]);
        Self {
            before: headers(written.lines().nth(1).unwrap_or_default(), facts) + before,
            written,
            repaired: version(&edit.replacement),
        }
    }
}

/// Those of the project's functions that a line calls. They tell which argument belongs where.
fn headers(line: &str, facts: &FunctionFacts) -> String {
    let called = facts.callees.iter().filter(|(key, callee)| {
        callee.place.is_some() && callee.parameters.len() > 1 && line.contains(&format!("{key}("))
    });
    let headers = called.map(|(key, callee)| {
        format!(
            "def {}({}):\n    ...\n\n",
            key.trim_start_matches('.'),
            callee.parameters.join(", ")
        )
    });
    // A request brings its own facts, which could be of any length.
    headers
        .filter(|header| header.len() <= MAX_CHANGED_BYTES)
        .take(MAX_CALLEES)
        .collect()
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

fn start_of(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// What [`ReaderWeights`] weigh: the judge's log-odds, and the gain. That has long tails, which would rule the fit.
pub fn inputs(confidence: f32, gain: f32) -> [f32; 2] {
    [logit(confidence), gain.asinh()]
}

/// The confidence after a reading.
pub fn confirmed(weights: &ReaderWeights, confidence: f32, gain: f32) -> f32 {
    let [judge, gain] = inputs(confidence, gain);
    1.0 / (1.0 + (-weights.bias - weights.judge * judge - weights.gain * gain).exp())
}

pub(crate) struct SecondReading {
    pub reader: Arc<dyn SecondReader>,
    pub weights: ReaderWeights,
}

impl SecondReading {
    /// The least confidence from which a proposal is read, if it must reach `threshold`.
    pub fn floor(&self, threshold: f32) -> f32 {
        self.weights.floor.max(threshold / USUAL_LIFT)
    }

    /// Gives a finding in `text` its confidence after a reading. Advice stays as it is.
    pub fn confirm(
        &self,
        diagnostic: &mut Diagnostic,
        text: &str,
        facts: &FunctionFacts,
    ) -> Result<(), FileError> {
        if let Some(replacement) = diagnostic.replacement.clone() {
            let passage = Passage::around(
                text,
                &Edit {
                    span: diagnostic.span,
                    replacement,
                },
                facts,
            );
            let gain = self.reader.gain(&passage).map_err(FileError::SecondReader)?;
            diagnostic.confidence = confirmed(&self.weights, diagnostic.confidence, gain);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_is_whole_lines_around_the_repair() {
        let text = format!(
            "{}def f(a, b):\n    return a * a\n{}",
            "é = 1\n".repeat(500),
            "ü = 2\n".repeat(50)
        );
        let passage = |text: &str| {
            let start = text.find("* a").unwrap() + 2;
            Passage::around(
                text,
                &Edit {
                    span: Span::new(start, start + 1),
                    replacement: "b".into(),
                },
                &FunctionFacts::default(),
            )
        };
        let Passage {
            before,
            written,
            repaired,
        } = passage(&text);
        assert!(
            before.starts_with("é = 1\n") && before.ends_with("def f(a, b):") && before.len() <= BYTES_BEFORE
        );
        assert!(written.starts_with("\n    return a * a\nü") && written.ends_with("ü = 2\n"));
        assert_eq!(repaired, written.replace("* a", "* b"));
        assert_eq!(passage(&text.replace('\n', "\r\n")), passage(&text));
        assert_eq!(passage("a * a").repaired, "a * b");
    }

    #[test]
    fn it_starts_with_the_headers_of_what_its_line_calls() {
        let text = format!(
            "def pay(a, b): pass\ndef log(c, d): pass\n{}def f(x):\n    log(1, 2)\n    pay(x, x)",
            "\n".repeat(999)
        );
        let facts = tocopo_index::Facts::of_text(
            "a.py",
            &text,
            tocopo_index::Breadth::Narrow,
            tocopo_python::Deadline::NEVER,
        );
        let edit = Edit {
            span: Span::new(text.len() - 2, text.len() - 1),
            replacement: "y".into(),
        };
        let before = Passage::around(&text, &edit, &facts.functions[2]).before;
        assert!(before.starts_with("def pay(a, b):\n    ...\n\n\n"), "{before}");
    }
}
