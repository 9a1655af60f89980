//! A checked file's bytes and text, and where in them a diagnostic lies.

use tocopo_api::{Locator, Region};
use tocopo_python::{Cell, Edit, Position, Span};
use tocopo_review::{Diagnostic, FileError};

pub struct DecodedFile {
    pub bytes: Vec<u8>,
    pub text: String,
}

impl DecodedFile {
    pub fn new(bytes: Vec<u8>) -> Result<Self, FileError> {
        Ok(Self {
            text: tocopo_python::decode(&bytes)?.into_owned(),
            bytes,
        })
    }
}

/// A file's text as it is stored, and the code cells in it if it is a notebook.
pub struct CodeText {
    pub stored: String,
    cells: Vec<Cell>,
}

impl CodeText {
    pub fn new(path: &str, stored: String) -> Self {
        let cells = tocopo_python::is_notebook(path).then(|| tocopo_python::cells(&stored).ok());
        Self {
            cells: cells.flatten().unwrap_or_default(),
            stored,
        }
    }

    /// With no cell, it gives positions in the text as it is stored.
    pub fn locator(&self) -> Locator<'_> {
        let cells = self
            .cells
            .iter()
            .map(|cell| (Some(cell.number), cell.text.as_str()));
        Locator::new(cells.chain([(None, self.stored.as_str())]))
    }
}

/// A diagnostic's edit, both where the user reads it and where it is stored. They differ only in a notebook.
pub struct Placement {
    /// As the user sees it: in a notebook, within its cell.
    pub region: Region,
    /// The whole lines that it touches, in the file or the cell.
    pub excerpt: String,
    pub in_excerpt: Edit,
    pub in_file: Edit,
    /// Its start and end in the file as stored. Other tools see a notebook only as JSON.
    pub stored_at: [Position; 2],
}

impl Placement {
    /// Advice gets an empty edit. `None` if the diagnostic's place cannot be found in a notebook's JSON.
    pub fn of(diagnostic: &Diagnostic, locator: &Locator) -> Option<Self> {
        let Diagnostic { cell, span, .. } = *diagnostic;
        let edit = Edit {
            span,
            replacement: diagnostic.replacement.clone().unwrap_or_default(),
        };
        let whole = locator.lines(cell).whole_lines(span);
        let in_excerpt = Edit {
            span: Span::new(span.start - whole.start, span.end - whole.start),
            ..edit.clone()
        };
        let in_file = match cell {
            Some(number) => tocopo_python::edit_in_json(locator.text(None), number, &edit)?,
            None => edit,
        };
        Some(Self {
            region: locator.region(cell, span),
            excerpt: locator.text(cell)[whole].into(),
            in_excerpt,
            stored_at: [in_file.span.start, in_file.span.end]
                .map(|offset| locator.lines(None).position(offset)),
            in_file,
        })
    }
}
