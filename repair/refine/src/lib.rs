//! Self-Debugging (Chen et al. 2023): a generator revises its code, given feedback on it.

mod conversation;
pub mod markdown;

use anyhow::Result;
use serde::Serialize;
use tocopo_generate::{Generator, Sampling};

use self::conversation::Conversation;

/// What the generator hears about an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Feedback {
    /// Only that it is wrong
    Simple,
    /// What running it gave
    UnitTest,
    /// That, after the generator explains the code line by line
    Explanation,
    /// That, and the generator then traces the run line by line
    Trace,
}

/// What came of checking an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    /// With the failing test and its error, in a few lines.
    Failed(String),
    /// There are no tests, so the generator judges. With what running the code gave, or nothing.
    Untested(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// What the code is to do, as one would ask a person for it.
    pub text: &'a str,
    /// As Markdown names it, such as `python`.
    pub language: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Debugged {
    /// The last attempt.
    pub code: String,
    /// Whether it passed; or, without tests, whether the generator took it to be right.
    pub is_accepted: bool,
    pub turns: usize,
}

pub struct Debugger<'a> {
    pub generator: &'a dyn Generator,
    pub feedback: Feedback,
    /// The most revisions.
    pub turns: usize,
    /// For each reply. Its `count` is ignored, and its `stop` ends only replies of code.
    pub sampling: Sampling,
}

impl Debugger<'_> {
    /// Revises `code` until it is accepted, the turns run out, or a revision repeats an earlier attempt.
    /// `check` is called once for each attempt, the first included.
    pub fn debug(
        &self,
        request: Request,
        code: &str,
        mut check: impl FnMut(&str) -> Result<Verdict>,
    ) -> Result<Debugged> {
        let mut conversation = Conversation::new(self, request, code);
        let mut code = code.to_owned();
        let mut earlier = Vec::new();
        loop {
            let turns = earlier.len();
            let verdict = check(&code)?;
            if verdict == Verdict::Passed || turns == self.turns {
                return Ok(Debugged {
                    code,
                    is_accepted: verdict == Verdict::Passed,
                    turns,
                });
            }
            let Some(revision) = conversation.revise(&verdict)? else {
                return Ok(Debugged {
                    code,
                    is_accepted: true,
                    turns,
                });
            };
            earlier.push(code.trim().to_owned());
            if earlier.iter().any(|attempt| attempt == revision.trim()) {
                return Ok(Debugged {
                    code,
                    is_accepted: false,
                    turns: earlier.len(),
                });
            }
            code = revision;
        }
    }
}

#[cfg(test)]
mod tests;
