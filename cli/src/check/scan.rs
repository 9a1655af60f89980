//! Reads and reviews one project's files, on all cores.

use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;
use rayon::prelude::*;
use tocopo_api::{Error, ErrorCode};

use super::cache::ReviewCache;
use super::diff::Base;
use super::walk::FileToCheck;
use crate::analyser::{self, Analyser, FileResult, OldVersion};
use crate::project::Project;
use crate::report::CheckedFile;
use crate::source::DecodedFile;

/// Files are read, reviewed and let go this many at a time, so that memory stays flat.
const CHUNK: usize = 16;

pub struct Scan<'a> {
    pub project: &'a Project,
    pub analyser: &'a dyn Analyser,
    pub cache: Option<&'a ReviewCache>,
    pub base: Option<&'a Base>,
    /// Whether a file that is compared with `base` is also reviewed as a whole.
    pub keeps_old_findings: bool,
    /// Stands in for the one target's content.
    pub standard_input: Option<&'a [u8]>,
    pub progress: &'a ProgressBar,
}

impl Scan<'_> {
    /// Each file's path is its name within the project.
    pub fn run(&self, targets: &[FileToCheck]) -> Result<Vec<CheckedFile>> {
        let chunks = targets
            .par_chunks(CHUNK)
            .with_max_len(1)
            .map(|chunk| self.chunk(chunk));
        Ok(chunks
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    fn chunk(&self, targets: &[FileToCheck]) -> Result<Vec<CheckedFile>> {
        let mut checked = Vec::new();
        let mut files = Vec::new();
        let mut waiting = Vec::new();
        for FileToCheck { path, .. } in targets {
            let name = self.project.name_of(path);
            let bytes = match self.read(path) {
                Ok(bytes) => bytes,
                Err(error) => {
                    checked.push(CheckedFile::new(path, name, FileResult::failed(error), None));
                    continue;
                }
            };
            let base = self.base.filter(|base| {
                !self.keeps_old_findings
                    || self.standard_input.is_some()
                    || base.covers(path) && base.has_changed(path)
            });
            let old = base.map(|base| base.old_content(path)).transpose()?;
            let old = old
                .as_ref()
                .map_or(OldVersion::Unknown, |content| OldVersion::of(content.as_deref()));
            let key = ReviewCache::key(&bytes, old, self.keeps_old_findings);
            let cached = self.cache.and_then(|cache| cache.get(&name, &key));
            if let Some(result) = cached.clone().filter(|result| result.diagnostics.is_empty()) {
                checked.push(CheckedFile::new(path, name, result, None));
                continue;
            }
            match (DecodedFile::new(bytes), cached) {
                (Err(error), _) => {
                    checked.push(CheckedFile::new(path, name, FileResult::failed(error), None));
                }
                (Ok(file), Some(result)) => checked.push(CheckedFile::new(path, name, result, Some(file))),
                (Ok(file), None) => {
                    let is_reviewed_twice = self.keeps_old_findings && matches!(old, OldVersion::Content(_));
                    if is_reviewed_twice {
                        files.push(analyser::source_file(
                            name.clone(),
                            &file.text,
                            OldVersion::Unknown,
                        ));
                    }
                    files.push(analyser::source_file(name.clone(), &file.text, old));
                    waiting.push((path, name, key, file, is_reviewed_twice));
                }
            }
        }
        let mut results = self.analyser.review(&self.project.settings, files)?.into_iter();
        for (path, name, key, file, is_reviewed_twice) in waiting {
            let mut next = || results.next().expect("each file has a result");
            let mut result = next();
            if is_reviewed_twice {
                result.add_change(next());
            }
            self.cache.inspect(|cache| cache.insert(&name, key, &result));
            checked.push(CheckedFile::new(path, name, result, Some(file)));
        }
        self.progress.inc(targets.len() as u64);
        Ok(checked)
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>, Error> {
        self.standard_input
            .map_or_else(|| std::fs::read(path), |bytes| Ok(bytes.into()))
            .map_err(|error| ErrorCode::UnreadableFile.error(error))
    }
}
