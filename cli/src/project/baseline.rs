//! A baseline: the findings that a project has accepted for now, by fingerprint.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tocopo_api::FileReview;

use crate::report::Checked;
use crate::source::replace_file;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    format: u32,
    pub findings: BTreeSet<Entry>,
}

/// Only the fingerprint is matched. The rest is for people, and for updating one file's entries.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub path: String,
    function: String,
    rule: String,
    fingerprint: String,
}

impl Default for Baseline {
    fn default() -> Self {
        Self { format: FORMAT, findings: BTreeSet::new() }
    }
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self> {
        let json = std::fs::read(path).with_context(|| {
            format!("cannot read the baseline {}; `tocopo check --update-baseline` writes it", path.display())
        })?;
        Ok(tocopo_models::parse_versioned(path, json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&json), FORMAT)?)
    }

    /// Takes its findings out of `files`, and gives how many there were.
    pub fn apply(&self, files: &mut [Checked]) -> usize {
        let known = self.findings.iter().map(|entry| entry.fingerprint.as_str()).collect();
        let count = |files: &[Checked]| files.iter().flat_map(|file| file.review.fingerprints()).count();
        let before = count(files);
        files.iter_mut().for_each(|file| file.review.leave_out(&known));
        before - count(files)
    }

    /// Replaces the entries of the reviewed file.
    pub fn record(&mut self, review: &FileReview) {
        let path = &review.path;
        self.findings.retain(|entry| entry.path != *path);
        let findings = review
            .findings
            .iter()
            .map(|finding| (&finding.function, finding.repair.rule.as_str(), &finding.fingerprint));
        let advice =
            review.advice.iter().map(|advice| (&advice.function, advice.kind.name(), &advice.fingerprint));
        let entry = |(function, rule, fingerprint): (&String, &str, &String)| Entry {
            path: path.into(),
            function: function.clone(),
            rule: rule.into(),
            fingerprint: fingerprint.clone(),
        };
        self.findings.extend(findings.chain(advice).map(entry));
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        replace_file(path, (serde_json::to_string_pretty(self)? + "\n").as_bytes())
    }
}
