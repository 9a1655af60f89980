//! GitHub Actions workflow commands.

use super::PlacedDiagnostic;

pub fn command(diagnostic: &PlacedDiagnostic) -> String {
    let [start, end] = diagnostic.placed.stored_at;
    let level = if diagnostic.is_finding() {
        "warning"
    } else {
        "notice"
    };
    // GitHub takes columns only within one line, and its last column is inclusive.
    let columns = if start.line == end.line {
        format!(",col={},endColumn={}", start.column, end.column - 1)
    } else {
        String::new()
    };
    let file = property(diagnostic.path);
    let title = property(&format!("tocopo ({})", diagnostic.rule));
    format!(
        "::{level} title={title},file={file},line={},endLine={}{columns}::{}\n",
        start.line,
        end.line,
        data(&diagnostic.description())
    )
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
