//! The functions in public evaluation sets, whose near-duplicates the corpus must not hold.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;
use tocopo_python::{Function, Module};
use tocopo_storage::text::read_json_lines;

use super::duplicates::{FunctionSketch, NearDuplicateFunctions};
use crate::eval::great;

/// A line of GREAT, HumanEval, MBPP or mined fixes.
#[derive(Deserialize)]
#[serde(untagged)]
enum EvaluationRecord {
    Great {
        source_tokens: Vec<String>,
    },
    HumanEval {
        prompt: String,
        canonical_solution: String,
    },
    Mbpp {
        code: String,
    },
    Fix {
        after: String,
    },
}

pub fn index(paths: &[PathBuf]) -> Result<NearDuplicateFunctions> {
    let mut index = NearDuplicateFunctions::default();
    for path in paths {
        functions(path)?
            .iter()
            .for_each(|function| index.insert(FunctionSketch::of(function)));
    }
    Ok(index)
}

fn functions(path: &Path) -> Result<Vec<Function>> {
    let mut functions = Vec::new();
    for line in read_json_lines(path)? {
        let source = match line {
            EvaluationRecord::Great { source_tokens } => great::detokenize(&source_tokens).0,
            EvaluationRecord::HumanEval {
                prompt,
                canonical_solution,
            } => prompt + &canonical_solution,
            EvaluationRecord::Mbpp { code } | EvaluationRecord::Fix { after: code } => code,
        };
        let definitions = Module::split(&source).definitions;
        functions.extend(
            definitions
                .iter()
                .filter_map(|definition| Function::parse(&source.as_str()[definition.span]).ok()),
        );
    }
    ensure!(
        !functions.is_empty(),
        "{} holds no Python function",
        path.display()
    );
    Ok(functions)
}
