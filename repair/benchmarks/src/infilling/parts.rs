//! Docstrings and return types, each hidden from its function and written again.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_generate::{Blank, Part};
use tocopo_graph::Text;
use tocopo_metrics::smoothed_bleu;
use tocopo_python::{Deadline, Module};

use super::functions::{self, Sample};
use super::methods::MethodOptions;
use crate::{Report, SessionOptions};

/// CodeSearchNet leaves out shorter docstrings too.
const LEAST_WORDS: usize = 3;

#[derive(clap::Args)]
pub struct Parts {
    /// A folder of Python, or a split of the corpus such as work/corpus/test.jsonl.gz.
    functions: PathBuf,
    #[command(flatten)]
    session: SessionOptions,
    #[command(flatten)]
    methods: MethodOptions,
}

struct Problem {
    id: String,
    blank: Blank,
    expected: Vec<Text>,
}

impl Parts {
    pub fn run(&self, part: Part) -> Result<()> {
        let (name, measure, signs) = match part {
            Part::Docstring => ("docstrings", "BLEU", &["\"\"\"", "'''"][..]),
            Part::ReturnType => ("return types", "accuracy", &["->"][..]),
        };
        let session = self.session.open()?;
        let methods = self.methods.open(&session)?;
        let samples = functions::read(&self.functions, |source| {
            signs.iter().any(|sign| source.contains(sign))
        })?;
        let problems = Vec::from_iter(
            samples
                .into_iter()
                .filter_map(|sample| Problem::new(part, sample)),
        );
        ensure!(
            !problems.is_empty(),
            "the functions in {} have no {name}",
            self.functions.display()
        );
        let (problems, subset) = session.subset(problems, |problem| &problem.id);

        let marks = session.map(name, &problems, |problem| {
            let fills = methods.fills(|infiller, request| problem.blank.fill(infiller, request))?;
            Ok(fills.iter().map(|fill| [problem.mark(part, fill)]).collect())
        })?;
        let title = format!("{name}, {subset}, by {}", methods.generator_name());
        let mut report = Report::new(title, problems.iter().map(|problem| problem.id.clone()).collect());
        if part == Part::ReturnType {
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

impl Problem {
    fn new(part: Part, Sample { id, source }: Sample) -> Option<Self> {
        let blank = Blank::new(
            part,
            &source,
            Module::split(&source).definitions.first()?,
            Deadline::NEVER,
        )
        .ok()?;
        let expected = words(part, blank.original.as_ref()?);
        (part == Part::ReturnType || expected.len() >= LEAST_WORDS).then_some(Self { id, blank, expected })
    }

    fn mark(&self, part: Part, fill: &str) -> f64 {
        match part {
            Part::Docstring => smoothed_bleu(&self.expected, &words(part, fill)),
            Part::ReturnType => (self.expected == words(part, fill)).into(),
        }
    }
}

/// What is compared: the words and marks of a docstring's first paragraph in lower case, or a type without quotes.
fn words(part: Part, text: &str) -> Vec<Text> {
    let text = match part {
        Part::Docstring => Vec::from_iter(text.trim().lines().take_while(|line| !line.trim().is_empty()))
            .join(" ")
            .to_lowercase(),
        Part::ReturnType => text.replace(['"', '\''], ""),
    };
    let apart = |c: char| {
        if c.is_alphanumeric() || c == '_' {
            c.into()
        } else {
            format!(" {c} ")
        }
    };
    text.chars()
        .map(apart)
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
            words(Part::Docstring, "\n  Adds `a`\n  to b.\n  \n  More."),
            ["adds", "`", "a", "`", "to", "b", "."]
        );
        assert_eq!(
            words(Part::ReturnType, "'dict[A,B]'"),
            words(Part::ReturnType, "dict[A, \"B\"]")
        );
    }
}
