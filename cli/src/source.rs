//! A file's bytes and text, and the way from a reported region back into them.

use std::cell::LazyCell;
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
    /// The whole lines that it touches, in the file or the cell.
    pub excerpt: String,
    pub in_excerpt: Edit,
    pub in_file: Edit,
    /// Its start and end in the file as stored. Other tools see a notebook only as JSON.
    pub stored_at: [Position; 2],
}

impl Source {
    pub fn decode(bytes: Vec<u8>) -> Result<Self, Error> {
        match tocopo_graph::decode(&bytes) {
            Ok(text) => Ok(Self { text: text.into_owned(), bytes }),
            Err(error @ DecodeError::Binary) => Err(ErrorCode::BinaryFile.error(error)),
            Err(error) => Err(ErrorCode::UndecodableFile.error(error)),
        }
    }

    /// A function that places a replacement, or gives `None` if its region is not in this source.
    pub fn placer(&self) -> impl Fn(Region, &str) -> Option<Placed> {
        let stored = LineIndex::new(&self.text);
        let cells = LazyCell::new(|| tocopo_graph::cells(&self.text).unwrap_or_default());
        move |region, replacement| {
            let cell = region.cell.map(|number| cells.iter().find(|cell| cell.number == number));
            let (text, lines) = match cell {
                Some(cell) => (&cell?.text, &LineIndex::new(&cell?.text)),
                None => (&self.text, &stored),
            };
            let offset = |line, column| lines.offset(Position { line, column });
            let span =
                Span::new(offset(region.line, region.column)?, offset(region.end_line, region.end_column)?);
            let edit = Edit {
                span: Some(span).filter(|span| span.start <= span.end)?,
                replacement: replacement.into(),
            };
            let whole = lines.whole_lines(span);
            let in_excerpt =
                Edit { span: Span::new(span.start - whole.start, span.end - whole.start), ..edit.clone() };
            let in_file = match region.cell {
                Some(number) => tocopo_graph::edit_in_json(&self.text, number, &edit)?,
                None => edit,
            };
            let stored_at = [in_file.span.start, in_file.span.end].map(|offset| stored.position(offset));
            Some(Placed { excerpt: text[whole.range()].into(), in_excerpt, in_file, stored_at })
        }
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
