//! The folders that a run may read in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

/// By default there are none, and then it may read anywhere.
#[derive(Clone, Default)]
pub struct Roots(Arc<[PathBuf]>);

impl Roots {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let real = |folder: &PathBuf| {
            let real = dunce::canonicalize(folder).ok().filter(|real| real.is_dir());
            real.with_context(|| format!("{} is not a folder", folder.display()))
        };
        folders.iter().map(real).collect::<Result<_>>().map(Self)
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    /// Whether an absolute path is inside, once its links are followed as far as it exists.
    pub fn hold(&self, path: &Path) -> bool {
        let real = || path.ancestors().find_map(|part| dunce::canonicalize(part).ok());
        self.0.is_empty() || real().is_some_and(|real| self.0.iter().any(|root| real.starts_with(root)))
    }

    pub fn check(&self, path: &Path) -> Result<()> {
        let roots = || Vec::from_iter(self.0.iter().map(|root| root.display().to_string())).join(", ");
        ensure!(
            self.hold(path),
            "{} leads outside the folders that may be read: {}",
            path.display(),
            roots()
        );
        Ok(())
    }
}
