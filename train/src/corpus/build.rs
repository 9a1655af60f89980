//! Builds the corpus from a manifest.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tocopo_index::{Breadth, Index, Summary};
use tocopo_mining::{Exclusions, LeftOut};
use tocopo_python::{Deadline, Definition, Function, LineIndex, Module, ParseErrorKind};
use tocopo_rules::Task;
use xxhash_rust::xxh3::xxh3_64;

use super::duplicates::{FunctionSketch, NearDuplicateFunctions};
use super::manifest::{CorpusManifest, CorpusProject, ProjectFile};
use super::{CorpusFunction, CorpusSummary, FORMAT, SUMMARY, Split, evaluation_code, save};

/// What became of a project's functions.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ProjectCounts {
    name: String,
    split: String,
    kept: usize,
    duplicates: usize,
    near_evaluation: usize,
    too_large: usize,
    unparsed: usize,
    undecodable_files: usize,
}

#[derive(Default)]
struct CorpusBuilder {
    /// Public evaluation code, and the splits built so far.
    evaluation: NearDuplicateFunctions,
    seen: FxHashSet<u64>,
    project_counts: Vec<ProjectCounts>,
}

/// Writes the three splits to `out`. No function in one is a near-duplicate of a function in a split
/// that is held out from it, or in one of the `evaluation` files.
pub fn build(manifest: &Path, evaluation: &[PathBuf], out: &Path) -> Result<()> {
    let manifest = CorpusManifest::load(manifest)?;
    std::fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let mut builder = CorpusBuilder {
        evaluation: evaluation_code::index(evaluation)?,
        ..CorpusBuilder::default()
    };
    for split in [Split::Test, Split::Validation, Split::Train] {
        let limit = if split == Split::Train {
            manifest.max_functions.train
        } else {
            manifest.max_functions.held_out
        };
        let mut records = Vec::new();
        let mut sketches = Vec::new();
        for project in manifest.projects(split) {
            for (record, sketch) in builder.project(project, split, limit, manifest.exclusions())? {
                records.push(record);
                sketches.extend((split != Split::Train).then_some(sketch));
            }
        }
        sketches
            .into_iter()
            .for_each(|sketch| builder.evaluation.insert(sketch));
        println!(
            "{split}: {} functions from {} projects",
            records.len(),
            manifest.projects(split).len()
        );
        save(out, split, &records)?;
    }
    let summary = CorpusSummary {
        format: FORMAT,
        projects: builder.project_counts,
    };
    Ok(tocopo_storage::replace_file(
        &out.join(SUMMARY),
        &serde_json::to_vec_pretty(&summary)?,
    )?)
}

impl CorpusBuilder {
    fn project(
        &mut self,
        project: &CorpusProject,
        split: Split,
        limit: usize,
        exclusions: Exclusions,
    ) -> Result<Vec<(CorpusFunction, FunctionSketch)>> {
        let mut files = project.files()?;
        let mut left_out = LeftOut::default();
        files.sort_unstable();
        files.retain(|(path, _)| {
            exclusions
                .reason_to_skip(path)
                .inspect(|reason| left_out.add(reason, path))
                .is_none()
        });
        // Sorting by hash mixes the folders, so that the limit takes a fair sample of the project.
        files.sort_by_cached_key(|(path, _)| xxh3_64(path.as_bytes()));
        let mut counts = ProjectCounts {
            name: project.name.clone(),
            split: split.to_string(),
            ..ProjectCounts::default()
        };
        let summary = |(path, bytes): &ProjectFile| {
            let text = tocopo_python::decode(bytes).unwrap_or_default();
            (
                path.clone(),
                Summary::of(path, &text, None, Deadline::NEVER).into(),
            )
        };
        let index = Index::new(files.par_iter().map(summary).collect());
        let mut kept = Vec::new();
        for chunk in files.chunks(64) {
            if kept.len() >= limit {
                chunk
                    .iter()
                    .for_each(|(path, _)| left_out.add("files past `max_functions`", path));
                continue;
            }
            let parsed: Vec<_> = chunk
                .par_iter()
                .map(|file| self.file(&project.name, &index, file))
                .collect();
            for ((path, _), _) in chunk
                .iter()
                .zip(&parsed)
                .filter(|(_, functions)| functions.is_none())
            {
                counts.undecodable_files += 1;
                left_out.add("files that cannot be decoded", path);
            }
            for function in parsed.into_iter().flatten().flatten() {
                match function {
                    Err(ParseErrorKind::TooManyNodes | ParseErrorKind::TooLong | ParseErrorKind::TooDeep) => {
                        counts.too_large += 1;
                    }
                    Err(_) => counts.unparsed += 1,
                    Ok(None) => counts.near_evaluation += 1,
                    Ok(Some((_, sketch))) if !self.seen.insert(sketch.exact) => counts.duplicates += 1,
                    Ok(Some(function)) => kept.push(function),
                }
            }
        }
        kept.truncate(limit);
        counts.kept = kept.len();
        eprintln!(
            "{:<22} {:>6} kept, {} duplicates, {} near evaluation code, {} too large, {} unparsed",
            counts.name,
            counts.kept,
            counts.duplicates,
            counts.near_evaluation,
            counts.too_large,
            counts.unparsed
        );
        eprint!("{left_out}");
        self.project_counts.push(counts);
        Ok(kept)
    }

    /// `None` if the file cannot be decoded.
    fn file(&self, project: &str, index: &Index, (path, bytes): &ProjectFile) -> Option<Vec<ParsedFunction>> {
        let text = &*tocopo_python::decode(bytes).ok()?;
        let lines = LineIndex::new(text);
        let module = Module::split(text);
        let facts = index.facts(path, Breadth::Wide)?;
        let parse = |(number, definition): (usize, &Definition)| {
            let function = Function::parse(&text[definition.span]).map_err(|error| error.kind)?;
            let sketch = FunctionSketch::of(&function);
            let record = CorpusFunction {
                project: project.into(),
                path: path.clone(),
                line: lines.line(definition.span.start),
                nodes: function.tree().nodes().len(),
                tasks: Task::ALL
                    .iter()
                    .filter(|task| task.suits(&function))
                    .map(|task| task.name().into())
                    .collect(),
                source: function.source().into(),
                context: facts
                    .wide_context(&facts.functions[number], definition)
                    .near(&function),
            };
            Ok((!self.evaluation.has_near(&sketch)).then_some((record, sketch)))
        };
        Some(module.definitions.iter().enumerate().map(parse).collect())
    }
}

/// `None` for a near-duplicate of evaluation code.
type ParsedFunction = Result<Option<(CorpusFunction, FunctionSketch)>, ParseErrorKind>;
