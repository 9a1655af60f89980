//! The files and notebooks that are open, with their text as the editor has it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use gen_lsp_types::{
    NotebookDocument, NotebookDocumentCellChanges, TextDocumentContentChangeEvent, TextDocumentItem, Uri,
};
use serde_json::{Value, json};

use super::positions::{Encoding, Positions};

/// A file's text, or a cell's.
pub struct Buffer {
    pub uri: Uri,
    pub version: i32,
    pub text: String,
}

impl From<TextDocumentItem> for Buffer {
    fn from(item: TextDocumentItem) -> Self {
        Self {
            uri: item.uri,
            version: item.version,
            text: item.text,
        }
    }
}

impl Buffer {
    fn edit(&mut self, version: i32, changes: Vec<TextDocumentContentChangeEvent>, encoding: Encoding) {
        self.version = version;
        for change in changes {
            match change {
                TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(whole) => {
                    self.text = whole.text;
                }
                TextDocumentContentChangeEvent::TextDocumentContentChangePartial(part) => {
                    let positions = Positions::new(&self.text, encoding);
                    let [start, end] = [part.range.start, part.range.end].map(|at| positions.offset(at));
                    self.text.replace_range(start..end.max(start), &part.text);
                }
            }
        }
    }
}

pub struct Document {
    /// `None` if it stands for no file on disk.
    pub path: Option<PathBuf>,
    /// A file has one, and a notebook has one for each of its Python cells.
    pub buffers: Vec<Buffer>,
    /// A notebook's cells in order, with any that the client sends no text for.
    cells: Option<Vec<Uri>>,
    /// Its source when it was opened.
    pub as_opened: String,
}

impl Document {
    fn new(uri: &Uri, buffers: Vec<Buffer>, cells: Option<Vec<Uri>>) -> Self {
        // Some editors show a notebook as a script, under the notebook's name.
        let is_stored_so =
            |path: &PathBuf| tocopo_python::is_notebook(&path.to_string_lossy()) == cells.is_some();
        let path = uri
            .to_file_path()
            .ok()
            .filter(|path| uri.scheme() == "file" && is_stored_so(path));
        let mut document = Self {
            path,
            buffers,
            cells,
            as_opened: String::new(),
        };
        document.sort_buffers();
        document.as_opened = document.source().into_owned();
        document
    }

    pub fn is_notebook(&self) -> bool {
        self.cells.is_some()
    }

    /// What a review reads. A notebook's cells are numbered by their buffers.
    pub fn source(&self) -> Cow<'_, str> {
        if !self.is_notebook() {
            return self.buffers[0].text.as_str().into();
        }
        let cell = |buffer: &Buffer| json!({"cell_type": "code", "source": buffer.text});
        json!({"cells": Value::from_iter(self.buffers.iter().map(cell))})
            .to_string()
            .into()
    }

    fn buffer_mut(&mut self, uri: &Uri) -> Option<&mut Buffer> {
        self.buffers.iter_mut().find(|buffer| buffer.uri == *uri)
    }

    fn sort_buffers(&mut self) {
        if let Some(cells) = &self.cells {
            let places = HashMap::<&Uri, usize>::from_iter(cells.iter().zip(0..));
            self.buffers.retain(|buffer| places.contains_key(&buffer.uri));
            self.buffers.sort_by_key(|buffer| places[&buffer.uri]);
        }
    }
}

pub struct Documents {
    pub encoding: Encoding,
    /// By the address of the file or the notebook.
    pub open: HashMap<Uri, Document>,
}

impl Documents {
    pub fn open_file(&mut self, item: TextDocumentItem) {
        let uri = item.uri.clone();
        self.open
            .insert(uri.clone(), Document::new(&uri, vec![item.into()], None));
    }

    pub fn open_notebook(&mut self, notebook: NotebookDocument, items: Vec<TextDocumentItem>) {
        let cells = notebook.cells.into_iter().map(|cell| cell.document).collect();
        let document = Document::new(&notebook.uri, python_buffers(items).collect(), Some(cells));
        self.open.insert(notebook.uri, document);
    }

    pub fn edit_file(&mut self, uri: &Uri, version: i32, changes: Vec<TextDocumentContentChangeEvent>) {
        if let Some(buffer) = self
            .open
            .get_mut(uri)
            .and_then(|document| document.buffer_mut(uri))
        {
            buffer.edit(version, changes, self.encoding);
        }
    }

    pub fn edit_notebook(&mut self, uri: &Uri, changes: NotebookDocumentCellChanges) {
        let Some(document) = self.open.get_mut(uri) else {
            return;
        };
        if let Some((structure, cells)) = changes.structure.zip(document.cells.as_mut()) {
            let array = structure.array;
            let [start, end] = [array.start, array.start.saturating_add(array.delete_count)]
                .map(|at| cells.len().min(at as usize));
            cells.splice(
                start..end,
                array.cells.into_iter().flatten().map(|cell| cell.document),
            );
            let closed = structure.did_close.unwrap_or_default();
            document
                .buffers
                .retain(|buffer| closed.iter().all(|closed| closed.uri != buffer.uri));
            document
                .buffers
                .extend(python_buffers(structure.did_open.unwrap_or_default()));
            document.sort_buffers();
        }
        for edit in changes.text_content.into_iter().flatten() {
            if let Some(buffer) = document.buffer_mut(&edit.document.text_document_identifier.uri) {
                buffer.edit(edit.document.version, edit.changes, self.encoding);
            }
        }
    }

    /// The buffer with this address, and the address of its document.
    pub fn buffer(&self, uri: &Uri) -> Option<(&Uri, &Buffer)> {
        self.open.iter().find_map(|(owner, document)| {
            Some((owner, document.buffers.iter().find(|buffer| buffer.uri == *uri)?))
        })
    }
}

fn python_buffers(cells: Vec<TextDocumentItem>) -> impl Iterator<Item = Buffer> {
    cells
        .into_iter()
        .filter(|cell| cell.language_id == gen_lsp_types::LanguageKind::Python)
        .map(Buffer::from)
}
