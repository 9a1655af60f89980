//! Commits, and the contents of the files that they modify.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::Repository;

pub struct Commit {
    pub id: String,
    pub message: String,
    /// The Python files that it modifies.
    pub files: Vec<ModifiedFile>,
}

impl Commit {
    pub fn short_id(&self) -> &str {
        self.id.get(..10).unwrap_or(&self.id)
    }
}

pub struct ModifiedFile {
    pub path: String,
    pub old_blob: String,
    pub new_blob: String,
}

impl Repository {
    /// The commits that `selection`, a list of `git log` arguments, picks. Merges are left out.
    pub fn commits(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        let mut log = self.git()?;
        log.args(["log", "--no-merges", "--no-renames", "--raw", "--no-abbrev", "-z"]);
        let listing = self.read_objects(log.arg("--format=%x00%x00%H%x00%B").args(selection))?;
        let listing = String::from_utf8_lossy(&listing);
        let mut commits = Vec::<Commit>::new();
        let mut fields = listing.split('\0');
        while let Some(field) = fields.next() {
            match field.trim_start().split(' ').collect::<Vec<_>>()[..] {
                [""] => {}
                [id] => commits.push(Commit {
                    id: id.into(),
                    message: fields.next().unwrap_or_default().into(),
                    files: Vec::new(),
                }),
                [_, _, old, new, status] => {
                    let path = fields.next().unwrap_or_default();
                    if let Some(commit) = commits
                        .last_mut()
                        .filter(|_| status == "M" && path.ends_with(".py"))
                    {
                        commit.files.push(ModifiedFile {
                            path: path.into(),
                            old_blob: old.into(),
                            new_blob: new.into(),
                        });
                    }
                }
                _ => bail!("git log wrote {field:?}, which is neither a commit nor a change"),
            }
        }
        Ok(commits)
    }

    pub fn blobs(&self) -> Result<Blobs> {
        let mut git = self.git()?;
        git.args(["cat-file", "--batch-command"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = git.spawn().context("cannot run git")?;
        let output = BufReader::new(process.stdout.take().context("git has no output")?);
        Ok(Blobs { process, output })
    }
}

/// A running `git cat-file`.
pub struct Blobs {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Blobs {
    /// `None` if the repository lacks it, as a partial copy may.
    pub fn size(&mut self, id: &str) -> Result<Option<usize>> {
        self.ask("info", id)
    }

    fn ask(&mut self, command: &str, id: &str) -> Result<Option<usize>> {
        self.process
            .stdin
            .as_mut()
            .context("git has no input")?
            .write_all(format!("{command} {id}\n").as_bytes())?;
        let mut header = String::new();
        ensure!(
            self.output.read_line(&mut header)? > 0,
            "git cat-file stopped; mining needs git 2.36 or later"
        );
        Ok(header.split_whitespace().nth(2).map(str::parse).transpose()?)
    }

    pub fn read(&mut self, id: &str) -> Result<Vec<u8>> {
        let size = self
            .ask("contents", id)?
            .with_context(|| format!("the repository lacks the blob {id}"))?;
        let mut bytes = vec![0; size + 1];
        self.output.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(bytes)
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        // Waiting closes its input first, which ends it.
        let _ = self.process.wait();
    }
}
