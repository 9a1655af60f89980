//! Files of a repository at some commit, each with what its project said of it then.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tocopo_index::{Breadth, Facts, Index, Summary};
use tocopo_mining::{History, MinedFix, Snapshots};
use xxhash_rust::xxh3::xxh3_64;

/// How many functions of each repository stand for a scan of it.
const SCANNED_FUNCTIONS: usize = 2000;

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub repository: String,
    pub commit: String,
    pub path: String,
    pub source: String,
    pub facts: Facts,
    /// The file's functions that the next commit fixes. Its others count as right.
    pub bugs: Vec<Bug>,
}

#[derive(Serialize, Deserialize)]
pub struct Bug {
    /// The name of the rule that its kind belongs to.
    pub rule: String,
    pub before: String,
    pub after: String,
}

type Bugs = BTreeMap<String, Vec<Bug>>;

/// The files that each fixing commit finds wrong, and one more of its project.
///
/// That one is drawn by its number of functions, as a bug would choose it. So bugs and false alarms come
/// from code of the same age and the same projects.
pub fn before_fixes(history: &History, fixes: &[MinedFix]) -> Result<Vec<Case>> {
    let mut snapshots = Snapshots::new(&history.repository)?;
    let mut cases = Vec::new();
    for fixes in fixes.chunk_by(|a, b| a.pointer.commit == b.pointer.commit) {
        let commit = &fixes[0].pointer.commit;
        let parent = format!("{commit}^");
        let files = snapshots.at(&parent, |path| is_read(history, path))?;
        let mut bugs = Bugs::new();
        for fix in fixes {
            bugs.entry(fix.pointer.path.clone()).or_default().push(Bug {
                rule: fix.rule().map_or(&*fix.rule, |rule| rule.name()).into(),
                before: fix.before.clone(),
                after: fix.after.clone(),
            });
        }
        let mut functions = files
            .iter()
            .flat_map(|(path, summary)| std::iter::repeat_n(path, summary.functions()));
        let drawn = xxh3_64(commit.as_bytes()) % functions.clone().count().max(1) as u64;
        if let Some(path) = functions.nth(drawn as usize) {
            bugs.entry(path.clone()).or_default();
        }
        cases.extend(read(history, &parent, files, bugs)?);
    }
    Ok(cases)
}

/// Whole files of the newest commit, drawn by their paths' hashes.
pub fn at_head(history: &History) -> Result<Vec<Case>> {
    let mut files = Snapshots::new(&history.repository)?.at("HEAD", |path| is_read(history, path))?;
    files.sort_by_cached_key(|(path, _)| xxh3_64(path.as_bytes()));
    let mut functions = 0;
    let drawn = files
        .iter()
        .filter(|(_, summary)| summary.functions() > 0)
        .take_while(|(_, summary)| {
            functions += summary.functions();
            functions - summary.functions() < SCANNED_FUNCTIONS
        });
    let drawn = drawn.map(|(path, _)| (path.clone(), Vec::new())).collect();
    read(history, "HEAD", files, drawn)
}

fn is_read(history: &History, path: &str) -> bool {
    path.ends_with(".py") && history.exclusions.reason_to_skip(path).is_none()
}

fn read(
    history: &History,
    commit: &str,
    files: Vec<(String, Arc<Summary>)>,
    wanted: Bugs,
) -> Result<Vec<Case>> {
    let index = Index::new(files);
    let case = |(path, bugs): (String, _)| {
        let bytes = history.repository.file_at(commit, Path::new(&path))?;
        Ok(Case {
            repository: history.name.clone(),
            commit: commit.into(),
            source: tocopo_python::decode(&bytes)?.into(),
            facts: index
                .facts(&path, Breadth::Wide)
                .with_context(|| format!("{commit} has no {path}"))?,
            path,
            bugs,
        })
    };
    wanted.into_iter().map(case).collect()
}
