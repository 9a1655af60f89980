//! The verifier's data set: programs for training and validation problems, labelled by their tests.

use std::path::PathBuf;

use anyhow::Result;
use tocopo_datasets::{DatasetWriter, Split};
use tocopo_graph::Example;
use tocopo_metrics::Metric;
use tocopo_rank::VerifierInput;

use crate::problem::BenchmarkProblem;
use crate::sample::SampleOptions;
use crate::sets::{Benchmark, BenchmarkFile};
use crate::{GenerateAndRunOptions, Harness, mutate};

/// Of the problems that are sampled, there are this many for training to one for validation.
const TRAINING_SHARE: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: BenchmarkFile,
    /// The folder of the data set.
    #[arg(long, value_name = "DIR", default_value = "work/verifier-data")]
    out: PathBuf,
    /// Samples only for this many of the training problems, and a quarter as many for validation.
    /// The others give their references and mutants.
    #[arg(long, value_name = "N")]
    sampled_problems: Option<usize>,
    /// Copies of each reference with one token changed.
    #[arg(long, value_name = "N", default_value_t = 2)]
    mutants: usize,
    #[command(flatten)]
    sampling: SampleOptions,
    #[command(flatten)]
    generate_and_run: GenerateAndRunOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (session, generator, harness) = arguments.generate_and_run.open()?;
    let mut splits = Vec::new();
    for (split, share) in [(Split::Train, 1), (Split::Validation, TRAINING_SHARE)] {
        let (problems, subset) = arguments.source.draw(&session, Some(split))?;
        let sampled = arguments
            .sampled_problems
            .map_or(usize::MAX, |count| count.div_ceil(share));
        let examples = session.map(
            &subset,
            &Vec::from_iter(problems.iter().enumerate()),
            |&(place, problem)| {
                let mut programs = Vec::new();
                let seed = session.seed(&problem.id);
                if place < sampled {
                    let drawn = arguments.sampling.draw(&generator, &problem.question, seed)?;
                    programs.extend(drawn.into_iter().map(|completion| completion.text));
                }
                // GSM8K's references are bare sums, so a verifier would learn to recognise them by their
                // form.
                if arguments.source.set != Benchmark::Gsm8k {
                    programs.push(problem.reference.clone());
                    programs.extend(mutate::mutants(&problem.reference, arguments.mutants, seed));
                }
                programs.sort();
                programs.dedup();
                programs
                    .iter()
                    .map(|program| example(problem, program, &harness))
                    .collect::<Result<Vec<_>>>()
            },
        )?;
        splits.push((split, examples.concat()));
    }

    let mut writer = DatasetWriter::create(
        &arguments.out,
        &arguments.source.set.to_string(),
        Metric::Accuracy,
    )?;
    for (split, examples) in splits {
        examples
            .iter()
            .try_for_each(|example| writer.push(split, example))?;
        let right = examples
            .iter()
            .filter(|example| example.output == [tocopo_rank::verifier_class(true)])
            .count();
        eprintln!("{split}: {} programs, of which {right} are right", examples.len());
    }
    writer.finish().map(drop)
}

fn example(problem: &BenchmarkProblem, program: &str, harness: &Harness) -> Result<Example> {
    let (execution, is_right) = problem.evaluate(harness, program)?;
    Ok(Example {
        graph: VerifierInput {
            text: &problem.question.text,
            program,
            execution: &execution,
        }
        .graph(),
        output: vec![tocopo_rank::verifier_class(is_right)],
        provenance: problem.id.clone(),
        task: None,
    })
}
