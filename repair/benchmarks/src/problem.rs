//! The one shape that every benchmark's problems take.

use anyhow::Result;
use tocopo_datasets::Split;
use tocopo_rank::{Execution, ExecutionStatus};

use crate::harness::Harness;
use crate::python;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Language {
    Python,
    Sql,
}

/// The visible part of a problem. Generators, feedback and rankers are given nothing else, so the hidden
/// tests cannot leak to them.
pub struct Question {
    pub language: Language,
    /// The problem's own words.
    pub text: String,
    /// What a generator continues.
    pub prompt: String,
    /// The problem as it is put to a chat model.
    pub request: String,
    /// What goes before a continuation to make it a program.
    pub head: String,
    /// Python that runs before the program (`prelude`), and between it and the tests (`setup`).
    pub prelude: String,
    pub setup: String,
    /// An assertion or an expression, whose value is a program's result.
    pub probe: Option<String>,
}

pub struct BenchmarkProblem {
    pub id: String,
    pub split: Split,
    pub question: Question,
    /// Python that raises unless a program is right. It includes the probe.
    pub tests: String,
    pub reference: String,
    /// A program that runs and gives a wrong answer.
    pub wrong: String,
}

impl Question {
    /// The probe, if it is a test.
    pub fn shown_test(&self) -> Option<&str> {
        self.probe.as_deref().filter(|probe| probe.starts_with("assert"))
    }

    /// Without a probe, this shows only whether the program loads.
    pub fn execute(&self, harness: &Harness, program: &str) -> Result<Execution> {
        let execution = harness.observe(
            &self.source(program),
            &self.setup,
            self.probe.as_deref().unwrap_or("None"),
        )?;
        let is_blank = self.probe.is_none() && execution.status != ExecutionStatus::Error;
        Ok(if is_blank {
            Execution {
                status: ExecutionStatus::Loaded,
                ..Execution::default()
            }
        } else {
            execution
        })
    }

    fn source(&self, program: &str) -> String {
        match self.language {
            Language::Python => format!("{}{program}", self.prelude),
            Language::Sql => format!("{}QUERY = {}\n", self.prelude, python::literal(program)),
        }
    }
}

impl BenchmarkProblem {
    pub fn passes(&self, harness: &Harness, program: &str) -> Result<bool> {
        harness.passes(&self.question.source(program), &self.question.setup, &self.tests)
    }

    /// The program's visible result, and whether it is right. The hidden tests run in a process of their own,
    /// so they cannot affect the visible result.
    pub fn evaluate(&self, harness: &Harness, program: &str) -> Result<(Execution, bool)> {
        let execution = self.question.execute(harness, program)?;
        let is_right = !matches!(execution.status, ExecutionStatus::Error | ExecutionStatus::Failed)
            && self.passes(harness, program)?;
        Ok((execution, is_right))
    }
}
