//! Finds fixes in git history, or finds them again from their pointers.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_graph::subwords;
use tocopo_programs::git::{Commit, Repository};
use tocopo_python::{Definition, Function, LineIndex, Module};

use crate::{FORMAT, FixPointer, MinedFix, recognise};

/// A commit's message must have one of these, as the start of a word.
const FIX_WORDS: &str = r"\b(fix|bug|typo|wrong|correct|incorrect|mistake|error|oops|swap|crash|broke|regression|fail|proper|right|instead)";

/// A commit's subject must have none of these words, which mark changes that fix nothing.
const CHORE_WORDS: [&str; 14] = [
    "refactor",
    "refactoring",
    "rename",
    "renamed",
    "cleanup",
    "style",
    "pep",
    "cosmetic",
    "revert",
    "simplify",
    "readability",
    "formatting",
    "wip",
    "deprecate",
];

// In a larger commit, a changed token is more often a consequence of the other changes than a fix.
const MAX_FILES: usize = 4;
const MAX_GROWTH_BYTES: usize = 150;
const MAX_CHANGED_FUNCTIONS: usize = 4;

/// A repository is named after its folder, or as given in `NAME=FOLDER`.
fn open_repository(argument: &str) -> Result<(String, Repository)> {
    let (name, folder) = argument
        .split_once('=')
        .map_or((None, argument), |(name, folder)| (Some(name), folder));
    let folder = Path::new(folder)
        .canonicalize()
        .with_context(|| format!("cannot open {folder}"))?;
    let own = folder
        .iter()
        .rev()
        .map(|part| part.to_string_lossy())
        .find(|part| part != ".git")
        .unwrap_or_default();
    let name = name.unwrap_or(own.trim_end_matches(".git")).to_owned();
    ensure!(
        !crate::is_reserved(name.rsplit('/').next().unwrap_or(&name)),
        "{name} is reserved for evaluation"
    );
    let repository = Repository::open(&folder).with_context(|| format!("cannot mine {name}"))?;
    Ok((name, repository))
}

/// The fixes in the history of each repository's `HEAD`, oldest first and each only once.
pub fn mine(repositories: &[String]) -> Result<Vec<MinedFix>> {
    let mine_one = |argument: &String| {
        let (name, repository) = open_repository(argument)?;
        let selection = [
            "--reverse",
            "--extended-regexp",
            "--regexp-ignore-case",
            "--grep",
            FIX_WORDS,
            "HEAD",
            "--",
        ];
        let mut commits = repository
            .commits(&selection)
            .with_context(|| format!("cannot mine {name}"))?;
        let is_chore =
            |commit: &Commit| subwords(subject(commit)).any(|word| CHORE_WORDS.contains(&word.as_str()));
        commits.retain(|commit| commit.files.len() <= MAX_FILES && !is_chore(commit));
        let fixes = fixes_in(&name, &repository, &commits)?;
        eprintln!(
            "{name}: {} fixes in {} likely commits",
            fixes.len(),
            commits.len()
        );
        Ok(fixes)
    };
    let mut fixes = repositories
        .par_iter()
        .with_max_len(1)
        .map(mine_one)
        .collect::<Result<Vec<_>>>()?
        .concat();
    // If one change undoes another, at most one of them is a fix. We cannot tell which, so both are dropped.
    let undone: HashSet<(String, String)> = fixes
        .iter()
        .map(|fix| (fix.after.clone(), fix.before.clone()))
        .collect();
    let mut seen = HashSet::new();
    fixes.retain(|fix| {
        !undone.contains(&(fix.before.clone(), fix.after.clone())) && seen.insert(fix.before.clone())
    });
    Ok(fixes)
}

/// The fixes that `pointers` name. Every one must be found.
pub fn rebuild(repositories: &[String], pointers: &[FixPointer]) -> Result<Vec<MinedFix>> {
    let by_name: BTreeMap<String, Repository> = repositories
        .iter()
        .map(|argument| open_repository(argument))
        .collect::<Result<_>>()?;
    let rebuild_one = |pointer: &FixPointer| {
        let FixPointer {
            repository,
            commit,
            path,
            line,
            ..
        } = pointer;
        let history = by_name
            .get(repository)
            .with_context(|| format!("no folder was given for {repository}"))?;
        let commits = history.commits(&["-1", "--end-of-options", commit, "--"])?;
        let found = fixes_in(repository, history, &commits)?
            .into_iter()
            .find(|fix| fix.pointer == *pointer);
        found.with_context(|| format!("{repository} has no fix at {commit}, {path}, line {line}"))
    };
    pointers.par_iter().map(rebuild_one).collect()
}

fn subject(commit: &Commit) -> &str {
    commit.message.lines().next().unwrap_or_default()
}

fn fixes_in(repository: &str, history: &Repository, commits: &[Commit]) -> Result<Vec<MinedFix>> {
    let mut blobs = history.blobs()?;
    let mut fixes = Vec::new();
    for commit in commits {
        for file in commit
            .files
            .iter()
            .filter(|file| !crate::is_vendored_or_reserved(&file.path))
        {
            let sizes = blobs.size(&file.old_blob)?.zip(blobs.size(&file.new_blob)?);
            if sizes.is_none_or(|(old, new)| old.abs_diff(new) > MAX_GROWTH_BYTES) {
                continue;
            }
            let old = blobs.read(&file.old_blob)?;
            let new = blobs.read(&file.new_blob)?;
            let (Ok(old), Ok(new)) = (tocopo_python::decode(&old), tocopo_python::decode(&new)) else {
                continue;
            };
            let module = Module::split(&old);
            for (definition, before, after) in changed_functions(&module.definitions, &old, &new) {
                let Some(change) = recognise(&before, &after) else {
                    continue;
                };
                let line = LineIndex::new(&old).line(definition.span.start + change.edit(&before).span.start);
                fixes.push(MinedFix {
                    pointer: FixPointer {
                        format: FORMAT,
                        repository: repository.into(),
                        commit: commit.id.clone(),
                        path: file.path.clone(),
                        line,
                    },
                    rule: change.rule.name().into(),
                    subject: subject(commit).into(),
                    before: before.source().into(),
                    after: after.source().into(),
                    context: module.context(&definition),
                });
            }
        }
    }
    Ok(fixes)
}

/// Each function that a small change to a file modifies: its old definition, and its two versions.
fn changed_functions(before: &[Definition], old: &str, new: &str) -> Vec<(Definition, Function, Function)> {
    let after = Module::split(new).definitions;
    let only_in = |ours: &[Definition], text: &str, theirs: &[Definition], other: &str| {
        let unchanged: HashSet<&str> = theirs.iter().map(|definition| &other[definition.span]).collect();
        ours.iter()
            .filter(|definition| !unchanged.contains(&text[definition.span]))
            .cloned()
            .collect::<Vec<_>>()
    };
    let removed = only_in(before, old, &after, new);
    let added = only_in(&after, new, before, old);
    if removed.len().max(added.len()) > MAX_CHANGED_FUNCTIONS {
        return Vec::new();
    }
    let pair = |before: &Definition| {
        let after = added.iter().find(|after| after.name == before.name)?;
        Some((
            before.clone(),
            Function::parse(&old[before.span]).ok()?,
            Function::parse(&new[after.span]).ok()?,
        ))
    };
    removed.iter().filter_map(pair).collect()
}
