//! Advice on names, exception types and docstrings: what to ask the model, and when to speak up.

use serde::{Deserialize, Serialize};
use tocopo_graph::subwords;
use tocopo_manifest::Calibration;
use tocopo_python::{Function, Span};
use tocopo_rules::{BUGGY, Documentation, Task, broad_handlers, is_scored_name};

/// How many of a function's handlers are looked at. Each costs a pass over the whole function.
const MAX_HANDLERS: usize = 8;

/// Each is named after the task that gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum AdviceKind {
    FunctionName,
    ExceptionType,
    DocstringMismatch,
}

impl AdviceKind {
    pub const ALL: [Self; 3] = [Self::FunctionName, Self::ExceptionType, Self::DocstringMismatch];

    pub fn task(self) -> Task {
        match self {
            Self::FunctionName => Task::FunctionName,
            Self::ExceptionType => Task::ExceptionType,
            Self::DocstringMismatch => Task::DocstringMismatch,
        }
    }

    pub fn name(self) -> &'static str {
        self.task().name()
    }

    pub fn documentation(self) -> Documentation {
        let name = self.name();
        match self {
            Self::FunctionName => Documentation {
                name,
                summary: "The function's body suggests another name.",
                details: "This advice is given when the model is sure of a name that shares no word with the present\n\
                          one. Tests and methods such as `__init__` are passed over.",
                example: "def thing(self, offset, whence=0):\n    return self.file.seek(offset, whence)",
                corrected: "def seek(self, offset, whence=0):\n    return self.file.seek(offset, whence)",
            },
            Self::ExceptionType => Documentation {
                name,
                summary: "A handler catches everything, where one exception seems to be expected.",
                details: "This advice is given when a handler catches everything and does not raise, and the model is\n\
                          sure of one exception. It looks at a function's first eight such handlers.",
                example: "def to_int(text):\n    try:\n        return int(text)\n    except:\n        return None",
                corrected: "def to_int(text):\n    try:\n        return int(text)\n    except ValueError:\n        return None",
            },
            Self::DocstringMismatch => Documentation {
                name,
                summary: "The docstring seems to describe another function.",
                details: "This advice is given when the model is sure that the docstring belongs to another function.\n\
                          It reads the docstring's first 24 words.",
                example: "def create_user(self, name, password):\n    \"\"\"Draw a line between two points on the canvas.\"\"\"\n    \
                          return self.client.post(\"/users\", json={\"name\": name, \"password\": password})",
                corrected: "def create_user(self, name, password):\n    \"\"\"Register a user with the server.\"\"\"\n    \
                            return self.client.post(\"/users\", json={\"name\": name, \"password\": password})",
            },
        }
    }

    /// The least confidence at which a bundle gives it. One whose advice is not calibrated has a fixed one.
    pub fn threshold(self, calibration: &Calibration) -> f32 {
        let fixed = match self {
            Self::FunctionName => 0.5,
            Self::ExceptionType => 0.7,
            Self::DocstringMismatch => 0.97,
        };
        calibration
            .get(self.name())
            .map_or(fixed, |setting| setting.threshold)
    }

    /// What to say about `written`, the text at the advice's span, if the model's `answer` is something else.
    pub fn message(self, written: &str, answer: &str) -> Option<String> {
        match self {
            Self::FunctionName => {
                let is_new = subwords(answer).all(|word| subwords(written).all(|own| own != word));
                (is_new && is_scored_name(answer))
                    .then(|| format!("`{written}` reads like a function called `{answer}`."))
            }
            Self::ExceptionType => Some(format!(
                "This handler catches everything; `{answer}` may be enough."
            )),
            Self::DocstringMismatch => {
                (answer == BUGGY).then(|| "This docstring may describe another function.".into())
            }
        }
    }
}

/// A place where advice could be given.
pub struct AdviceSite {
    pub kind: AdviceKind,
    /// From the start of the function.
    pub span: Span,
}

/// The sites of the function in `source`, each with the text that its task is asked about.
pub fn sites(source: &str, kinds: &[AdviceKind]) -> Vec<(AdviceSite, String)> {
    // The review itself reports a function that does not parse.
    let Some(function) = kinds.first().and_then(|_| Function::parse(source).ok()) else {
        return Vec::new();
    };
    let mut sites = Vec::new();
    let mut add = |kind, span, source| sites.push((AdviceSite { kind, span }, source));
    if kinds.contains(&AdviceKind::FunctionName) && is_scored_name(function.name()) {
        add(AdviceKind::FunctionName, function.tree()[0].token, source.into());
    }
    if kinds.contains(&AdviceKind::DocstringMismatch)
        && Task::DocstringMismatch.suits(&function)
        && let Some(span) = function.docstring_span()
    {
        let first_line = source[span]
            .find(['\r', '\n'])
            .map_or(span, |length| Span::new(span.start, span.start + length));
        add(AdviceKind::DocstringMismatch, first_line, source.into());
    }
    if kinds.contains(&AdviceKind::ExceptionType) {
        for (span, with_hole) in broad_handlers(&function).into_iter().take(MAX_HANDLERS) {
            add(AdviceKind::ExceptionType, span, with_hole);
        }
    }
    sites
}
