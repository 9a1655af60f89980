//! The packages that are installed for a project. They are read as text, and no Python is started to find them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ignore::WalkBuilder;
use parking_lot::Mutex;
use tocopo_index::{Facts, Summariser};

use super::summarise;
use crate::cache_file::{CacheFile, Digest, digest};
use crate::project::{Roots, relative};
use crate::source::read_within_limit;

/// A folder of installed packages.
pub struct SitePackages {
    folder: PathBuf,
    roots: Roots,
    /// Changes when a package is installed, upgraded or removed.
    pub digest: Digest,
}

impl SitePackages {
    /// That of the project's own environment, or else of the active one. The project's comes first, since
    /// pre-commit activates the hook's.
    pub fn find(root: &Path, roots: &Roots) -> Option<Self> {
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from);
        let environments = [".venv", "venv"]
            .map(|name| root.join(name))
            .into_iter()
            .chain(active);
        let folder = environments
            .filter(|environment| environment.is_absolute())
            .find_map(|environment| {
                let pythons = entries(&environment.join("lib"))
                    .into_iter()
                    .chain([environment.join("Lib")]);
                pythons
                    .map(|python| python.join("site-packages"))
                    .find(|folder| folder.is_dir() && roots.hold(folder))
            })?;
        let stamp = |entry: PathBuf| (entry.metadata().and_then(|entry| entry.modified()).ok(), entry);
        Some(Self {
            digest: digest(Vec::from_iter(entries(&folder).into_iter().map(stamp))),
            folder,
            roots: roots.clone(),
        })
    }
}

/// Sorted, and empty if the folder cannot be read.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path()),
    );
    paths.sort();
    paths
}

/// The summaries of installed files, from earlier runs or made as they are needed. It saves them when it is dropped.
pub struct InstalledSummaries {
    folder: PathBuf,
    roots: Roots,
    cache: Option<CacheFile>,
    /// By path, still encoded.
    stored: BTreeMap<String, Vec<u8>>,
    new: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl InstalledSummaries {
    pub fn open(packages: &SitePackages, cache_folder: Option<&Path>) -> Result<Arc<Self>> {
        let open = |folder| CacheFile::new(folder, "installed", (Facts::FORMAT, packages.digest));
        let cache = cache_folder.map(open).transpose()?;
        let stored = cache
            .as_ref()
            .and_then(|cache| postcard::from_bytes(&cache.read()).ok());
        Ok(Arc::new(Self {
            folder: packages.folder.clone(),
            roots: packages.roots.clone(),
            stored: stored.unwrap_or_default(),
            new: Mutex::default(),
            cache,
        }))
    }

    /// The files of the package or module with this top-level name.
    pub fn package(self: &Arc<Self>, name: &str) -> Vec<(String, Summariser)> {
        let mut walk = WalkBuilder::new(self.folder.join(name));
        walk.add(self.folder.join(format!("{name}.py")))
            .add(self.folder.join(format!("{name}.pyi")));
        let paths = walk
            .standard_filters(false)
            .build()
            .flatten()
            .map(ignore::DirEntry::into_path);
        let modules = paths.filter(|path| {
            path.extension()
                .is_some_and(|found| found == "py" || found == "pyi")
        });
        modules
            .filter(|path| self.roots.hold(path))
            .map(|path| relative(&path, &self.folder))
            .map(|path| (path.clone(), self.summariser(path)))
            .collect()
    }

    fn summariser(self: &Arc<Self>, path: String) -> Summariser {
        let this = self.clone();
        Box::new(move || {
            let stored = this
                .stored
                .get(&path)
                .and_then(|encoded| postcard::from_bytes(encoded).ok());
            stored.unwrap_or_else(|| {
                let file = Some(this.folder.join(&path)).filter(|file| file.is_file());
                let bytes = file
                    .and_then(|file| read_within_limit(&file).ok())
                    .unwrap_or_default();
                let summary = summarise(&path, &bytes, None);
                this.new
                    .lock()
                    .extend(postcard::to_allocvec(&summary).map(|encoded| (path, encoded)));
                summary
            })
        })
    }
}

impl Drop for InstalledSummaries {
    fn drop(&mut self) {
        let new = self.new.get_mut();
        if let Some(cache) = self.cache.as_ref().filter(|_| !new.is_empty()) {
            self.stored.append(new);
            // The reviews are kept beside it, and their cache says so if it cannot be written.
            let _ = cache.write(|| Ok(postcard::to_allocvec(&self.stored)?));
        }
    }
}
