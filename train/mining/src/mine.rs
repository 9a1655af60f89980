//! Finds fixes in git history, or finds them again from their pointers.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use tocopo_graph::subwords;
use tocopo_index::{Breadth, Facts};
use tocopo_programs::git::{Blobs, Commit, ModifiedFile, Repository};
use tocopo_python::{Deadline, Definition, Function, LineIndex, Module};

use crate::recognise::one_line;
use crate::{Exclusions, FORMAT, FixPointer, LeftOut, MinedFix, other_kinds, recognise};

/// A commit's message must have one of these, as the start of a word.
const FIX_WORDS: &str = "fix|bug|typo|wrong|correct|incorrect|mistake|error|oops|swap|crash|broke|regression|fail|proper|right|instead";
/// For the other kinds, its subject must have one of these too.
const PLAIN_FIX_WORDS: [&str; 8] = [
    "fix",
    "bug",
    "typo",
    "wrong",
    "correct",
    "incorrect",
    "mistake",
    "oops",
];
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

/// Which fixes are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kinds {
    /// Those of any rule's kind.
    OfRules,
    /// Every change to one line of a function, to see how many of them a rule can make.
    OneLine,
}

/// A repository, under the name that its fixes carry.
pub struct History {
    pub name: String,
    pub repository: Repository,
    pub exclusions: Exclusions,
}

impl History {
    /// `argument` is a folder, which also gives the name, or `NAME=FOLDER`.
    pub fn open(argument: &str, exclusions: Exclusions) -> Result<Self> {
        let named = argument.split_once('=').filter(|_| !Path::new(argument).exists());
        let folder = named.map_or(argument, |(_, folder)| folder);
        let repository =
            Repository::open(Path::new(folder)).with_context(|| format!("cannot read {folder}"))?;
        let own = repository
            .root
            .iter()
            .rev()
            .find(|&part| part != ".git")
            .unwrap_or_default()
            .to_string_lossy();
        let name = named
            .map_or(own.trim_end_matches(".git"), |(name, _)| name)
            .to_owned();
        exclusions.check_project(name.rsplit('/').next().unwrap_or(&name))?;
        Ok(Self {
            name,
            repository,
            exclusions,
        })
    }

    fn mine(&self, kinds: Kinds, left_out: &mut LeftOut) -> Result<Vec<MinedFix>> {
        let pattern = format!(r"\b({FIX_WORDS})");
        let selection = [
            "--reverse",
            "--extended-regexp",
            "--regexp-ignore-case",
            "--grep",
            &pattern,
            "HEAD",
            "--",
        ];
        let mut blobs = self.repository.blobs()?;
        let mut fixes = Vec::new();
        for commit in self
            .repository
            .commits(&selection)?
            .iter()
            .filter(|commit| !commit.files.is_empty())
        {
            if commit.files.len() > MAX_FILES {
                left_out.add(
                    &format!("fixing commits that modify over {MAX_FILES} Python files"),
                    commit.short_id(),
                );
            } else if subwords(subject(commit)).any(|word| CHORE_WORDS.contains(&word.as_str())) {
                left_out.add(
                    "fixing commits whose subject speaks of a chore",
                    commit.short_id(),
                );
            } else {
                fixes.extend(self.fixes_in(commit, kinds, &mut blobs, left_out)?);
            }
        }
        Ok(fixes)
    }

    fn fixes_in(
        &self,
        commit: &Commit,
        kinds: Kinds,
        blobs: &mut Blobs,
        left_out: &mut LeftOut,
    ) -> Result<Vec<MinedFix>> {
        let mut fixes = Vec::new();
        for file in &commit.files {
            match self.fixes_in_file(commit, file, kinds, blobs)? {
                Ok(found) => fixes.extend(found),
                Err(what) => left_out.add(what, &file.path),
            }
        }
        Ok(fixes)
    }

