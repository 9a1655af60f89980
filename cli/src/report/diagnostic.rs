//! A checked file, and its diagnostics with all that a format needs to print them.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tocopo_api::FileReview;
use tocopo_review::Diagnostic;

use crate::analyser::FileResult;
use crate::source::{CodeText, DecodedFile, Placement};

pub struct CheckedFile {
    pub location: PathBuf,
    /// As it is printed.
    pub path: String,
    pub result: FileResult,
    /// Kept only if there is something to show in it.
    pub content: Option<FileContent>,
}

pub struct FileContent {
    pub bytes: Vec<u8>,
    pub code: CodeText,
}

pub struct PlacedDiagnostic<'a> {
    diagnostic: &'a Diagnostic,
    pub path: &'a str,
    pub content: &'a FileContent,
    pub placed: Placement,
}

impl Deref for PlacedDiagnostic<'_> {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        self.diagnostic
    }
}

impl CheckedFile {
    /// A result with diagnostics needs the `file` that they are in.
    pub fn new(location: &Path, path: String, result: FileResult, file: Option<DecodedFile>) -> Self {
        let file = file.filter(|_| !result.diagnostics.is_empty());
        let content = file.map(|DecodedFile { bytes, text }| FileContent {
            bytes,
            code: CodeText::new(&path, text),
        });
        Self {
            location: location.into(),
            path,
            result,
            content,
        }
    }

    /// In the order of the file.
    pub fn diagnostics(&self) -> Result<Vec<PlacedDiagnostic<'_>>> {
        let Some(content) = &self.content else {
            return Ok(Vec::new());
        };
        let locator = content.code.locator();
        let place = |diagnostic| {
            let placed = Placement::of(diagnostic, &locator);
            let placed = placed.with_context(|| format!("a finding lies outside {}", self.path))?;
            Ok(PlacedDiagnostic {
                diagnostic,
                path: &self.path,
                content,
                placed,
            })
        };
        let mut diagnostics = self
            .result
            .diagnostics
            .iter()
            .map(place)
            .collect::<Result<Vec<_>>>()?;
        diagnostics.sort_by_key(|diagnostic| diagnostic.placed.in_file.span);
        Ok(diagnostics)
    }

    /// As `/v1/review` would give it.
    pub fn to_wire(&self) -> FileReview {
        let FileResult {
            functions,
            diagnostics,
            skipped,
            error,
        } = self.result.clone();
        let located = self
            .content
            .as_ref()
            .map(|content| content.code.locator().findings_and_advice(diagnostics));
        let (findings, advice) = located.unwrap_or_default();
        FileReview {
            path: self.path.clone(),
            functions,
            findings,
            skipped,
            advice,
            error,
        }
    }
}

impl PlacedDiagnostic<'_> {
    /// Unlike the fingerprint, it differs between two projects of one repository.
    pub fn unique_id(&self) -> String {
        blake3::hash(format!("{} {}", self.fingerprint, self.path).as_bytes()).to_hex()[..32].into()
    }

    pub fn percent(&self) -> String {
        // Rounded down, so that nothing claims to be certain.
        format!("{:.0}%", (100.0 * self.confidence).floor().min(99.0))
    }

    /// The message, with what a format that has no fields for them would lose.
    pub fn description(&self) -> String {
        let cell = self
            .cell
            .map(|cell| format!("; cell {cell}, line {}", self.placed.region.line));
        format!(
            "{} ({} confident{})",
            self.message,
            self.percent(),
            cell.unwrap_or_default()
        )
    }
}
