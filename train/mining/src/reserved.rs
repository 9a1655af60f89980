//! Which projects and files may be read.

use anyhow::{Result, ensure};

/// Projects kept for outside evaluation, by the names of their distributions and of their packages.
const RESERVED: [&str; 14] = [
    "scrapy",
    "beets",
    "celery",
    "kombu",
    "tornado",
    "werkzeug",
    "fonttools",
    "meson",
    "mesonbuild",
    "networkx",
    "scikit-image",
    "skimage",
    "electrum",
    "kivy",
];

/// Folders that hold copies of other projects, which may be reserved or in another split.
const VENDORED: [&str; 8] = [
    "vendor",
    "vendored",
    "extern",
    "external",
    "externals",
    "third_party",
    "thirdparty",
    "bundled",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusions {
    /// For users' own projects, whatever those and their folders are called.
    InstalledPackages,
    /// For the data behind the shipped model, which must hold no reserved project and no copy of one.
    ReservedAndVendored,
}

impl Exclusions {
    pub fn new(skip_reserved: bool) -> Self {
        if skip_reserved {
            Self::ReservedAndVendored
        } else {
            Self::InstalledPackages
        }
    }

    pub fn check_project(self, name: &str) -> Result<()> {
        let is_reserved = RESERVED.contains(&name.to_lowercase().as_str());
        ensure!(
            self == Self::InstalledPackages || !is_reserved,
            "{name} is reserved for evaluation"
        );
        Ok(())
    }

    /// Why the file at `path` is not read, in words for [`crate::LeftOut`].
    pub fn reason_to_skip(self, path: &str) -> Option<&'static str> {
        let reason = |part: &str| match part
            .trim_end_matches(".py")
            .trim_matches('_')
            .to_lowercase()
            .as_str()
        {
            "site-packages" => Some("files of installed packages"),
            _ if self == Self::InstalledPackages => None,
            name if RESERVED.contains(&name) => Some("files named like a reserved project"),
            name => VENDORED
                .contains(&name)
                .then_some("files in folders of vendored code"),
        };
        path.split('/').find_map(reason)
    }
}
