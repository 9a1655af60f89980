//! What `tocopo init` needs to know of how a repository is set up.

use std::path::PathBuf;

use anyhow::Result;

use super::{Repository, path_from};
use crate::output;

impl Repository {
    /// The address of each remote, with that of `origin` first.
    pub fn remote_addresses(&self) -> Result<Vec<String>> {
        let listing = output(self.git()?.args(["config", "--list", "-z"]))?;
        let listing = String::from_utf8_lossy(&listing);
        let settings = listing.split('\0').filter_map(|setting| setting.split_once('\n'));
        let mut remotes =
            Vec::from_iter(settings.filter(|(key, _)| key.starts_with("remote.") && key.ends_with(".url")));
        remotes.sort_by_key(|&(key, _)| key != "remote.origin.url");
        Ok(remotes.into_iter().map(|(_, address)| address.into()).collect())
    }

    /// The branch that `origin` has as its default, as far as this clone knows.
    pub fn default_branch(&self) -> Option<String> {
        let target = output(
            self.git()
                .ok()?
                .args(["symbolic-ref", "refs/remotes/origin/HEAD"]),
        )
        .ok()?;
        Some(
            str::from_utf8(&target)
                .ok()?
                .trim()
                .strip_prefix("refs/remotes/origin/")?
                .into(),
        )
    }

    /// `None` if a setting names another folder, which other repositories or a hook manager may own.
    pub fn hooks_folder(&self) -> Result<Option<PathBuf>> {
        // One of the values is our own safeguard.
        let named = output(self.git()?.args(["config", "--get-all", "-z", "core.hooksPath"]))?;
        if named.iter().filter(|&&byte| byte == 0).count() > 1 {
            return Ok(None);
        }
        let folder = output(self.git()?.args(["rev-parse", "--git-common-dir"]))?;
        Ok(Some(
            self.root.join(path_from(folder.trim_ascii_end())).join("hooks"),
        ))
    }
}
