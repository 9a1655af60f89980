//! The one shape that every format prints, for findings and for advice.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tocopo_api::{Error, FileReview, Region};

use crate::source::{Placed, Source};

/// A file and its review.
pub struct Checked {
    pub location: PathBuf,
    pub review: FileReview,
    /// Kept only while there is something to show in it.
    pub source: Option<Source>,
}

pub struct Diagnostic<'a> {
    pub path: &'a str,
    pub source: &'a Source,
    pub rule: &'a str,
    pub message: &'a str,
    pub confidence: f32,
    pub function: &'a str,
    pub fingerprint: &'a str,
    /// As the user sees it: in a notebook, within its cell.
    pub region: Region,
    pub placed: Placed,
    /// A finding has one. Advice has none, and its edit is empty.
    pub has_repair: bool,
}

impl Checked {
    pub fn new(location: &Path, review: FileReview, source: Option<Source>) -> Self {
        Self {
            location: location.into(),
            source: source.filter(|_| review.fingerprints().next().is_some()),
            review,
        }
    }

    pub fn failed(location: &Path, path: String, error: Error) -> Self {
        Self::new(location, FileReview { path, error: Some(error), ..FileReview::default() }, None)
    }

    /// In the order of the file.
    pub fn diagnostics(&self) -> Result<Vec<Diagnostic<'_>>> {
        let Some(source) = &self.source else { return Ok(Vec::new()) };
        let path = self.review.path.as_str();
        let placer = source.placer();
        let place = |region, replacement| {
            placer(region, replacement).with_context(|| format!("a finding lies outside {path}"))
        };
        let mut diagnostics = Vec::new();
        for tocopo_api::Finding { repair, function, fingerprint } in &self.review.findings {
            let tocopo_api::Repair { rule, message, confidence, region, replacement, .. } = repair;
            let (confidence, region, placed) = (*confidence, *region, place(*region, replacement)?);
            diagnostics.push(Diagnostic {
                path,
                source,
                rule,
                message,
                confidence,
                function,
                fingerprint,
                region,
                placed,
                has_repair: true,
            });
        }
        for tocopo_api::Advice { kind, message, confidence, region, function, fingerprint } in
            &self.review.advice
        {
            let (rule, confidence, region, placed) = (kind.name(), *confidence, *region, place(*region, "")?);
            diagnostics.push(Diagnostic {
                path,
                source,
                rule,
                message,
                confidence,
                function,
                fingerprint,
                region,
                placed,
                has_repair: false,
            });
        }
        diagnostics.sort_by_key(|diagnostic| diagnostic.placed.in_file.span);
        Ok(diagnostics)
    }
}

impl Diagnostic<'_> {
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
        let cell = self.region.cell.map(|cell| format!("; cell {cell}, line {}", self.region.line));
        format!("{} ({} confident{})", self.message, self.percent(), cell.unwrap_or_default())
    }
}
