//! The files of one commit.

use std::process::Stdio;

use anyhow::Result;

use super::Repository;
use crate::output;

pub struct TreeFile {
    pub path: String,
    pub blob: String,
}

impl Repository {
    /// The id of the tree that has no file. Every repository knows it.
    pub fn empty_tree(&self) -> Result<String> {
        let id = output(
            self.git()?
                .args(["hash-object", "-t", "tree", "--stdin"])
                .stdin(Stdio::null()),
        )?;
        Ok(String::from_utf8(id)?.trim().into())
    }

    /// The regular files that `commit` has, anywhere in the repository, whose path `is_wanted`.
    pub fn tree(&self, commit: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<TreeFile>> {
        let mut git = self.git()?;
        git.args(["ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit]);
        let listing = self.read_objects(&mut git)?;
        let file = |entry: &str| {
            let (details, path) = entry.split_once('\t').filter(|(_, path)| is_wanted(path))?;
            let blob = details.strip_prefix("100")?.rsplit(' ').next()?;
            Some(TreeFile {
                path: path.into(),
                blob: blob.into(),
            })
        };
        Ok(String::from_utf8_lossy(&listing)
            .split_terminator('\0')
            .filter_map(file)
            .collect())
    }
}
