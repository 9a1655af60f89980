//! Functions to evaluate on, from Python files or from a split of the corpus.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tocopo_datasets::input;
use tocopo_python::{Function, Module, decode, top_level};

use crate::read_records;

pub struct TopLevelFunction {
    pub id: String,
    /// The source without indentation, as it would stand at the top level of a file.
    pub source: String,
}

#[derive(Deserialize)]
struct CorpusLine {
    project: String,
    path: String,
    line: u32,
    source: String,
}

/// Reads the functions that parse, and whose text is `wanted`.
pub fn read(path: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<TopLevelFunction>> {
    let sample = |id, source: &str| {
        (wanted(source) && Function::parse(source).is_ok()).then(|| TopLevelFunction {
            id,
            source: top_level(source),
        })
    };
    let mut samples = Vec::new();
    if path.is_dir() || input::name(path).ends_with(".py") {
        for file in input::files(path, ".py")? {
            let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let Ok(text) = decode(&bytes) else { continue };
            let name = file.strip_prefix(path).unwrap_or(&file).display();
            for (number, definition) in Module::split(&text).definitions.iter().enumerate() {
                let id = format!("{name}:{}:{number}", definition.name);
                samples.extend(sample(id, &text[definition.span.range()]));
            }
        }
    } else {
        let convert = |CorpusLine {
                           project,
                           path,
                           line,
                           source,
                       }| Ok(sample(format!("{project}/{path}:{line}"), &source));
        samples.extend(read_records(path, convert)?.into_iter().flatten());
    }
    ensure!(
        !samples.is_empty(),
        "{} has no function that suits this evaluation",
        path.display()
    );
    Ok(samples)
}
