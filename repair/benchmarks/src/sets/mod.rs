//! Reads each benchmark from the file that its authors publish.

mod gsm8k;
mod humaneval;
mod mbpp;
mod sql;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_datasets::Split;

use super::Session;
use super::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Set {
    /// HumanEval.jsonl
    Humaneval,
    /// mbpp.jsonl
    Mbpp,
    /// train.jsonl, whose last fifth is for validation, or test.jsonl
    Gsm8k,
    /// Questions, with database.sql beside them
    Sql,
}

#[derive(clap::Args)]
pub struct Source {
    pub set: Set,
    /// Its JSON lines, gzipped or not.
    file: PathBuf,
}

impl Source {
    /// The session's subset of one split or of the whole file, and words that state it.
    pub fn draw(&self, session: &Session, split: Option<Split>) -> Result<(Vec<Problem>, String)> {
        let Self { set, file } = self;
        let mut problems = match set {
            Set::Humaneval => humaneval::read(file),
            Set::Mbpp => mbpp::read(file),
            Set::Gsm8k => gsm8k::read(file),
            Set::Sql => sql::read(file),
        }?;
        problems.retain(|problem| split.is_none_or(|split| problem.split == split));
        let part = split.map_or(String::new(), |split| format!(" {split}"));
        ensure!(!problems.is_empty(), "{} has no{part} problems", file.display());
        let (problems, subset) = session.subset(problems, |problem| &problem.id);
        Ok((problems, format!("{set}{part}, {subset}")))
    }
}

/// `reference`, with its function replaced by one that returns a wrong value.
fn overridden(reference: &str, function: &str) -> String {
    format!("{reference}\n\ndef {function}(*arguments, **options):\n    return 'wrong'\n")
}
