//! HumanEval shows no test, so a program has no result to rank by, and gets no verdict as feedback.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_datasets::Split;
use tocopo_refine::markdown;

use crate::problem::{BenchmarkProblem, Language, Question};
use crate::read_records;

#[derive(Deserialize)]
struct HumanEvalProblem {
    task_id: String,
    prompt: String,
    entry_point: String,
    canonical_solution: String,
    test: String,
}

pub fn read(path: &Path) -> Result<Vec<BenchmarkProblem>> {
    read_records(
        path,
        |HumanEvalProblem {
             task_id,
             prompt,
             entry_point,
             canonical_solution,
             test,
         }| {
            let reference = format!("{prompt}{canonical_solution}");
            Ok(BenchmarkProblem {
                id: task_id,
                split: Split::Test,
                tests: format!("{test}\ncheck({entry_point})\n"),
                wrong: super::with_wrong_result(&reference, &entry_point),
                reference,
                question: Question {
                    language: Language::Python,
                    request: format!("Complete this function:\n{}", markdown::fence("python", &prompt)),
                    prompt: prompt.trim_end().into(),
                    head: prompt.trim_end().into(),
                    // A revision may leave out the prompt's imports and helpers.
                    prelude: format!("{prompt}\n"),
                    setup: String::new(),
                    probe: None,
                    text: prompt,
                },
            })
        },
    )
}
