//! A project's summaries, by path and by module.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use crate::modules::Modules;
use crate::resolve::KnownBases;
use crate::{Summary, standard};

/// The folder that installed packages' files are in, as the index names them. No import can spell it.
pub const INSTALLED: &str = "<installed>";
/// Each call gets a copy of its callee's path, so a file with an absurd one is left out.
pub(crate) const MAX_PATH_BYTES: usize = 1024;

/// Gives a file's summary when it is first needed. Of an installed package's files, most never are.
pub type Summariser = Box<dyn FnOnce() -> Summary + Send>;

#[derive(Clone)]
pub(crate) enum IndexedFile {
    Own(Arc<Summary>),
    Installed(Arc<LazyLock<Summary, Summariser>>),
}

impl std::ops::Deref for IndexedFile {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        match self {
            Self::Own(summary) => summary,
            Self::Installed(summary) => summary,
        }
    }
}

pub struct Index {
    /// Sorted by path.
    pub(crate) files: Vec<(String, IndexedFile)>,
    pub(crate) modules: Arc<Modules>,
    pub(crate) known_bases: KnownBases,
}

impl Index {
    /// Paths count from the project's root, with forward slashes. Of two with one path, the first holds.
    pub fn new(files: Vec<(String, Arc<Summary>)>) -> Self {
        Self::with_installed(files, |_| Vec::new())
    }

    /// The same, with the packages that the files import. `package` gives the files of the one with a top-level
    /// name, by their paths from the folder that it is installed in.
    pub fn with_installed(
        files: Vec<(String, Arc<Summary>)>,
        package: impl Fn(&str) -> Vec<(String, Summariser)>,
    ) -> Self {
        let imported = BTreeSet::from_iter(files.iter().flat_map(|(_, summary)| summary.imported_names()));
        let installed = imported
            .into_iter()
            .filter(|name| !standard::has(name))
            .flat_map(package);
        let mut all = Vec::from_iter(installed.map(|(path, summariser)| {
            (
                format!("{INSTALLED}/{path}"),
                IndexedFile::Installed(LazyLock::new(summariser).into()),
            )
        }));
        all.extend(
            files
                .into_iter()
                .map(|(path, summary)| (path, IndexedFile::Own(summary))),
        );
        all.retain(|(path, _)| path.len() <= MAX_PATH_BYTES);
        all.sort_by(|a, b| a.0.cmp(&b.0));
        all.dedup_by(|a, b| a.0 == b.0);
        Self {
            modules: Modules::new(all.iter().map(|(path, _)| path.as_str())).into(),
            files: all,
            known_bases: KnownBases::default(),
        }
    }

    /// The project before a change, from the old summary of each changed file. A new file's is empty.
    pub fn before(&self, changed: impl IntoIterator<Item = (String, Arc<Summary>)>) -> Self {
        let mut before = Self {
            files: self.files.clone(),
            modules: self.modules.clone(),
            known_bases: KnownBases::default(),
        };
        changed
            .into_iter()
            .for_each(|(path, summary)| before.replace(&path, summary));
        before
    }

    /// Gives a file that it has another summary.
    pub fn replace(&mut self, path: &str, summary: Arc<Summary>) {
        if let Some(file) = self.file(path) {
            self.files[file].1 = IndexedFile::Own(summary);
            self.known_bases = KnownBases::default();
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
