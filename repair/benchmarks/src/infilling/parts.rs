//! Docstrings and return types, each hidden from its function and written again.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_generate::{FunctionHole, FunctionPart};
use tocopo_graph::Text;
use tocopo_metrics::smoothed_bleu;
use tocopo_python::{Deadline, Module};

use super::functions::{self, TopLevelFunction};
use super::methods::MethodOptions;
use crate::{BenchmarkReport, SessionOptions};

/// CodeSearchNet leaves out shorter docstrings too.
const LEAST_WORDS: usize = 3;

#[derive(clap::Args)]
pub struct PartsArguments {
    /// A folder of Python, or a split of the corpus such as work/corpus/test.jsonl.gz.
    functions: PathBuf,
    #[command(flatten)]
    session: SessionOptions,
    #[command(flatten)]
    methods: MethodOptions,
}

struct PartProblem {
    id: String,
    hole: FunctionHole,
    expected: Vec<Text>,
}

impl PartsArguments {
    pub fn run(&self, part: FunctionPart) -> Result<()> {
        let (name, measure, markers) = match part {
            FunctionPart::Docstring => ("docstrings", "BLEU", &["\"\"\"", "'''"][..]),
            FunctionPart::ReturnType => ("return types", "accuracy", &["->"][..]),
        };
        let session = self.session.open()?;
        let methods = self.methods.open(&session)?;
        let samples = functions::read(&self.functions, |source| {
            markers.iter().any(|marker| source.contains(marker))
        })?;
        let problems = Vec::from_iter(
            samples
                .into_iter()
                .filter_map(|sample| PartProblem::new(part, sample)),
        );
        ensure!(
            !problems.is_empty(),
            "the functions in {} have no {name}",
            self.functions.display()
        );
        let (problems, subset) = session.subset(problems, |problem| &problem.id);

        let marks = session.map(name, &problems, |problem| {
            let fills = methods.fills(|infiller, request| problem.hole.fill(infiller, request))?;
            Ok(fills.iter().map(|fill| [problem.mark(part, fill)]).collect())
        })?;
        let title = format!("{name}, {subset}, by {}", methods.generator_name());
        let mut report =
            BenchmarkReport::new(title, problems.iter().map(|problem| problem.id.clone()).collect());
        if part == FunctionPart::ReturnType {
            report.add(
                "accuracy, always None",
                problems.iter().map(|problem| problem.mark(part, "None")),
                &[],
            );
        }
        methods.add_rows(&mut report, [measure], &marks);
        session.publish(&report)
    }
}

impl PartProblem {
    fn new(part: FunctionPart, TopLevelFunction { id, source }: TopLevelFunction) -> Option<Self> {
        let hole = FunctionHole::new(
            part,
            &source,
            Module::split(&source).definitions.first()?,
            Deadline::NEVER,
        )
        .ok()?;
        let expected = words(part, hole.original.as_ref()?);
        (part == FunctionPart::ReturnType || expected.len() >= LEAST_WORDS).then_some(Self {
            id,
            hole,
            expected,
        })
    }

    fn mark(&self, part: FunctionPart, fill: &str) -> f64 {
        match part {
            FunctionPart::Docstring => smoothed_bleu(&self.expected, &words(part, fill)),
            FunctionPart::ReturnType => (self.expected == words(part, fill)).into(),
        }
    }
}

/// The tokens that are compared: the words and punctuation of a docstring's first paragraph in lower case, or
/// those of a type without its quotes.
fn words(part: FunctionPart, text: &str) -> Vec<Text> {
    let text = match part {
        FunctionPart::Docstring => {
            Vec::from_iter(text.trim().lines().take_while(|line| !line.trim().is_empty()))
                .join(" ")
                .to_lowercase()
        }
        FunctionPart::ReturnType => text.replace(['"', '\''], ""),
    };
    let spaced = |c: char| {
        if c.is_alphanumeric() || c == '_' {
            c.into()
        } else {
            format!(" {c} ")
        }
    };
    text.chars()
        .map(spaced)
        .collect::<String>()
        .split_whitespace()
        .map(Text::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_does_not_count() {
        assert_eq!(
            words(FunctionPart::Docstring, "\n  Adds `a`\n  to b.\n  \n  More."),
            ["adds", "`", "a", "`", "to", "b", "."]
        );
        assert_eq!(
            words(FunctionPart::ReturnType, "'dict[A,B]'"),
            words(FunctionPart::ReturnType, "dict[A, \"B\"]")
        );
    }
}
