//! Jupyter notebooks to the Python text of their cells.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::layout::mask_magics;
use crate::{Edit, Span};

/// Cell magics whose body is still Python.
const PYTHON_CELL_MAGICS: [&str; 8] = [
    "capture", "debug", "ipytest", "prun", "python", "python3", "time", "timeit",
];

#[derive(Debug, thiserror::Error)]
pub enum NotebookError {
    #[error("the notebook is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the notebook has no list of `cells`; only nbformat 4 is read")]
    NoCells,
    #[error("the `cell_type` of cell {0} is not code, markdown or raw")]
    CellType(u32),
    #[error("the source of cell {0} is neither a string nor a list of strings")]
    Source(u32),
    #[error("the notebook's language is {0}, not Python")]
    Language(String),
}

/// A code cell, with IPython's magics and shell escapes masked so that no offset moves.
#[derive(Debug, PartialEq, Eq)]
pub struct Cell {
    /// Counts from 1 over cells of every type.
    pub number: u32,
    pub text: String,
}

pub fn is_notebook(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".ipynb")
}

/// The Python cells of a notebook.
pub fn cells(json: &str) -> Result<Vec<Cell>, NotebookError> {
    let notebook: Value = serde_json::from_str(&json[crate::text::after_mark(json)..])?;
    let language = notebook["metadata"]["language_info"]["name"]
        .as_str()
        .unwrap_or("python");
    if !language.to_ascii_lowercase().contains("python") {
        return Err(NotebookError::Language(language.into()));
    }
    let mut found = Vec::new();
    for (number, cell) in (1..).zip(notebook["cells"].as_array().ok_or(NotebookError::NoCells)?) {
        match cell["cell_type"].as_str() {
            Some("code") => {}
            Some("markdown" | "raw") => continue,
            _ => return Err(NotebookError::CellType(number)),
        }
        let source = match &cell["source"] {
            Value::String(text) => Some(text.clone()),
            Value::Array(lines) => lines.iter().map(Value::as_str).collect(),
            _ => None,
        };
        let source = source.ok_or(NotebookError::Source(number))?;
        let magic = source
            .trim_start()
            .strip_prefix("%%")
            .and_then(|rest| rest.split_whitespace().next());
        if magic.is_none_or(|name| PYTHON_CELL_MAGICS.contains(&name)) {
            found.push(Cell {
                number,
                text: mask_magics(&source),
            });
        }
    }
    Ok(found)
}

/// The edit of a notebook's JSON that makes `edit` in the cell of that `number`.
pub fn edit_in_json(json: &str, number: u32, edit: &Edit) -> Option<Edit> {
    #[derive(Deserialize)]
    struct Notebook<'a> {
        #[serde(borrow)]
        cells: Vec<std::collections::HashMap<String, &'a RawValue>>,
    }
    let notebook: Notebook = serde_json::from_str(&json[crate::text::after_mark(json)..]).ok()?;
    let raw = notebook
        .cells
        .get((number as usize).checked_sub(1)?)?
        .get("source")?
        .get();
    let base = raw.as_ptr() as usize - json.as_ptr() as usize;

    // Walks the string, or the list of strings, one character of the cell at a time.
    let mut at = 0;
    let mut offset = 0;
    let mut in_string = false;
    let mut start = None;
    while let Some(letter) = raw[at..].chars().next() {
        let written = match (
            letter,
            raw.get(at + 1..at + 4).map(str::to_ascii_lowercase).as_deref(),
        ) {
            ('\\', Some("ud8" | "ud9" | "uda" | "udb")) => 12,
            ('\\', _) if raw[at + 1..].starts_with('u') => 6,
            ('\\', _) => 2,
            _ => letter.len_utf8(),
        };
        if letter == '"' {
            in_string = !in_string;
        } else if in_string {
            start = start.or((offset == edit.span.start).then_some(at));
            offset += serde_json::from_str::<String>(&format!("\"{}\"", raw.get(at..at + written)?))
                .ok()?
                .len();
            if offset == edit.span.end {
                let quoted = Value::from(edit.replacement.as_str()).to_string();
                return Some(Edit {
                    span: Span::new(start?, at + written).shifted(base),
                    replacement: quoted[1..quoted.len() - 1].into(),
                });
            }
        }
        at += written;
    }
    None
}
