//! A file's bytes and text, and the way from a reported region back into them.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tocopo_api::{Error, ErrorCode, Region};
use tocopo_graph::{DecodeError, Edit, LineIndex, Position, Span};

pub struct Source {
    pub bytes: Vec<u8>,
    pub text: String,
}

/// An edit, both where the user reads it and where it is stored. They differ only in a notebook.
pub struct Placed {
    /// The file's text, or the cell's.
    pub context: String,
    pub in_context: Edit,
    pub in_file: Edit,
}

impl Source {
    pub fn decode(bytes: Vec<u8>) -> Result<Self, Error> {
        match tocopo_graph::decode(&bytes) {
            Ok(text) => Ok(Self { text: text.into_owned(), bytes }),
            Err(error @ DecodeError::Binary) => Err(ErrorCode::BinaryFile.error(error)),
            Err(error) => Err(ErrorCode::UndecodableFile.error(error)),
        }
    }

    /// `None` if the region is not in this source.
    pub fn place(&self, region: Region, replacement: &str) -> Option<Placed> {
        let context = match region.cell {
            Some(number) => {
                tocopo_graph::cells(&self.text).ok()?.into_iter().find(|cell| cell.number == number)?.text
            }
            None => self.text.clone(),
        };
        let lines = LineIndex::new(&context);
        let offset = |line, column| lines.offset(Position { line, column });
        let span =
            Span::new(offset(region.line, region.column)?, offset(region.end_line, region.end_column)?);
        let in_context =
            Edit { span: Some(span).filter(|span| span.start <= span.end)?, replacement: replacement.into() };
        let in_file = match region.cell {
            Some(number) => tocopo_graph::edit_in_json(&self.text, number, &in_context)?,
            None => in_context.clone(),
        };
        Some(Placed { context, in_context, in_file })
    }
}

/// Replaces a file in one step, keeping its mode, its owner and any link to it.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || -> std::io::Result<()> {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(&path))?;
        if let Ok(old) = path.metadata() {
            #[cfg(unix)]
            {
                use std::os::unix::fs::MetadataExt;
                // Only root may give a file away, and only root needs to.
                let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
