//! A copy of the project's tree, put back as it was before each run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

const BYTECODE: &str = "__pycache__";
const CACHES: [&str; 4] = [BYTECODE, ".mypy_cache", ".pytest_cache", ".ruff_cache"];
/// These, and virtual environments, are large and only read.
const SHARED: [&str; 6] = [".git", ".hg", ".nox", ".pixi", ".tox", "node_modules"];

#[derive(PartialEq)]
enum Entry {
    Folder,
    File {
        size: u64,
        modified: SystemTime,
        mode: u32,
    },
    Link(PathBuf),
}

impl Entry {
    /// `None` for a pipe, a socket or a device.
    fn of(path: &Path, metadata: &Metadata) -> io::Result<Option<Self>> {
        let size = metadata.len();
        let mode = metadata.permissions().mode() & 0o777;
        Ok(match metadata.file_type() {
            kind if kind.is_dir() => Some(Self::Folder),
            kind if kind.is_file() => Some(Self::File {
                size,
                modified: metadata.modified()?,
                mode,
            }),
            kind if kind.is_symlink() => Some(Self::Link(path.read_link()?)),
            _ => None,
        })
    }
}

pub struct TreeCopy {
    original: PathBuf,
    pub folder: PathBuf,
    /// The original's folders that are not copied.
    pub shared: Vec<PathBuf>,
    entries: BTreeMap<PathBuf, Entry>,
    edits: u64,
}

impl TreeCopy {
    /// A shared folder becomes an empty one to mount it on, or else a link to it.
    pub fn new(original: &Path, folder: PathBuf, can_mount: bool) -> Result<Self> {
        let mut entries = BTreeMap::new();
        let mut shared = Vec::new();
        let mut pending = vec![original.to_owned()];
        while let Some(path) = pending.pop() {
            let mut visit = || -> io::Result<()> {
                let Some(mut entry) = Entry::of(&path, &path.symlink_metadata()?)? else {
                    return Ok(());
                };
                let is_named =
                    |names: &[&str]| path != original && names.iter().any(|name| path.ends_with(name));
                if entry == Entry::Folder {
                    // The copy's own scratch folder may be inside the tree.
                    if is_named(&CACHES) || folder.parent() == Some(&path) {
                        return Ok(());
                    } else if is_named(&SHARED) || path != original && is_environment(&path) {
                        entry = if can_mount {
                            Entry::Folder
                        } else {
                            Entry::Link(path.clone())
                        };
                        shared.push(path.clone());
                    } else {
                        pending.extend(path.read_dir()?.flatten().map(|child| child.path()));
                    }
                }
                entries.insert(path.strip_prefix(original).unwrap_or(&path).to_owned(), entry);
                Ok(())
            };
            unless_out_of_reach(visit()).with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(Self {
            original: original.into(),
            folder,
            shared,
            entries,
            edits: 0,
        })
    }

    /// Undoes what the last run did, and any edit.
    pub fn restore(&self) -> Result<()> {
        let mut intact = BTreeSet::new();
        self.prune(Path::new(""), &mut intact)
            .context("cannot clean the copy of the tree")?;
        for (path, entry) in self.entries.iter().filter(|(path, _)| !intact.contains(*path)) {
            let from = self.original.join(path);
            let to = self.folder.join(path);
            let made = match entry {
                Entry::Folder => fs::create_dir(to),
                Entry::Link(target) => symlink(target, to),
                Entry::File { modified, .. } => unless_out_of_reach(
                    fs::copy(&from, &to).and_then(|_| File::open(to)?.set_modified(*modified)),
                ),
            };
            made.with_context(|| format!("cannot copy {}", from.display()))?;
        }
        Ok(())
    }

    /// Removes all that differs from the original. Follows no link, since the tests may have made it.
    fn prune(&self, path: &Path, intact: &mut BTreeSet<PathBuf>) -> io::Result<()> {
        let place = self.folder.join(path);
        let Ok(metadata) = place.symlink_metadata() else {
            return Ok(());
        };
        let found = Entry::of(&place, &metadata)?;
        if found.is_none() || found.as_ref() != self.entries.get(path) {
            return if metadata.is_dir() && path.ends_with(BYTECODE) {
                Ok(())
            } else {
                remove(&place)
            };
        }
        intact.insert(path.into());
        if metadata.is_dir() {
            fs::set_permissions(&place, Permissions::from_mode(0o755))?;
            for child in place.read_dir()? {
                self.prune(&path.join(child?.file_name()), intact)?;
            }
        }
        Ok(())
    }

    /// Call it after [`Self::restore`].
    pub fn edit(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let Some(&Entry::File { modified, mode, .. }) = self.entries.get(path) else {
            anyhow::bail!("{} is not a file of the project", path.display());
        };
        // Python trusts bytecode whose source has the same size and second, so no two edits share one.
        self.edits += 1;
        let place = self.folder.join(path);
        remove(&place)?;
        let mut file = File::create_new(place)?;
        file.write_all(bytes)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        Ok(file.set_modified(modified + Duration::from_secs(self.edits))?)
    }
}

impl Drop for TreeCopy {
    fn drop(&mut self) {
        let _ = remove(&self.folder);
    }
}

fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
}

/// What we may not read, or is gone, the tests could not have read either.
fn unless_out_of_reach(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => Ok(()),
        other => other,
    }
}

/// Even a folder that its owner may not write to.
pub fn remove(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.symlink_metadata() else {
        return Ok(());
    };
    if !metadata.is_dir() {
        return fs::remove_file(path);
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))?;
    path.read_dir()?.try_for_each(|child| remove(&child?.path()))?;
    fs::remove_dir(path)
}
