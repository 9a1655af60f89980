//! Reads and reviews one project's files, on all cores.

use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;
use rayon::prelude::*;
use tocopo_api::{Error, ErrorCode, FileReview};

use super::cache::Cache;
use super::diff::Base;
use super::walk::Target;
use crate::analysis::{self, Analyser};
use crate::project::Project;
use crate::report::Checked;
use crate::source::Source;

/// Files are read, reviewed and let go this many at a time, so that memory stays flat.
const CHUNK: usize = 16;

pub struct Scan<'a> {
    pub project: &'a Project,
    pub analyser: &'a Analyser,
    pub cache: Option<&'a Cache>,
    pub base: Option<&'a Base>,
    /// Stands in for the one target's content.
    pub standard_input: Option<&'a [u8]>,
    pub progress: &'a ProgressBar,
}

impl Scan<'_> {
    /// Each review has the file's name within the project as its path.
    pub fn run(&self, targets: &[Target]) -> Result<Vec<Checked>> {
        let chunks = targets.par_chunks(CHUNK).with_max_len(1).map(|chunk| self.chunk(chunk));
        Ok(chunks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn chunk(&self, targets: &[Target]) -> Result<Vec<Checked>> {
        let (mut checked, mut files, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for Target { path, .. } in targets {
            let name = self.project.name_of(path);
            let bytes = match self.read(path) {
                Ok(bytes) => bytes,
                Err(error) => {
                    checked.push(Checked::failed(path, name, error));
                    continue;
                }
            };
            let old = self.base.map(|base| base.old_content(path)).transpose()?.flatten();
            let key = Cache::key(&bytes, old.as_deref());
            let cached = self.cache.and_then(|cache| cache.get(&name, &key));
            if let Some(review) = cached.clone().filter(|review| review.fingerprints().next().is_none()) {
                checked.push(Checked::new(path, review, None));
                continue;
            }
            match (Source::decode(bytes), cached) {
                (Err(error), _) => checked.push(Checked::failed(path, name, error)),
                (Ok(source), Some(review)) => checked.push(Checked::new(path, review, Some(source))),
                (Ok(source), None) => {
                    files.push(analysis::file(name, &source.text, old.as_deref()));
                    waiting.push((path, key, source));
                }
            }
        }
        let reviews: Vec<FileReview> = self.analyser.review(&self.project.request, files)?;
        for ((path, key, source), review) in waiting.into_iter().zip(reviews) {
            self.cache.inspect(|cache| cache.insert(key, &review));
            checked.push(Checked::new(path, review, Some(source)));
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
