//! What differs between a commit and the working tree.

use std::collections::HashMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Repository, path_from};
use crate::output;

/// The absolute path of each file that differs from the base commit, with its path there. A new file has none.
pub type Changes = HashMap<PathBuf, Option<PathBuf>>;

impl Repository {
    /// What differs between `base` and the working tree, untracked files included.
    pub fn changes(&self, base: &str) -> Result<Changes> {
        // `git diff` rewrites the index that it reads, so it gets a copy.
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let index = std::path::absolute(scratch.path().join("index"))?;
        self.copy_index(&index)?;
        let mut diff = self.git()?;
        diff.env("GIT_INDEX_FILE", index);
        // With -z git writes paths as they are, without quoting.
        diff.args(["diff", "--name-status", "-z", "--find-renames", "--diff-filter=d"]);
        // Git would enter each submodule, whose settings we have not looked at.
        diff.args([
            "--no-ext-diff",
            "--no-textconv",
            "--ignore-submodules=all",
            base,
            "--",
        ]);
        let listing = self.read_objects(&mut diff)?;

        let mut changes = Changes::new();
        let mut fields = listing.split(|&byte| byte == 0);
        while let (Some(status), Some(old)) = (fields.next(), fields.next()) {
            let is_moved = matches!(status.first(), Some(b'R' | b'C'));
            let new = if is_moved {
                fields.next().unwrap_or(old)
            } else {
                old
            };
            changes.insert(
                self.root.join(path_from(new)),
                (status != b"A").then(|| path_from(old)),
            );
        }
        let untracked = output(
            self.git()?
                .args(["ls-files", "-z", "--others", "--exclude-standard"]),
        )?;
        let untracked = untracked.split(|&byte| byte == 0).filter(|path| !path.is_empty());
        changes.extend(untracked.map(|path| (self.root.join(path_from(path)), None)));
        Ok(changes)
    }

    fn copy_index(&self, copy: &Path) -> Result<()> {
        let path = output(self.git()?.args(["rev-parse", "--git-path", "index"]))?;
        let path = self
            .root
            .join(path_from(path.strip_suffix(b"\n").unwrap_or(&path)));
        let copy_with_time = || {
            let mut original = File::open(&path)?;
            let mut copy = File::create(copy)?;
            std::io::copy(&mut original, &mut copy)?;
            // Git reads again each file that is no older than the index, in case it changed within that tick.
            copy.set_modified(original.metadata()?.modified()?)
        };
        match copy_with_time() {
            // A clone without a checkout has no index.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.with_context(|| format!("cannot read {}", path.display())),
        }
    }
}
