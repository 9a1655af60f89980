//! Indexes a repository as it was at past commits, since evidence must never come from a later version.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use tocopo_index::Summary;
use tocopo_programs::git::{Blobs, Repository, TreeFile};
use tocopo_python::Deadline;

/// A larger file is data or generated, and a review refuses it too.
const MAX_FILE_BYTES: usize = 4 << 20;

/// Files are read and summarised this many at a time.
const CHUNK: usize = 256;

/// It keeps the last version of each file, so it is quickest when the commits come in their order.
pub struct Snapshots<'a> {
    repository: &'a Repository,
    blobs: Blobs,
    /// By path, each with its blob.
    latest: HashMap<String, (String, Arc<Summary>)>,
}

impl<'a> Snapshots<'a> {
    pub fn new(repository: &'a Repository) -> Result<Self> {
        Ok(Self {
            repository,
            blobs: repository.blobs()?,
            latest: HashMap::new(),
        })
    }

    /// The summaries of the files at `commit` whose path `is_wanted`. One that cannot be read is empty.
    pub fn at(
        &mut self,
        commit: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, Arc<Summary>)>> {
        let files = self.repository.tree(commit, is_wanted)?;
        for chunk in files.chunks(CHUNK) {
            let mut new = Vec::new();
            for file in chunk {
                if self
                    .latest
                    .get(&file.path)
                    .is_none_or(|(blob, _)| *blob != file.blob)
                {
                    new.push((file, self.read(&file.blob)?));
                }
            }
            let summarise = |(TreeFile { path, blob }, bytes): (&TreeFile, Vec<u8>)| {
                let text = tocopo_python::decode(&bytes).unwrap_or_default();
                let earlier = self.latest.get(path).map(|(_, summary)| &**summary);
                (
                    path.clone(),
                    (
                        blob.clone(),
                        Arc::new(Summary::of(path, &text, earlier, Deadline::NEVER)),
                    ),
                )
            };
            let summaries = Vec::from_par_iter(new.into_par_iter().map(summarise));
            self.latest.extend(summaries);
        }
        Ok(files
            .into_iter()
            .map(|file| (file.path.clone(), self.latest[&file.path].1.clone()))
            .collect())
    }

    fn read(&mut self, blob: &str) -> Result<Vec<u8>> {
        match self.blobs.size(blob)? {
            Some(size) if size <= MAX_FILE_BYTES => self.blobs.read(blob),
            _ => Ok(Vec::new()),
        }
    }
}
