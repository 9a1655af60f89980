//! Reads repositories with the `git` program, which runs nothing that they name and writes nothing in them.

mod blame;
mod changes;
mod commit_diff;
mod history;
mod settings;
mod setup;
mod tree;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

pub use self::blame::Blame;
pub use self::changes::Changes;
pub use self::commit_diff::{CommitDiff, FileDiff};
pub use self::history::{Blobs, Commit, ModifiedFile};
use self::settings::Safeguards;
pub use self::tree::TreeFile;
use crate::output;

const HOOK_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
];

pub struct Repository {
    /// The real path of the working tree, or of the repository itself if it is bare.
    pub root: PathBuf,
    is_bare: bool,
    safeguards: Safeguards,
}

impl Repository {
    /// The repository whose working tree holds `folder`.
    pub fn around(folder: &Path) -> Result<Self> {
        let folder = real(folder)?;
        // From below the root, git would take a folder of tracked files for a bare repository.
        let mut repository = Self::at(root_of(&folder).unwrap_or(&folder), false)?;
        let root = output(repository.git()?.args(["rev-parse", "--show-toplevel"]))?;
        repository.root = real(&path_from(root.strip_suffix(b"\n").unwrap_or(&root)))?;
        Ok(repository)
    }

    /// The same, unless `folder` is itself a bare repository.
    pub fn open(folder: &Path) -> Result<Self> {
        if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
            Self::at(&real(folder)?, true)
        } else {
            Self::around(folder)
        }
    }

    fn at(root: &Path, is_bare: bool) -> Result<Self> {
        let mut repository = Self {
            root: root.into(),
            is_bare,
            safeguards: Safeguards::default(),
        };
        repository.safeguards = Safeguards::for_settings_of(repository.git()?)?;
        Ok(repository)
    }

    /// Every git command starts here.
    fn git(&self) -> Result<Command> {
        let mut git = crate::command("git")?;
        git.arg("-C")
            .arg(&self.root)
            .args(self.is_bare.then_some("--git-dir=."));
        // A hook gets these for the folder that it starts in, and they would mislead git anywhere else.
        if self.is_bare || self.root.join(".git").exists() {
            HOOK_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
        }
        // Git distrusts another user's repository, as one mounted into a container is, for the programs that its
        // settings could start. The safeguards turn those off in every repository.
        let mut trusted = OsString::from("safe.directory=");
        trusted.push(&self.root);
        git.arg("-c").arg(trusted);
        self.safeguards.apply(&mut git);
        Ok(git)
    }

    /// Runs a command that reads file contents, which a partial clone may have to fetch.
    fn read_objects(&self, git: &mut Command) -> Result<Vec<u8>> {
        output(git).map_err(|error| self.safeguards.explain(error))
    }

    /// False until the branch that is checked out has its first commit.
    pub fn has_commits(&self) -> Result<bool> {
        let newest =
            output(
                self.git()?
                    .args(["rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--"]),
            )?;
        Ok(!newest.is_empty())
    }

    pub fn merge_base(&self, revision: &str, head: &str) -> Result<String> {
        let error = match output(
            self.git()?
                .args(["merge-base", "--end-of-options", revision, head]),
        ) {
            Ok(commit) => return Ok(String::from_utf8(commit)?.trim().into()),
            Err(error) => error,
        };
        if output(self.git()?.args(["rev-parse", "--is-shallow-repository"]))? == b"true\n" {
            bail!(
                "this clone is shallow, and lacks the merge base of {revision} and {head}. Fetch it with\n  \
                 git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'\n\
                 or clone in full: `fetch-depth: 0` in GitHub Actions, `GIT_DEPTH: 0` in GitLab."
            );
        }
        Err(error.context(format!("there is no merge base of {revision} and {head}")))
    }

    /// `path` is relative to the root.
    pub fn file_at(&self, commit: &str, path: &Path) -> Result<Vec<u8>> {
        let mut object = OsString::from(format!("{commit}:"));
        object.push(Vec::from_iter(path).join(OsStr::new("/")));
        self.blob(&object)
    }

    /// `object` is a hash, or any other name that git has for a file's content.
    pub fn blob(&self, object: &OsStr) -> Result<Vec<u8>> {
        self.read_objects(
            self.git()?
                .args(["cat-file", "blob", "--end-of-options"])
                .arg(object),
        )
    }
}

/// The nearest folder at or above `path` that is a working tree's root.
pub fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

fn real(folder: &Path) -> Result<PathBuf> {
    // Git for Windows does not know the form of path that the standard library gives.
    dunce::canonicalize(folder).with_context(|| format!("cannot open {}", folder.display()))
}

fn path_from(bytes: &[u8]) -> PathBuf {
    cfg_select! {
        unix => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into(),
        _ => String::from_utf8_lossy(bytes).as_ref().into(),
    }
}
