//! A baseline: the findings that a project has accepted for now, by fingerprint.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::relative;
use crate::report::Checked;
use crate::source::replace_file;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    format: u32,
    findings: BTreeSet<Entry>,
}

/// Only the fingerprint is matched. The rest is for people, and for updating one file's entries.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    /// From the baseline's folder.
    path: String,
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

    /// Replaces the entries of `files`, drops those of files that are gone, and writes it to the absolute `path`.
    pub fn update(&mut self, files: &[Checked], path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        self.findings.retain(|entry| folder.join(&entry.path).exists());
        for Checked { location, review, .. } in files.iter().filter(|file| file.review.error.is_none()) {
            let shared = folder.ancestors().enumerate().find(|(_, above)| location.starts_with(above));
            let name =
                shared.map(|(ups, above)| "../".repeat(ups) + &relative(location, above)).unwrap_or_default();
            self.findings.retain(|entry| entry.path != name);
            let findings = review
                .findings
                .iter()
                .map(|finding| (&finding.function, finding.repair.rule.as_str(), &finding.fingerprint));
            let advice = review
                .advice
                .iter()
                .map(|advice| (&advice.function, advice.kind.name(), &advice.fingerprint));
            for (function, rule, fingerprint) in findings.chain(advice) {
                self.findings.insert(Entry {
                    path: name.clone(),
                    function: function.clone(),
                    rule: rule.into(),
                    fingerprint: fingerprint.clone(),
                });
            }
        }
        replace_file(path, (serde_json::to_string_pretty(self)? + "\n").as_bytes())
    }
}
