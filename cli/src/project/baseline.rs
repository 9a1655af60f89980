//! A baseline: the findings that a project has accepted for now, by fingerprint.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tocopo_programs::git::{self, Repository};
use tocopo_storage::FileEdit;

use super::{Project, Projects, relative};
use crate::report::CheckedFile;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct StoredBaseline {
    format: u32,
    findings: BTreeSet<BaselineEntry>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct BaselineEntry {
    /// From the baseline's folder, unless the baseline has been moved since.
    path: String,
    function: String,
    rule: String,
    fingerprint: String,
}

/// One project's view of its baseline, which other projects may share.
pub struct Baseline<'a> {
    project: &'a Project,
    projects: &'a Projects,
    path: PathBuf,
    folder: PathBuf,
    /// The folder that holds every project which could share it.
    top: PathBuf,
    entries: BTreeSet<BaselineEntry>,
}

impl<'a> Baseline<'a> {
    /// One that the user named must exist, unless it `is_about_to_be_written`.
    pub fn open(project: &'a Project, projects: &'a Projects, is_about_to_be_written: bool) -> Result<Self> {
        let path = project.baseline_path();
        projects.roots.check(&path)?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        Ok(Self {
            entries: read(&path, project.named_baseline.is_some() && !is_about_to_be_written)?,
            top: git::root_of(&folder).unwrap_or(&folder).into(),
            project,
            projects,
            path,
            folder,
        })
    }

    /// Fingerprints count paths from a project's root, so projects that share a baseline add their own place.
    fn own_fingerprint(&self, fingerprint: &str) -> String {
        match self.project.root.strip_prefix(&self.top) {
            Ok(place) if !self.folder.starts_with(&self.project.root) => {
                blake3::hash(format!("{fingerprint} {}", relative(place, Path::new(""))).as_bytes()).to_hex()
                    [..32]
                    .into()
            }
            _ => fingerprint.into(),
        }
    }

    fn location(&self, entry: &BaselineEntry) -> PathBuf {
        self.projects.absolute(&self.folder.join(&entry.path))
    }

    /// Takes its findings out of `files`, and gives how many there were.
    pub fn apply(&self, files: &mut [CheckedFile]) -> usize {
        let mut by_fingerprint = HashMap::<&str, Vec<&BaselineEntry>>::new();
        for entry in &self.entries {
            by_fingerprint.entry(&entry.fingerprint).or_default().push(entry);
        }
        let mut known = 0;
        for CheckedFile { location, result, .. } in files {
            // An entry with the same fingerprint may be for a file of the same name in another project.
            let is_for_this_file = |entry: &&BaselineEntry| {
                let named = self.location(entry);
                named == *location || !named.exists() || !location.starts_with(&self.top)
            };
            let accepted = result.diagnostics.extract_if(.., |diagnostic| {
                let own = self.own_fingerprint(&diagnostic.fingerprint);
                let plain = std::mem::replace(&mut diagnostic.fingerprint, own);
                plain != diagnostic.fingerprint && by_fingerprint.contains_key(&*diagnostic.fingerprint)
                    || by_fingerprint
                        .get(&*plain)
                        .is_some_and(|entries| entries.iter().any(is_for_this_file))
            });
            known += accepted.count();
        }
        known
    }

    /// Accepts the diagnostics of `files`, for which the rules and advice of these `names` were tried.
    ///
    /// An entry is dropped only if this run would have found it again, or if its file is gone.
    pub fn update(&mut self, files: &[CheckedFile], names: &[String]) -> Result<()> {
        std::fs::create_dir_all(&self.folder)
            .with_context(|| format!("cannot create {}", self.folder.display()))?;
        let edit = FileEdit::begin(&self.path)?;
        // Another run may have written it since.
        let mut entries = read(&self.path, false)?;
        let results =
            HashMap::<&Path, _>::from_iter(files.iter().map(|file| (&*file.location, &file.result)));
        let known_files = LazyCell::new(|| self.known_files());
        entries.retain(|entry| {
            let is_judged = |location: &PathBuf| {
                results
                    .get(&**location)
                    .is_some_and(|result| result.has_analysed(&entry.function) && names.contains(&entry.rule))
            };
            let location = self.location(entry);
            if results.contains_key(&*location) || location.try_exists().unwrap_or(true) {
                return !is_judged(&location);
            }
            // Its file is gone, unless that is not checked out or the baseline has moved.
            let end = Path::new(entry.path.trim_start_matches("../"));
            let namesakes = end
                .file_name()
                .and_then(|name| known_files.get(name))
                .into_iter()
                .flatten();
            !namesakes.filter(|file| file.ends_with(end)).all(is_judged)
        });
        for CheckedFile { location, result, .. } in files {
            let shared = self
                .folder
                .ancestors()
                .enumerate()
                .find(|(_, above)| location.starts_with(above));
            let path = shared
                .map(|(ups, above)| "../".repeat(ups) + &relative(location, above))
                .unwrap_or_default();
            entries.extend(result.diagnostics.iter().map(|diagnostic| BaselineEntry {
                path: path.clone(),
                function: diagnostic.function.clone(),
                rule: diagnostic.rule.clone(),
                fingerprint: self.own_fingerprint(&diagnostic.fingerprint),
            }));
        }
        let stored = StoredBaseline {
            format: FORMAT,
            findings: entries,
        };
        edit.commit((serde_json::to_string_pretty(&stored)? + "\n").as_bytes())?;
        self.entries = stored.findings;
        Ok(())
    }

    /// The files that an entry could be about, by their names.
    fn known_files(&self) -> HashMap<std::ffi::OsString, Vec<PathBuf>> {
        let top = git::root_of(&self.project.root).unwrap_or(&self.project.root);
        let absent = Repository::around(top).and_then(|repository| repository.not_checked_out());
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for file in self
            .projects
            .walked(top)
            .files
            .iter()
            .cloned()
            .chain(absent.unwrap_or_default())
        {
            by_name
                .entry(file.file_name().unwrap_or_default().to_owned())
                .or_default()
                .push(file);
        }
        by_name
    }
}

fn read(path: &Path, must_exist: bool) -> Result<BTreeSet<BaselineEntry>> {
    if !must_exist && !path.exists() {
        return Ok(BTreeSet::new());
    }
    let json = std::fs::read(path).with_context(|| {
        format!(
            "cannot read the baseline {}; `tocopo check --update-baseline` writes it",
            path.display()
        )
    })?;
    Ok(tocopo_storage::parse_versioned::<StoredBaseline>(path, &json, FORMAT)?.findings)
}
