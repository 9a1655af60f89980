//! Which commit wrote a line.

use anyhow::{Context, Result};

use super::Repository;
use crate::output;

pub struct Blame {
    pub commit: String,
    /// The line's file and number in that commit.
    pub path: String,
    pub line: u32,
}

impl Repository {
    /// The last commit at or before `revision` that changed more than the line's white space or its place.
    pub fn blame(&self, revision: &str, path: &str, line: u32) -> Result<Blame> {
        let mut git = self.git()?;
        git.args([
            "-c",
            "core.quotePath=false",
            "blame",
            "--porcelain",
            "--no-textconv",
            "-w",
            "-M",
            "-C",
        ]);
        // An empty name drops any list of commits to ignore, whose file a bare repository would lack.
        git.args([
            "--ignore-revs-file=",
            "-L",
            &format!("{line},{line}"),
            revision,
            "--",
            path,
        ]);
        let listing = output(&mut git)?;
        let listing = String::from_utf8_lossy(&listing);
        let parse = || {
            let mut first = listing.lines().next()?.split(' ');
            let commit = first.next()?.into();
            let line = first.next()?.parse().ok()?;
            let path = listing
                .lines()
                .find_map(|line| line.strip_prefix("filename "))?
                .into();
            Some(Blame { commit, path, line })
        };
        parse().context("git blame named no commit")
    }
}
