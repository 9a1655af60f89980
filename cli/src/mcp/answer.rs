//! A review as an agent reads it: a short list with the likeliest first, and nothing about the files that are fine.

use anyhow::Result;
use rmcp::schemars::{self, JsonSchema};
use serde::Serialize;

use crate::report::{PlacedDiagnostic, Report, counted};

/// More would crowd out the agent's own work.
const MAX_NOTES: usize = 30;
const MAX_CODE_CHARS: usize = 500;

#[derive(Serialize, JsonSchema)]
pub struct Review {
    /// The likeliest first.
    findings: Vec<Finding>,
    /// How many less likely ones there are.
    more_findings: usize,
    /// How many the project has accepted in its baseline. They are not listed.
    accepted_findings: usize,
    functions_analysed: usize,
    /// The code that was not looked at, and why.
    not_analysed: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Finding {
    path: String,
    /// In a notebook. It counts all cells from 1, and the line counts within it.
    #[serde(skip_serializing_if = "Option::is_none")]
    cell: Option<u32>,
    line: u32,
    column: u32,
    function: String,
    rule: String,
    /// The estimated chance that this is a bug, from 0 to 1.
    confidence: f64,
    /// What is wrong, and what speaks for that.
    message: String,
    /// The places that the message speaks of.
    related: Vec<String>,
    /// The lines as they are.
    code: String,
    /// The same lines with the repair. Advice has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    repaired: Option<String>,
}

impl Review {
    /// With the `count` likeliest findings. So many files were `elsewhere` than the repository that was compared.
    pub fn of(report: &Report, accepted_findings: usize, elsewhere: usize, count: usize) -> Result<Self> {
        let mut diagnostics = report.diagnostics()?;
        diagnostics.sort_by(|a, b| a.cmp_by_importance(b));

        let mut notes = Vec::from_iter((elsewhere > 0).then(|| {
            format!(
                "{} in other repositories; name their folder by itself",
                counted(elsewhere, "file")
            )
        }));
        for file in &report.files {
            let path = &file.path;
            notes.extend(
                file.result
                    .error
                    .iter()
                    .map(|error| format!("{path}: {}", error.message)),
            );
            notes.extend(
                file.result
                    .skipped
                    .iter()
                    .map(|skipped| format!("{path}:{}: {}", skipped.line, skipped.message)),
            );
        }
        notes.extend(
            report
                .left_out
                .iter()
                .map(|file| format!("{}: {}", file.path.display(), file.reason)),
        );
        if notes.len() > MAX_NOTES {
            let more = notes.split_off(MAX_NOTES).len();
            notes.push(format!("and {more} more"));
        }
        Ok(Self {
            findings: diagnostics.iter().take(count).map(Finding::of).collect(),
            more_findings: diagnostics.len().saturating_sub(count),
            accepted_findings,
            functions_analysed: report.results().map(|result| result.functions).sum(),
            not_analysed: notes,
        })
    }
}

impl Finding {
    fn of(diagnostic: &PlacedDiagnostic) -> Self {
        let placed = &diagnostic.placed;
        let shown = |code: &str| format!("{code:.MAX_CODE_CHARS$}");
        let related = diagnostic
            .related_places()
            .map(|(path, line, message)| format!("{path}:{line}: {message}"));
        Self {
            path: diagnostic.path.into(),
            cell: placed.region.cell,
            line: placed.region.line,
            column: placed.region.column,
            function: diagnostic.function.clone(),
            rule: diagnostic.rule.clone(),
            confidence: (f64::from(diagnostic.confidence) * 1e4).floor() / 1e4,
            message: diagnostic.reasoned_message(),
            related: related.collect(),
            code: shown(&placed.excerpt),
            repaired: diagnostic
                .is_finding()
                .then(|| shown(&placed.in_excerpt.apply(&placed.excerpt))),
        }
    }
}
