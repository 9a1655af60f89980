//! Jupyter notebooks to the Python text of their cells.

use serde_json::Value;

use crate::layout::mask_magics;

/// Cell magics whose body is still Python.
const PYTHON_CELL_MAGICS: [&str; 6] = ["capture", "debug", "prun", "time", "timeit", "python"];

#[derive(Debug, thiserror::Error)]
pub enum NotebookError {
    #[error("the notebook is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the notebook has no list of `cells`; only nbformat 4 is read")]
    NoCells,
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

/// The Python cells of a notebook.
pub fn cells(json: &str) -> Result<Vec<Cell>, NotebookError> {
    let notebook: Value = serde_json::from_str(&json[crate::text::after_mark(json)..])?;
    let language = notebook["metadata"]["language_info"]["name"].as_str().unwrap_or("python");
    if !language.to_ascii_lowercase().contains("python") {
        return Err(NotebookError::Language(language.into()));
    }
    let mut found = Vec::new();
    for (number, cell) in (1..).zip(notebook["cells"].as_array().ok_or(NotebookError::NoCells)?) {
        if cell["cell_type"] != "code" {
            continue;
        }
        let source = match &cell["source"] {
            Value::String(text) => Some(text.clone()),
            Value::Array(lines) => lines.iter().map(Value::as_str).collect(),
            _ => None,
        };
        let source = source.ok_or(NotebookError::Source(number))?;
        let magic = source.trim_start().strip_prefix("%%").and_then(|rest| rest.split_whitespace().next());
        if magic.is_none_or(|name| PYTHON_CELL_MAGICS.contains(&name)) {
            found.push(Cell { number, text: mask_magics(&source) });
        }
    }
    Ok(found)
}
