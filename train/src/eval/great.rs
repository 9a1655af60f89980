//! GREAT's variable-misuse examples, laid out as source again so that they go through our own parser.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use tocopo_python::{Edit, Span};
use tocopo_rules::{Injection, Rule, Sample, Task, TaskOptions, Truth};
use tocopo_storage::text::read_json_lines;

use super::EvaluationSet;

#[derive(Deserialize)]
struct GreatExample {
    source_tokens: Vec<String>,
    has_bug: bool,
    error_location: usize,
    repair_targets: Vec<usize>,
}

/// The source text of `tokens`, and the span of each in it.
pub fn detokenize(tokens: &[String]) -> (String, Vec<Span>) {
    let mut source = String::new();
    let mut spans = Vec::new();
    let mut depth = 0usize;
    let mut fresh_line = true;
    for token in tokens {
        let mut start = source.len();
        match token.as_str() {
            "#NEWLINE#" => fresh_line = true,
            "#INDENT#" => depth += 1,
            "#UNINDENT#" => depth = depth.saturating_sub(1),
            text => {
                match std::mem::take(&mut fresh_line) {
                    _ if source.is_empty() => {}
                    true => source += &format!("\n{}", "    ".repeat(depth)),
                    false => source.push(' '),
                }
                start = source.len();
                source += text;
            }
        }
        spans.push(Span::new(start, source.len()));
    }
    (source, spans)
}

/// Keeps every example, so one that does not parse or has no repair target counts as a failure.
pub fn load(path: &Path, task: Task) -> Result<EvaluationSet> {
    let mut samples = Vec::new();
    let mut originals = Vec::new();
    for (line, number) in read_json_lines::<GreatExample>(path)?.into_iter().zip(1..) {
        let (source, spans) = detokenize(&line.source_tokens);
        let mut positions = line.repair_targets.iter().chain([&line.error_location]);
        ensure!(
            positions.all(|&at| at < spans.len()),
            "{}, example {number}: a position is past the last token",
            path.display()
        );
        let span = spans[line.error_location];
        let right = line
            .repair_targets
            .first()
            .map(|&target| line.source_tokens[target].clone())
            .filter(|_| line.has_bug);
        let undo = right.map(|replacement| Edit { span, replacement });
        originals.push(undo.as_ref().map(|undo| undo.apply(&source)));
        let bug = line.has_bug.then(|| Injection {
            rule: Rule::VARIABLE_MISUSE,
            undo: undo.unwrap_or_default(),
        });
        samples.push(Sample {
            source,
            options: TaskOptions::default(),
            truth: Truth::Bugs {
                injected: Vec::from_iter(bug),
                dense: None,
            },
        });
    }
    Ok(EvaluationSet {
        task,
        samples,
        originals,
    })
}
