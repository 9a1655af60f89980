//! GitLab Code Quality.

use serde_json::{Value, json};

use super::Diagnostic;

pub fn issue(diagnostic: &Diagnostic) -> Value {
    let [start, end] = diagnostic.placed.stored_at;
    json!({
        "description": diagnostic.description(),
        "check_name": diagnostic.rule,
        "fingerprint": diagnostic.unique_id(),
        "severity": if diagnostic.has_repair { "major" } else { "info" },
        "location": {"path": diagnostic.path, "lines": {"begin": start.line, "end": end.line}},
    })
}
