//! Reads each benchmark from the file that its authors publish.

mod gsm8k;
mod humaneval;
mod mbpp;
mod sql;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_datasets::Split;

use super::EvaluationSession;
use super::problem::BenchmarkProblem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Benchmark {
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
pub struct BenchmarkFile {
    pub set: Benchmark,
    /// Its JSON lines, gzipped or not.
    file: PathBuf,
}

impl BenchmarkFile {
    /// The session's subset of one split or of the whole file, and a description of it for the report's
    /// title.
    pub fn draw(
        &self,
        session: &EvaluationSession,
        split: Option<Split>,
    ) -> Result<(Vec<BenchmarkProblem>, String)> {
        let Self { set, file } = self;
        let mut problems = match set {
            Benchmark::Humaneval => humaneval::read(file),
            Benchmark::Mbpp => mbpp::read(file),
            Benchmark::Gsm8k => gsm8k::read(file),
            Benchmark::Sql => sql::read(file),
        }?;
        problems.retain(|problem| split.is_none_or(|split| problem.split == split));
        let part = split.map_or(String::new(), |split| format!(" {split}"));
        ensure!(!problems.is_empty(), "{} has no{part} problems", file.display());
        let (problems, subset) = session.subset(problems, |problem| &problem.id);
        Ok((problems, format!("{set}{part}, {subset}")))
    }
}

/// `reference`, with its function replaced by one that returns a wrong value.
fn with_wrong_result(reference: &str, function: &str) -> String {
    format!("{reference}\n\ndef {function}(*arguments, **options):\n    return 'wrong'\n")
}
