//! What one commit does to Python files.

use anyhow::{Context, Result};

use super::Repository;
use crate::output;

#[derive(Default)]
pub struct CommitDiff {
    /// Without those that it deletes.
    pub files: Vec<FileDiff>,
    pub added_lines: usize,
}

pub struct FileDiff {
    pub path: String,
    /// Its path in the commit's parent. A new file has none.
    pub old_path: Option<String>,
}

impl Repository {
    /// The ids of the commits in the history of `HEAD` that are not merges, newest first.
    pub fn commit_ids(&self) -> Result<Vec<String>> {
        let listing = output(self.git()?.args(["rev-list", "--no-merges", "HEAD", "--"]))?;
        Ok(String::from_utf8(listing)?.lines().map(String::from).collect())
    }

    /// The commits whose parents a shallow clone lacks. Git shows each as adding all of its files.
    pub fn shallow_commits(&self) -> Result<Vec<String>> {
        let roots = output(self.git()?.args(["rev-list", "--max-parents=0", "HEAD", "--"]))?;
        let mut shallow = Vec::new();
        for id in String::from_utf8(roots)?.lines() {
            let commit = output(self.git()?.args(["cat-file", "commit", id]))?;
            if commit
                .split(|&byte| byte == b'\n')
                .nth(1)
                .is_some_and(|line| line.starts_with(b"parent "))
            {
                shallow.push(id.into());
            }
        }
        Ok(shallow)
    }

    /// Against its first parent, with renames followed.
    pub fn commit_diff(&self, commit: &str) -> Result<CommitDiff> {
        let mut git = self.git()?;
        git.args([
            "show",
            "--format=",
            "--first-parent",
            "-z",
            "--raw",
            "--numstat",
            "--find-renames",
        ]);
        git.args([
            "--no-ext-diff",
            "--no-textconv",
            "--diff-filter=AMR",
            "--end-of-options",
            commit,
            "--",
            "*.py",
        ]);
        let listing = self.read_objects(&mut git)?;
        let listing = String::from_utf8_lossy(&listing);
        let mut fields = listing.split_terminator('\0');
        let mut diff = CommitDiff::default();
        while let Some(field) = fields.next() {
            let mut path = || fields.next().map(String::from).context("git show named no file");
            if field.starts_with(':') {
                let status = field.rsplit(' ').next().unwrap_or_default();
                let first = path()?;
                diff.files.push(match status.chars().next() {
                    Some('A') => FileDiff {
                        path: first,
                        old_path: None,
                    },
                    Some('R') => FileDiff {
                        path: path()?,
                        old_path: Some(first),
                    },
                    _ => FileDiff {
                        path: first.clone(),
                        old_path: Some(first),
                    },
                });
            } else if let Some((added, _)) = field.split_once('\t') {
                // A binary file has `-`.
                diff.added_lines += added.parse().unwrap_or(0);
            }
        }
        Ok(diff)
    }
}
