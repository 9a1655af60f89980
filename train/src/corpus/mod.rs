//! The corpus: distinct functions of named projects, in three splits. Examples are made from it afresh.

mod build;
mod duplicates;
mod evaluation_code;
mod manifest;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
pub use tocopo_datasets::Split;
use tocopo_mining::MinedFix;
use tocopo_python::Function;
use tocopo_rules::Task;
use tocopo_storage::text::read_json_lines;

pub use self::build::build;
use self::duplicates::FunctionSketch;

const FORMAT: u32 = 1;
const SUMMARY: &str = "corpus.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CorpusFunction {
    pub project: String,
    pub path: String,
    pub line: u32,
    pub nodes: usize,
    /// The tasks for which a sample can be made from this function.
    pub tasks: Vec<tocopo_graph::Text>,
    pub source: String,
    #[serde(default)]
    pub context: tocopo_python::Context,
}

impl CorpusFunction {
    pub fn suits(&self, task: Task) -> bool {
        self.tasks.iter().any(|name| name == task.name())
    }

    pub fn function(&self) -> Option<Function> {
        Function::parse(&self.source).ok()
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct CorpusSummary {
    format: u32,
    projects: Vec<build::ProjectCounts>,
}

fn split_path(folder: &Path, split: Split) -> PathBuf {
    folder.join(format!("{split}.jsonl.gz"))
}

pub fn load(folder: &Path, split: Split) -> Result<Vec<CorpusFunction>> {
    let path = folder.join(SUMMARY);
    let json = std::fs::read(&path)
        .with_context(|| format!("cannot read {}; `tocopo-train corpus` builds it", path.display()))?;
    tocopo_storage::parse_versioned::<CorpusSummary>(&path, &json, FORMAT)?;
    read_json_lines(&split_path(folder, split))
}

/// Drops the fixes whose function is a near-duplicate of held-out code, or of code in `evaluation` files.
pub fn keep_trainable(fixes: &mut Vec<MinedFix>, folder: &Path, evaluation: &[PathBuf]) -> Result<()> {
    let mut index = evaluation_code::index(evaluation)?;
    for split in [Split::Validation, Split::Test] {
        let sketches: Vec<FunctionSketch> = load(folder, split)?
            .par_iter()
            .filter_map(|record| Some(FunctionSketch::of(&record.function()?)))
            .collect();
        sketches.into_iter().for_each(|sketch| index.insert(sketch));
    }
    fixes.retain(|fix| {
        Function::parse(&fix.after).is_ok_and(|function| !index.has_near(&FunctionSketch::of(&function)))
    });
    Ok(())
}

fn save(folder: &Path, split: Split, records: &[CorpusFunction]) -> Result<()> {
    let mut lines = std::io::BufWriter::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for record in records {
        serde_json::to_writer(&mut lines, record)?;
        lines.write_all(b"\n")?;
    }
    let compressed = lines.into_inner().map_err(|error| error.into_error())?.finish()?;
    Ok(tocopo_storage::replace_file(
        &split_path(folder, split),
        &compressed,
    )?)
}
