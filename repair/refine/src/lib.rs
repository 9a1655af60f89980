//! Self-Debugging (Chen et al. 2023): a generator revises its code, given feedback on it.

mod conversation;
pub mod markdown;

use anyhow::Result;
use serde::Serialize;
use tocopo_generate::{Generator, Sampling};

use self::conversation::Conversation;

/// What the generator is told about an attempt.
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

/// The result of testing an attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TestVerdict {
    Passed,
    /// Holds the failing test and its error, in a few lines.
    Failed(String),
    /// There are no tests, so the generator must decide. Holds what running the code gave, which may be
    /// empty.
    Untested(String),
}

#[derive(Clone, Copy, Debug)]
pub struct CodeRequest<'a> {
    /// What the code is to do, as one would ask a person for it.
    pub text: &'a str,
    /// The language as Markdown names it, such as `python`.
    pub language: &'a str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugResult {
    /// The last attempt.
    pub code: String,
    /// Whether it passed; or, without tests, whether the generator took it to be right.
    pub is_accepted: bool,
    pub turns: usize,
}

pub struct SelfDebugger<'a> {
    pub generator: &'a dyn Generator,
    pub feedback: Feedback,
    /// The most revisions.
    pub turns: usize,
    /// How each reply is sampled. Its `count` is ignored, and its `stop` applies only to replies of code.
    pub sampling: Sampling,
}

impl SelfDebugger<'_> {
    /// Revises `code` until it is accepted, the turns run out, or a revision repeats an earlier attempt.
    /// `check` is called once for each attempt, the first included.
    pub fn debug(
        &self,
        request: CodeRequest,
        code: &str,
        mut check: impl FnMut(&str) -> Result<TestVerdict>,
    ) -> Result<DebugResult> {
        let mut conversation = Conversation::new(self, request, code);
        let mut code = code.to_owned();
        let mut earlier = Vec::new();
        loop {
            let turns = earlier.len();
            let verdict = check(&code)?;
            if verdict == TestVerdict::Passed || turns == self.turns {
                return Ok(DebugResult {
                    code,
                    is_accepted: verdict == TestVerdict::Passed,
                    turns,
                });
            }
            let Some(revision) = conversation.revise(&verdict)? else {
                return Ok(DebugResult {
                    code,
                    is_accepted: true,
                    turns,
                });
            };
            earlier.push(code.trim().to_owned());
            if earlier.iter().any(|attempt| attempt == revision.trim()) {
                return Ok(DebugResult {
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
