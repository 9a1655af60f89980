//! What the stored formats share: a version that is checked first, and errors that name the file.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} has format {found}, and this release reads formats up to {known}; upgrade tocopo", path.display())]
    Newer { path: PathBuf, found: u32, known: u32 },
}

impl StoreError {
    pub(crate) fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}

/// Parses a JSON document whose `format` is at most `known`.
pub fn parse_versioned<T: DeserializeOwned>(path: &Path, json: &[u8], known: u32) -> Result<T, StoreError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let damaged = |error| StoreError::damaged(path, error);
    match serde_json::from_slice::<Versioned>(json).map_err(damaged)?.format {
        found if found > known => Err(StoreError::Newer { path: path.into(), found, known }),
        _ => serde_json::from_slice(json).map_err(damaged),
    }
}

/// Replaces `path`, so that a process killed at any moment leaves the old file or the new one.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
    let partial = path.with_added_extension("partial");
    let write = || {
        let mut file = std::fs::File::create(&partial)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        std::fs::rename(&partial, path)
    };
    write().map_err(StoreError::io(path))
}
