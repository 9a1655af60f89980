//! GSM8K as programs: `solution()` must return the answer.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use tocopo_datasets::{Split, input};

use crate::problem::{BenchmarkProblem, Language, Question};
use crate::{python, read_records};

const HEADER: &str = "def solution():";

#[derive(Deserialize)]
struct Gsm8kProblem {
    question: String,
    answer: String,
}

/// The split comes from the file's name, since nothing in the file tells it.
pub fn read(path: &Path) -> Result<Vec<BenchmarkProblem>> {
    let split = if input::name(path).starts_with("train") {
        Split::Train
    } else {
        Split::Test
    };
    let mut count = 0;
    let mut problems = read_records(path, |Gsm8kProblem { question, answer }| {
        let (working, answer) = answer.rsplit_once("####").context("its answer has no `####`")?;
        let answer = number(answer).context("its answer is not a number")?;
        let result = last_step(working, answer).map_or(answer.to_string(), String::from);
        count += 1;
        Ok(BenchmarkProblem {
            id: format!("{split}/{count}"),
            split,
            question: Question {
                language: Language::Python,
                prompt: python::documented(HEADER, &format!("{question}\nReturns the answer as a number.")),
                request: format!("{question}\nWrite a Python function solution() that returns the answer."),
                head: HEADER.into(),
                prelude: String::new(),
                setup: String::new(),
                probe: Some("solution()".into()),
                text: question,
            },
            tests: format!("assert abs(solution() - {answer}) < 1e-4"),
            reference: format!("{HEADER}\n    return {result}\n"),
            wrong: format!("{HEADER}\n    return {result} + 1\n"),
        })
    })?;
    if split == Split::Train {
        problems[count - count / 5..]
            .iter_mut()
            .for_each(|problem| problem.split = Split::Validation);
    }
    Ok(problems)
}

fn number(text: &str) -> Option<f64> {
    text.trim()
        .replace(',', "")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// GSM8K has no programs. The nearest thing is the last sum of its working, `<<48+24=72>>`, if that gives the answer.
fn last_step(working: &str, answer: f64) -> Option<&str> {
    let (_, rest) = working.rsplit_once("<<")?;
    let (equation, _) = rest.split_once(">>")?;
    let (sum, result) = equation.split_once('=')?;
    (number(result)? == answer).then_some(sum)
}
