//! Reads commits and file contents out of a repository, with the `git` program.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub struct Commit {
    pub id: String,
    pub message: String,
    /// The Python files that it modifies.
    pub files: Vec<Modified>,
}

pub struct Modified {
    pub path: String,
    pub old_blob: String,
    pub new_blob: String,
}

fn git(repository: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(repository);
    command
}

/// The commits that `selection`, a list of `git log` arguments, picks. Merges are left out.
pub fn commits(repository: &Path, selection: &[&str]) -> Result<Vec<Commit>> {
    let mut log = git(repository);
    log.args([
        "log",
        "--no-merges",
        "--no-renames",
        "--no-show-signature",
        "--raw",
        "--no-abbrev",
        "-z",
        "--format=%x00%x00%H%x00%B",
    ]);
    let output = log.args(selection).output().context("cannot run git")?;
    ensure!(output.status.success(), "git log: {}", String::from_utf8_lossy(&output.stderr).trim());
    let text = String::from_utf8_lossy(&output.stdout);
    let (mut commits, mut fields) = (Vec::<Commit>::new(), text.split('\0'));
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
                if let Some(commit) = commits.last_mut().filter(|_| status == "M" && path.ends_with(".py")) {
                    commit.files.push(Modified {
                        path: path.into(),
                        old_blob: old.into(),
                        new_blob: new.into(),
                    });
                }
            }
            _ => anyhow::bail!("git log wrote {field:?}, which is neither a commit nor a change"),
        }
    }
    Ok(commits)
}

/// A running `git cat-file`.
pub struct Blobs {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Blobs {
    pub fn open(repository: &Path) -> Result<Self> {
        let mut process = git(repository)
            .args(["cat-file", "--batch-command"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        Ok(Self { output: BufReader::new(process.stdout.take().context("git has no output")?), process })
    }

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
        let size =
            self.ask("contents", id)?.with_context(|| format!("the repository lacks the blob {id}"))?;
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
