//! MBPP shows the function's header and the first assertion. All of the assertions decide.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use tocopo_datasets::Split;

use crate::problem::{BenchmarkProblem, Language, Question};
use crate::{python, read_records};

#[derive(Deserialize)]
struct MbppProblem {
    task_id: u32,
    text: String,
    code: String,
    test_setup_code: String,
    test_list: Vec<String>,
}

pub fn read(path: &Path) -> Result<Vec<BenchmarkProblem>> {
    read_records(
        path,
        |MbppProblem {
             task_id,
             text,
             code,
             test_setup_code,
             test_list,
         }| {
            let shown = test_list.first().context("it has no test")?.trim();
            let (name, header) =
                header(&code, shown).context("its first test calls no function of its code")?;
            Ok(BenchmarkProblem {
                id: task_id.to_string(),
                split: match task_id {
                    11..=510 => Split::Test,
                    511..=600 => Split::Validation,
                    _ => Split::Train,
                },
                question: Question {
                    language: Language::Python,
                    prompt: python::documented(&header, &format!("{text}\n{shown}")),
                    request: format!("{text}\nIt must pass this test:\n{shown}"),
                    head: header,
                    prelude: String::new(),
                    setup: test_setup_code,
                    probe: Some(shown.into()),
                    text,
                },
                tests: test_list.join("\n"),
                wrong: super::with_wrong_result(&code, name),
                reference: code,
            })
        },
    )
}

/// The name and header of the first function of `code` that `test` names.
fn header<'a>(code: &str, test: &'a str) -> Option<(&'a str, String)> {
    let mut names = test.split(|character: char| !character.is_alphanumeric() && character != '_');
    names.find_map(|name| {
        let rest = code.lines().find_map(|line| {
            line.strip_prefix("def ")?
                .trim_start()
                .strip_prefix(name)?
                .trim_start()
                .strip_prefix('(')
        })?;
        let is_last = |&(at, _): &(usize, &str)| rest[at + 1..].trim_start().starts_with([':', '-']);
        let (end, _) = rest.match_indices(')').find(is_last)?;
        let parameters: Vec<&str> = rest[..end].split(',').map(str::trim).collect();
        Some((name, format!("def {name}({}):", parameters.join(", "))))
    })
}
