//! The files that a project's index covers, whichever of them are being checked.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use tocopo_index::Index;

use super::installed::{InstalledSummaries, SitePackages};
use super::summaries::SummaryCache;
use super::{OldFile, ProjectIndex};
use crate::cache_file::{Digest, digest};
use crate::project::{Project, Projects};
use crate::scope::{find_paths, is_python};
use crate::source::max_bytes;

enum Content {
    /// It is read again if it must be summarised, so that memory holds no more than summaries.
    OnDisk,
    Given(Vec<u8>),
    /// A review would refuse it, so it is not even read.
    TooLarge,
}

struct TreeFile {
    path: PathBuf,
    digest: Digest,
    content: Content,
}

pub struct ProjectTree {
    root: PathBuf,
    /// By name.
    files: BTreeMap<String, TreeFile>,
    installed: Option<SitePackages>,
}

impl ProjectTree {
    /// The files of a project and the `named` ones. A file that cannot be read is left out, as is a pipe.
    ///
    /// Where nothing marks a project's root, it could be any folder. Then only what the named files could
    /// import is read: the packages that they are in, or the files beside them.
    pub fn read<'a>(project: &Project, named: impl Iterator<Item = &'a Path>, projects: &Projects) -> Self {
        let mut paths = BTreeSet::from_iter(named.map(Path::to_owned));
        let roots = match project.has_known_root {
            true => vec![project.root.clone()],
            false => surroundings(&paths),
        };
        paths.extend(find_paths(&roots, projects));
        let read = |path: PathBuf| {
            let size = path.metadata().ok().filter(Metadata::is_file)?.len();
            let name = project.name_of(&path);
            let (digest, content) = match size <= max_bytes(&name) as u64 {
                true => (digest(&std::fs::read(&path).ok()?[..]), Content::OnDisk),
                false => (digest(size), Content::TooLarge),
            };
            Some((
                name,
                TreeFile {
                    path,
                    digest,
                    content,
                },
            ))
        };
        Self {
            root: project.root.clone(),
            installed: SitePackages::find(&project.root, &projects.roots),
            files: paths.into_par_iter().filter_map(read).collect(),
        }
    }

    /// Lets `bytes` stand in for a file, as standard input or a pull request's version does.
    pub fn replace(&mut self, name: String, path: PathBuf, bytes: Vec<u8>) {
        self.files.insert(
            name,
            TreeFile {
                path,
                digest: digest(&bytes[..]),
                content: Content::Given(bytes),
            },
        );
    }

    /// Each file's name, and its path, which need not be text.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.files
            .iter()
            .map(|(name, file)| (name.as_str(), file.path.as_path()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// Whether the file had this content when the tree was read.
    pub fn matches(&self, name: &str, bytes: &[u8]) -> bool {
        self.files
            .get(name)
            .is_some_and(|file| file.digest == digest(bytes))
    }

    pub fn digest(&self) -> Digest {
        let files = Vec::from_iter(self.files.iter().map(|(name, file)| (name, file.digest)));
        digest((files, self.installed.as_ref().map(|packages| packages.digest)))
    }

    /// Summaries are kept in `cache`, if there is one.
    pub fn index(&self, changed: &[OldFile], cache: Option<&Path>) -> Result<ProjectIndex> {
        let installed = self
            .installed
            .as_ref()
            .map(|packages| InstalledSummaries::open(packages, cache))
            .transpose()?;
        let cache = SummaryCache::open(cache, &self.root)?;
        let read = |file: &TreeFile| match &file.content {
            Content::Given(bytes) => bytes.clone(),
            _ => std::fs::read(&file.path).unwrap_or_default(),
        };
        let files = self
            .files
            .iter()
            .filter(|(_, file)| !matches!(file.content, Content::TooLarge));
        let files =
            Vec::from_iter(files.map(|(name, file)| (name.as_str(), file.digest, move || read(file))));
        let package = |name: &str| {
            installed
                .iter()
                .flat_map(|installed| installed.package(name))
                .collect()
        };
        Ok(ProjectIndex::new(
            Index::with_installed(cache.summaries(&files), package),
            changed,
        ))
    }
}

/// For each file, the outermost package that holds it, or else the Python files in its folder.
fn surroundings(files: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut found = BTreeSet::new();
    for folder in BTreeSet::from_iter(files.iter().filter_map(|file| file.parent())) {
        match folder
            .ancestors()
            .take_while(|folder| folder.join("__init__.py").is_file())
            .last()
        {
            Some(package) => drop(found.insert(package.to_owned())),
            None => {
                let beside = std::fs::read_dir(folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.path());
                found.extend(beside.filter(|path| is_python(path) && path.is_file()));
            }
        }
    }
    found.into_iter().collect()
}