    /// The inner error says why the file's change was not looked at.
    fn fixes_in_file(
        &self,
        commit: &Commit,
        file: &ModifiedFile,
        kinds: Kinds,
        blobs: &mut Blobs,
    ) -> Result<Result<Vec<MinedFix>, &'static str>> {
        if let Some(reason) = self.exclusions.reason_to_skip(&file.path) {
            return Ok(Err(reason));
        }
        let Some((old_size, new_size)) = blobs.size(&file.old_blob)?.zip(blobs.size(&file.new_blob)?) else {
            return Ok(Err("files that this copy of the repository lacks"));
        };
        if old_size.abs_diff(new_size) > MAX_GROWTH_BYTES {
            return Ok(Err(TOO_CHANGED));
        }
        let old = blobs.read(&file.old_blob)?;
        let new = blobs.read(&file.new_blob)?;
        let (Ok(old), Ok(new)) = (tocopo_python::decode(&old), tocopo_python::decode(&new)) else {
            return Ok(Err("files that cannot be decoded"));
        };
        let module = Module::split(&old);
        let Some(changed) = changed_functions(&module.definitions, &old, &new) else {
            return Ok(Err(TOO_CHANGED));
        };
        // Changes of the other kinds are far more often part of something larger.
        let takes_others = changed.len() == 1
            && subwords(subject(commit))
                .any(|word| PLAIN_FIX_WORDS.iter().any(|start| word.starts_with(start)));
        let is_sibling = |was: &str, is: &str| has_word(&new, was) && has_word(&old, is);
        let fix = |(definition, before, after): (Definition, Function, Function)| {
            let context = || context_in(&file.path, &old, &module, &definition).near(&before);
            let (rule, offset) = match recognise(&before, &after) {
                _ if kinds == Kinds::OneLine => one_line(&before, &after, context)?,
                Some(repair) => (repair.rule.name(), repair.edit(&before).span.start),
                None if takes_others => other_kinds::recognise(&before, &after, is_sibling)?,
                None => return None,
            };
            Some(MinedFix {
                pointer: FixPointer {
                    format: FORMAT,
                    repository: self.name.clone(),
                    commit: commit.id.clone(),
                    path: file.path.clone(),
                    line: LineIndex::new(&old).line(definition.span.start + offset),
                },
                rule: rule.into(),
                subject: subject(commit).into(),
                before: before.source().into(),
                after: after.source().into(),
                context: context(),
            })
        };
        Ok(Ok(changed.into_iter().filter_map(fix).collect()))
    }
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|found| found == word)
}

/// What the function's own file says of it. Indexing the whole project for each fix would take far longer.
fn context_in(path: &str, text: &str, module: &Module, definition: &Definition) -> tocopo_python::Context {
    let number = module
        .definitions
        .partition_point(|other| other.span < definition.span);
    let facts = Facts::of_text(path, text, Breadth::Wide, Deadline::NEVER);
    facts.wide_context(&facts.functions[number], definition)
}

const TOO_CHANGED: &str = "files that a fixing commit changes too much";

/// The fixes in the history of each repository's `HEAD`, oldest first and each only once.
pub fn mine(histories: &[History], kinds: Kinds, left_out: &mut LeftOut) -> Result<Vec<MinedFix>> {
    let mine_one = |history: &History| {
        let mut left_out = LeftOut::default();
        let fixes = history
            .mine(kinds, &mut left_out)
            .with_context(|| format!("cannot mine {}", history.name))?;
        eprintln!("{}: {} fixes", history.name, fixes.len());
        Ok((fixes, left_out))
    };
    let mut fixes = Vec::new();
    for (found, omitted) in histories
        .par_iter()
        .with_max_len(1)
        .map(mine_one)
        .collect::<Result<Vec<_>>>()?
    {
        fixes.extend(found);
        left_out.merge(omitted);
    }
    // If one change undoes another, at most one of them is a fix. We cannot tell which, so both are dropped.
    let undone: HashSet<(String, String)> = fixes
        .iter()
        .map(|fix| (fix.after.clone(), fix.before.clone()))
        .collect();
    let mut seen = HashSet::new();
    fixes.retain(|fix| {
        let reason = if undone.contains(&(fix.before.clone(), fix.after.clone())) {
            "fixes that undo another, or are undone"
        } else if !seen.insert(fix.before.clone()) {
            "fixes that repeat an earlier one"
        } else {
            return true;
        };
        left_out.add(reason, &fix.pointer);
        false
    });
    Ok(fixes)
}

/// The fixes that `pointers` name. Every one must be found.
pub fn rebuild(histories: &[History], pointers: &[FixPointer]) -> Result<Vec<MinedFix>> {
    let rebuild_one = |pointer: &FixPointer| {
        let history = histories
            .iter()
            .find(|history| history.name == pointer.repository);
        let history = history.with_context(|| format!("no folder was given for {}", pointer.repository))?;
        let mut blobs = history.repository.blobs()?;
        for commit in history
            .repository
            .commits(&["-1", "--end-of-options", &pointer.commit, "--"])?
        {
            let fixes = history.fixes_in(&commit, Kinds::OfRules, &mut blobs, &mut LeftOut::default())?;
            if let Some(fix) = fixes.into_iter().find(|fix| fix.pointer == *pointer) {
                return Ok(fix);
            }
        }
        anyhow::bail!("{} has no fix at {pointer}", pointer.repository)
    };
    pointers.par_iter().map(rebuild_one).collect()
}

fn subject(commit: &Commit) -> &str {
    commit.message.lines().next().unwrap_or_default()
}

/// Each function that a small change to a file modifies: its old definition, and its two versions.
/// `None` if the change is not small.
fn changed_functions(
    before: &[Definition],
    old: &str,
    new: &str,
) -> Option<Vec<(Definition, Function, Function)>> {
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
        return None;
    }
    let pair = |before: &Definition| {
        let after = added.iter().find(|after| after.name == before.name)?;
        Some((
            before.clone(),
            Function::parse(&old[before.span]).ok()?,
            Function::parse(&new[after.span]).ok()?,
        ))
    };
    Some(removed.iter().filter_map(pair).collect())
}
