//! The plumbing that all stored files share: bytes into text, JSON lines, format numbers and atomic writes.

mod replace;
pub mod text;
mod version;

use std::path::{Path, PathBuf};

pub use self::replace::replace_file;
pub use self::version::{check_format, parse_versioned};

/// Every variant names the file.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: std::io::Error },
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{}: {cause}", path.display())]
    Newer {
        path: PathBuf,
        cause: version::NewerFormat,
    },
}

impl StoreError {
    pub fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged {
            path: path.into(),
            reason: reason.to_string(),
        }
    }

    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io {
            path: path.into(),
            cause,
        }
    }
}
