//! How often the greedy program is right after each kind of feedback, beside none.

use std::num::NonZeroU16;

use anyhow::Result;
use tocopo_datasets::Split;
use tocopo_generate::{Generator, Sampling};
use tocopo_rank::{Execution, ExecutionStatus};
use tocopo_refine::{CodeRequest, Feedback, SelfDebugger, TestVerdict};

use crate::problem::Question;
use crate::sets::BenchmarkFile;
use crate::{BenchmarkReport, GenerateAndRunOptions, sample};

const NONE: &str = "none";
/// The end of a block of code.
const STOP: &str = "\n```\n";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: BenchmarkFile,
    #[arg(long, default_value = "test")]
    split: Split,
    #[arg(
        long,
        value_name = "KIND,...",
        value_delimiter = ',',
        default_value = "simple,unit-test,explanation,trace"
    )]
    feedback: Vec<Feedback>,
    /// The most revisions of a program.
    #[arg(long, value_name = "N", default_value = "3")]
    turns: NonZeroU16,
    /// The most tokens in a program or an explanation.
    #[arg(long, value_name = "N", default_value = "256")]
    max_tokens: NonZeroU16,
    #[command(flatten)]
    generate_and_run: GenerateAndRunOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (session, generator, harness) = arguments.generate_and_run.open()?;
    let (problems, subset) = arguments.source.draw(&session, Some(arguments.split))?;

    let marks = session.map("debugged", &problems, |problem| {
        let question = &problem.question;
        let greedy = sample::greedy(arguments.max_tokens, session.seed(&problem.id));
        let mut programs = vec![
            sample::programs(&generator, question, greedy.clone())?
                .remove(0)
                .text,
        ];
        let request = CodeRequest {
            text: &question.request,
            language: question.language.into(),
        };
        for &feedback in &arguments.feedback {
            let sampling = Sampling {
                stop: vec![STOP.into()],
                ..greedy.clone()
            };
            let debugger = SelfDebugger {
                generator: &generator,
                feedback,
                turns: arguments.turns.get().into(),
                sampling,
            };
            let check = |program: &str| Ok(verdict(question, &question.execute(&harness, program)?));
            programs.push(debugger.debug(request, &programs[0], check)?.code);
        }
        programs
            .iter()
            .map(|program| Ok(problem.evaluate(&harness, program)?.1))
            .collect::<Result<Vec<_>>>()
    })?;

    let title = format!(
        "{} on {subset}; greedy, turns: {}",
        generator.name(),
        arguments.turns
    );
    let mut report = BenchmarkReport::new(title, problems.into_iter().map(|problem| problem.id).collect());
    let rows = [NONE.into()]
        .into_iter()
        .chain(arguments.feedback.iter().map(Feedback::to_string));
    for (index, name) in rows.enumerate() {
        report.add(&name, marks.iter().map(|marks| marks[index]), &[NONE]);
    }
    session.publish(&report)
}

fn verdict(question: &Question, Execution { status, kind, text }: &Execution) -> TestVerdict {
    let test = question
        .shown_test()
        .map_or(String::new(), |test| format!("{test}\n"));
    match status {
        ExecutionStatus::Passed => TestVerdict::Passed,
        ExecutionStatus::Failed => TestVerdict::Failed(format!("{test}The result was {text}")),
        ExecutionStatus::Error => TestVerdict::Failed(format!("{test}{kind}: {text}")),
        ExecutionStatus::Value | ExecutionStatus::Loaded => TestVerdict::Untested(text.clone()),
    }
}
