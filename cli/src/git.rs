//! The few things that we ask of git.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

pub struct Repository {
    pub root: PathBuf,
}

/// A file that differs from the base commit, with its path there. A new file has none.
pub type Changes = HashMap<PathBuf, Option<PathBuf>>;

impl Repository {
    pub fn around(folder: &Path) -> Result<Self> {
        let root = Self { root: folder.into() }.git(&["rev-parse", "--show-toplevel"])?;
        Ok(Self { root: path_from(root.strip_suffix(b"\n").unwrap_or(&root)).canonicalize()? })
    }

    fn git<S: AsRef<std::ffi::OsStr>>(&self, arguments: &[S]) -> Result<Vec<u8>> {
        let output = Command::new("git")
            .arg("-C")
            .arg(&self.root)
            .args(arguments)
            .output()
            .context("cannot run git")?;
        ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(output.stdout)
    }

    pub fn merge_base(&self, revision: &str, head: &str) -> Result<String> {
        let error = match self.git(&["merge-base", "--end-of-options", revision, head]) {
            Ok(commit) => return Ok(String::from_utf8(commit)?.trim().into()),
            Err(error) => error,
        };
        if self.git(&["rev-parse", "--is-shallow-repository"])? == b"true\n" {
            bail!(
                "this clone is shallow, and lacks the merge base of {revision} and {head}. Fetch it with\n  \
                 git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'\n\
                 or clone in full: `fetch-depth: 0` in GitHub Actions, `GIT_DEPTH: 0` in GitLab."
            );
        }
        Err(error.context(format!("there is no merge base of {revision} and {head}")))
    }

    /// What differs between `base` and the working tree, untracked files included. Keys are absolute.
    pub fn changes(&self, base: &str) -> Result<Changes> {
        // With -z git writes paths as they are, without quoting.
        let diff = self.git(&[
            "diff",
            "--name-status",
            "-z",
            "--find-renames",
            "--no-ext-diff",
            "--diff-filter=d",
            base,
            "--",
        ])?;
        let (mut changes, mut fields) = (Changes::new(), diff.split(|&byte| byte == 0));
        while let (Some(status), Some(old)) = (fields.next(), fields.next()) {
            let new =
                if matches!(status.first(), Some(b'R' | b'C')) { fields.next().unwrap_or(old) } else { old };
            changes.insert(self.root.join(path_from(new)), (status != b"A").then(|| path_from(old)));
        }
        let untracked = self.git(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        changes.extend(
            untracked
                .split(|&byte| byte == 0)
                .filter(|path| !path.is_empty())
                .map(|path| (self.root.join(path_from(path)), None)),
        );
        Ok(changes)
    }

    /// `path` is relative to the root.
    pub fn file_at(&self, commit: &str, path: &Path) -> Result<Vec<u8>> {
        let mut object = std::ffi::OsString::from(format!("{commit}:"));
        object.push(path);
        self.git(&["cat-file".into(), "blob".into(), "--end-of-options".into(), object])
    }
}

/// The nearest folder at or above `path` that is a repository's root.
pub fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

fn path_from(bytes: &[u8]) -> PathBuf {
    cfg_select! {
        unix => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into(),
        _ => String::from_utf8_lossy(bytes).as_ref().into(),
    }
}
