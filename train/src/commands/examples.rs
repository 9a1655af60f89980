//! `tocopo-train examples`

use std::path::PathBuf;

use anyhow::Result;
use tocopo_datasets::{DatasetWriter, Split};
use tocopo_graph::Example;
use tocopo_metrics::Metric;
use tocopo_rules::Task;
use tocopo_train::corpus;
use tocopo_train::eval::EvaluationSet;

use super::CORPUS;

#[derive(clap::Args)]
pub struct ExamplesArguments {
    #[arg(value_parser = Task::from_name)]
    task: Task,
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    /// The most examples in each split, each from a different function.
    #[arg(long, default_value_t = 10_000)]
    limit: usize,
}

impl ExamplesArguments {
    pub fn run(&self) -> Result<()> {
        let task = self.task;
        let metric = match task {
            Task::FunctionName => Metric::ExampleF1,
            Task::DocstringMismatch | Task::ExceptionType => Metric::ExactMatch,
            _ => Metric::Repair,
        };
        let mut writer = DatasetWriter::create(&self.out, task.name(), metric)?;
        for split in Split::ALL {
            for sample in EvaluationSet::draw(task, &corpus::load(&self.corpus, split)?, self.limit)?.samples
            {
                match task.training_example(&sample) {
                    Some(built) => {
                        writer.push(
                            split,
                            &Example {
                                task: Some(task.name().into()),
                                ..built.example
                            },
                        )?;
                    }
                    None => writer.skip(split, "an answer that the task cannot express"),
                }
            }
        }
        let dataset = writer.finish()?;
        Split::ALL
            .into_iter()
            .for_each(|split| println!("{split}: {}", dataset.counts(split)));
        Ok(())
    }
}
