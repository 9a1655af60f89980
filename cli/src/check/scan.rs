//! Reads and reviews one project's files, on all cores.

use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;
use rayon::prelude::*;
use tocopo_api::{Error, ErrorCode};

use super::cache::ReviewCache;
use super::diff::Base;
use super::walk::FileToCheck;
use crate::analyser::{self, Analyser, FileResult};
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
            let old = self
                .base
                .map(|base| base.old_content(path))
                .transpose()?
                .flatten();
            let key = ReviewCache::key(&bytes, old.as_deref());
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
                    files.push(analyser::source_file(name.clone(), &file.text, old.as_deref()));
                    waiting.push((path, name, key, file));
                }
            }
        }
        let results = self.analyser.review(&self.project.settings, files)?;
        for ((path, name, key, file), result) in waiting.into_iter().zip(results) {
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
