//! SARIF 2.1.0, with what GitHub's code scanning needs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tocopo_api::FileReview;

use super::{Diagnostic, Report};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

const RULES: [(&str, &str); 7] = [
    ("variable-misuse", "Another variable in scope fits here better than the one that is read."),
    ("wrong-operator", "Another operator of the same class fits here better."),
    ("swapped-operands", "The two operands seem to be in the wrong order."),
    ("swapped-arguments", "Two positional arguments seem to be in the wrong order."),
    ("function-name", "The function's body suggests another name."),
    ("exception-type", "A handler catches everything, where one exception seems to be expected."),
    ("docstring-mismatch", "The docstring seems to describe another function."),
];

pub fn log(report: &Report, diagnostics: &[Diagnostic]) -> Value {
    let rule = |(id, description): (&str, &str)| {
        let help = format!(
            "{description} A trained model judged so, and it can be wrong. If the code is right, end the statement with `# tocopo: ignore[{id}]`."
        );
        json!({"id": id, "name": id, "shortDescription": {"text": description}, "fullDescription": {"text": description}, "help": {"text": help}})
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "tocopo", "version": env!("CARGO_PKG_VERSION"), "rules": RULES.map(rule), "properties": {"model": report.model}}},
            "columnKind": "unicodeCodePoints",
            "newlineSequences": ["\r\n", "\n", "\r"],
            "results": diagnostics.iter().map(result).collect::<Value>(),
            "invocations": [{
                "executionSuccessful": report.reviews().all(|review| review.error.is_none()),
                "toolExecutionNotifications": report.reviews().flat_map(notifications).collect::<Value>(),
            }],
        }],
    })
}

fn artifact(path: &str) -> Value {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    json!({"uri": format!("{scheme}{}", utf8_percent_encode(path, ESCAPED))})
}

/// Square brackets would start a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]")})
}

fn result(diagnostic: &Diagnostic) -> Value {
    let ([start, end], artifact) = (diagnostic.placed.stored_at, artifact(diagnostic.path));
    let region = json!({"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column});
    let replacement =
        json!({"deletedRegion": region, "insertedContent": {"text": diagnostic.placed.in_file.replacement}});
    let fix = json!({"artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}]});
    json!({
        "ruleId": diagnostic.rule,
        "level": if diagnostic.has_repair { "warning" } else { "note" },
        "message": message(&diagnostic.description()),
        "locations": [{
            "physicalLocation": {"artifactLocation": artifact, "region": region},
            "logicalLocations": [{"fullyQualifiedName": diagnostic.function, "kind": "function"}],
        }],
        "partialFingerprints": {"primaryLocationLineHash": diagnostic.fingerprint},
        "fixes": Vec::from_iter(diagnostic.has_repair.then_some(fix)),
        "properties": {"confidence": diagnostic.confidence},
    })
}

/// What was not analysed.
fn notifications(review: &FileReview) -> impl Iterator<Item = Value> + '_ {
    let notification = |level: &str, text: &str| json!({"level": level, "message": message(text), "locations": [{"physicalLocation": {"artifactLocation": artifact(&review.path)}}]});
    let skipped = review.skipped.iter().map(move |skipped| {
        notification(
            "warning",
            &format!(
                "Skipped the code at {}: {}",
                super::text::place(skipped.cell, skipped.line),
                skipped.message
            ),
        )
    });
    skipped.chain(review.error.iter().map(move |error| notification("error", &error.message)))
}
