//! Writes the files that a repository lacks, and keeps a list of what was done for the user to read.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::project::{Roots, relative};
use crate::report::printable_lines;

pub struct NewFiles {
    pub root: PathBuf,
    /// A link in the checked tree must not lead a file of ours out of it.
    inside: Roots,
    notes: Vec<String>,
}

impl NewFiles {
    pub fn in_folder(root: &Path) -> Result<Self> {
        Ok(Self {
            root: root.into(),
            inside: Roots::new(&[root.into()])?,
            notes: Vec::new(),
        })
    }

    /// Whether a file may be made at this absolute path.
    pub fn is_free(&self, path: &Path) -> bool {
        path.symlink_metadata().is_err() && self.inside.hold(path)
    }

    /// Unless there is one of that `name`. `what` says what it is for.
    pub fn create(&mut self, name: &str, content: &str, what: &str) -> Result<()> {
        let path = self.root.join(name);
        if self.is_free(&path) {
            write_new(&path, content)?;
            self.wrote(&path, what);
        } else if self.inside.hold(&path) {
            self.note(format!("Kept {name} as it is."));
        } else {
            self.note(format!(
                "Did not write {name}, since a link leads it out of the repository."
            ));
        }
        Ok(())
    }

    pub fn wrote(&mut self, path: &Path, what: &str) {
        self.note(format!("Wrote {}: {what}.", relative(path, &self.root)));
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub fn summary(&self) -> String {
        self.notes.iter().fold("\n".into(), |summary, note| {
            summary + &printable_lines(note).replace("\n  | ", "\n") + "\n"
        })
    }
}

pub fn write_new(path: &Path, content: &str) -> Result<File> {
    let write = || {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = File::create_new(path)?;
        file.write_all(content.as_bytes()).map(|()| file)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
