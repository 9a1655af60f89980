//! A project's summaries, by path and by module.

use std::sync::Arc;

use crate::Summary;
use crate::modules::Modules;

/// Each call gets a copy of its callee's path, so a file with an absurd one is left out.
const MAX_PATH_BYTES: usize = 1024;

pub struct Index {
    /// Sorted by path.
    pub(crate) files: Vec<(String, Arc<Summary>)>,
    pub(crate) modules: Arc<Modules>,
}

impl Index {
    /// Paths count from the project's root, with forward slashes. Of two with one path, the first holds.
    pub fn new(mut files: Vec<(String, Arc<Summary>)>) -> Self {
        files.retain(|(path, _)| path.len() <= MAX_PATH_BYTES);
        files.sort_by(|a, b| a.0.cmp(&b.0));
        files.dedup_by(|a, b| a.0 == b.0);
        Self {
            modules: Modules::new(files.iter().map(|(path, _)| path.as_str())).into(),
            files,
        }
    }

    /// The project before a change, from the old summary of each changed file. A new file's is empty.
    pub fn before(&self, changed: impl IntoIterator<Item = (String, Arc<Summary>)>) -> Self {
        let mut files = self.files.clone();
        for (path, summary) in changed {
            if let Some(file) = self.file(&path) {
                files[file].1 = summary;
            }
        }
        Self {
            files,
            modules: self.modules.clone(),
        }
    }

    pub fn summary(&self, path: &str) -> Option<&Summary> {
        Some(&self.files[self.file(path)?].1)
    }

    pub(crate) fn file(&self, path: &str) -> Option<usize> {
        self.files
            .binary_search_by(|(known, _)| known.as_str().cmp(path))
            .ok()
    }
}
