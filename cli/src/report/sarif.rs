//! SARIF 2.1.0, with what GitHub's code scanning needs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tocopo_rules::Documentation;

use super::{CheckedFile, PlacedDiagnostic, Report};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub fn log(report: &Report, diagnostics: &[PlacedDiagnostic]) -> Value {
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "tocopo", "version": env!("CARGO_PKG_VERSION"), "rules": crate::rule::all().map(rule).collect::<Value>(), "properties": {"model": report.model}}},
            "columnKind": "unicodeCodePoints",
            "newlineSequences": ["\r\n", "\n", "\r"],
            "results": diagnostics.iter().map(result).collect::<Value>(),
            "invocations": [{
                "executionSuccessful": report.results().all(|result| result.error.is_none()),
                "toolExecutionNotifications": report.files.iter().flat_map(notifications).collect::<Value>(),
            }],
        }],
    })
}

fn rule(documentation: Documentation) -> Value {
    let Documentation {
        name,
        summary,
        details,
        ..
    } = documentation;
    let help = documentation.markdown();
    json!({
        "id": name,
        "name": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": format!("{summary} {}", details.replace('\n', " "))},
        "help": {"text": help, "markdown": help},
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

fn result(diagnostic: &PlacedDiagnostic) -> Value {
    let [start, end] = diagnostic.placed.stored_at;
    let artifact = artifact(diagnostic.path);
    let region = json!({"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column});
    let replacement =
        json!({"deletedRegion": region, "insertedContent": {"text": diagnostic.placed.in_file.replacement}});
    let fix = json!({"artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}]});
    let related = |(id, (path, line, text))| json!({"id": id, "message": message(text), "physicalLocation": {"artifactLocation": self::artifact(path), "region": {"startLine": line}}});
    json!({
        "ruleId": diagnostic.rule,
        "level": if diagnostic.is_finding() { "warning" } else { "note" },
        "message": message(&diagnostic.description()),
        "locations": [{
            "physicalLocation": {"artifactLocation": artifact, "region": region},
            "logicalLocations": [{"fullyQualifiedName": diagnostic.function, "kind": "function"}],
        }],
        "relatedLocations": diagnostic.related_places().enumerate().map(related).collect::<Value>(),
        "partialFingerprints": {"primaryLocationLineHash": diagnostic.fingerprint},
        "fixes": Vec::from_iter(diagnostic.is_finding().then_some(fix)),
        "properties": {"confidence": diagnostic.confidence},
    })
}

/// What was not analysed.
fn notifications(file: &CheckedFile) -> impl Iterator<Item = Value> + '_ {
    let notification = |level: &str, text: &str| json!({"level": level, "message": message(text), "locations": [{"physicalLocation": {"artifactLocation": artifact(&file.path)}}]});
    let skipped = file.result.skipped.iter().map(move |skipped| {
        notification(
            "warning",
            &format!(
                "Skipped the code at {}: {}",
                super::text::place(skipped.cell, skipped.line),
                skipped.message
            ),
        )
    });
    skipped.chain(
        file.result
            .error
            .iter()
            .map(move |error| notification("error", &error.message)),
    )
}
