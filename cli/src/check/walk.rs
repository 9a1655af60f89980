//! Finds the files to check, as ruff does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;

use crate::project::{Project, Projects};

const EXTENSIONS: [&str; 4] = ["py", "pyi", "pyw", "ipynb"];

/// Folders of tools and of installed packages. They are entered only when named.
const TOOL_FOLDERS: [&str; 24] = [
    ".bzr",
    ".direnv",
    ".eggs",
    ".git",
    ".git-rewrite",
    ".hg",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".nox",
    ".pants.d",
    ".pyenv",
    ".pytest_cache",
    ".pytype",
    ".ruff_cache",
    ".svn",
    ".tox",
    ".venv",
    "__pypackages__",
    "_build",
    "buck-out",
    "dist",
    "node_modules",
    "site-packages",
    "venv",
];

pub fn is_python(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

pub fn is_tool_folder(folder: &std::ffi::OsStr) -> bool {
    TOOL_FOLDERS.iter().any(|name| folder == *name)
}

pub struct FileToCheck {
    /// Absolute.
    pub path: PathBuf,
    pub project: Arc<Project>,
}

#[derive(Default)]
pub struct FoundFiles {
    /// In order. A path that could not be read is here too, so that reading it gives the error.
    pub targets: Vec<FileToCheck>,
    /// How many of the named paths the settings exclude.
    pub excluded: usize,
}

pub fn find(named: &[PathBuf], projects: &Projects) -> Result<FoundFiles> {
    let mut found = FoundFiles::default();
    let mut paths = Vec::new();
    for path in named.iter().map(|path| projects.absolute(path)) {
        // Exclusions hold for named paths too, since pre-commit names every file.
        if projects.of(&path)?.excludes(&path, path.is_dir()) {
            found.excluded += 1;
        } else if path.is_dir() {
            paths.extend(projects.walked(&path, walk));
        } else {
            paths.push(path);
        }
    }
    paths.sort_unstable();
    paths.dedup();
    found.targets = paths
        .into_iter()
        .map(|path| {
            Ok(FileToCheck {
                project: projects.of(&path)?,
                path,
            })
        })
        .collect::<Result<_>>()?;
    Ok(found)
}

/// The files that checking these absolute paths would read, whatever is wrong with their settings.
pub fn find_paths(roots: &[PathBuf], projects: &Projects) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for root in roots {
        if root.is_dir() {
            paths.extend(projects.walked(root, walk));
        } else if !projects
            .of(root)
            .is_ok_and(|project| project.excludes(root, false))
        {
            paths.push(root.clone());
        }
    }
    paths
}

/// Links to folders are not followed, so there are no loops.
fn walk(folder: &Path, projects: &Projects) -> Vec<PathBuf> {
    let paths = Mutex::new(Vec::new());
    // Faulty settings exclude nothing here. They are reported for the files that they govern.
    let is_excluded = |entry: &DirEntry, is_folder| {
        projects
            .of(entry.path())
            .is_ok_and(|project| project.excludes(entry.path(), is_folder))
    };
    let visit = |entry: Result<DirEntry, ignore::Error>| {
        match entry {
            Ok(entry) if entry.depth() == 0 => {}
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {
                if is_tool_folder(entry.file_name()) || is_excluded(&entry, true) {
                    return WalkState::Skip;
                }
            }
            Ok(entry) => {
                // Not a pipe or a device, which could block for ever.
                let is_file = || {
                    entry.file_type().is_some_and(|kind| kind.is_file())
                        || entry.path().metadata().map_or(true, |target| target.is_file())
                };
                if is_python(entry.path()) && is_file() && !is_excluded(&entry, false) {
                    paths.lock().push(entry.into_path());
                }
            }
            Err(error) => paths.lock().extend(unreadable(&error)),
        }
        WalkState::Continue
    };
    // Within a repository, a `.gitignore` above its root must not hold.
    let in_repository = tocopo_programs::git::root_of(folder).is_some();
    WalkBuilder::new(folder)
        .hidden(false)
        .require_git(in_repository)
        .build_parallel()
        .run(|| Box::new(visit));
    paths.into_inner()
}

/// The path that an error kept us from reading. A faulty line in an ignore file has none.
fn unreadable(error: &ignore::Error) -> Option<PathBuf> {
    match error {
        ignore::Error::WithDepth { err, .. } => unreadable(err),
        ignore::Error::WithPath { path, err } if err.is_io() => Some(path.clone()),
        _ => None,
    }
}
