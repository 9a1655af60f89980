//! GitLab Code Quality.

use serde_json::{Value, json};

use super::PlacedDiagnostic;

pub fn issue(diagnostic: &PlacedDiagnostic) -> Value {
    let [start, end] = diagnostic.placed.stored_at;
    json!({
        "description": diagnostic.description(),
        "check_name": diagnostic.rule,
        "fingerprint": diagnostic.unique_id(),
        "severity": if diagnostic.is_finding() { "major" } else { "info" },
        "location": {"path": diagnostic.path, "lines": {"begin": start.line, "end": end.line}},
    })
}
