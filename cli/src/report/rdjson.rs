//! Reviewdog's diagnostic format. Its columns count UTF-8 bytes.

use serde_json::{Value, json};
use tocopo_graph::{LineIndex, Span};

use super::Diagnostic;

pub fn result(diagnostics: &[Diagnostic]) -> Value {
    json!({"source": {"name": "tocopo"}, "diagnostics": diagnostics.iter().map(entry).collect::<Value>()})
}

fn entry(diagnostic: &Diagnostic) -> Value {
    let (lines, edit) = (LineIndex::new(&diagnostic.source.text), &diagnostic.placed.in_file);
    let position = |offset| json!({"line": lines.line(offset), "column": offset - lines.whole_lines(Span::new(offset, offset)).start + 1});
    let range = json!({"start": position(edit.span.start), "end": position(edit.span.end)});
    json!({
        "message": diagnostic.description(),
        "location": {"path": diagnostic.path, "range": range},
        "severity": if diagnostic.has_repair { "WARNING" } else { "INFO" },
        "code": {"value": diagnostic.rule},
        "suggestions": Vec::from_iter(diagnostic.has_repair.then(|| json!({"range": range, "text": edit.replacement}))),
    })
}
