//! A baseline: the findings that a project has accepted for now, by fingerprint.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tocopo_storage::replace_file;

use super::relative;
use crate::report::CheckedFile;

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    format: u32,
    findings: BTreeSet<BaselineEntry>,
}

/// Only the fingerprint is matched. The rest is for people, and for updating one file's entries.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct BaselineEntry {
    /// From the baseline's folder.
    path: String,
    function: String,
    rule: String,
    fingerprint: String,
}

impl Default for Baseline {
    fn default() -> Self {
        Self {
            format: FORMAT,
            findings: BTreeSet::new(),
        }
    }
}

impl Baseline {
    pub fn load(path: &Path) -> Result<Self> {
        let json = std::fs::read(path).with_context(|| {
            format!(
                "cannot read the baseline {}; `tocopo check --update-baseline` writes it",
                path.display()
            )
        })?;
        Ok(tocopo_storage::parse_versioned(path, &json, FORMAT)?)
    }

    /// Takes its findings out of `files`, and gives how many there were.
    pub fn apply(&self, files: &mut [CheckedFile]) -> usize {
        let known = self
            .findings
            .iter()
            .map(|entry| entry.fingerprint.as_str())
            .collect();
        files.iter_mut().map(|file| file.result.leave_out(&known)).sum()
    }

    /// Replaces the entries of `files`, drops those of files that are gone, and writes it to the absolute `path`.
    pub fn update(&mut self, files: &[CheckedFile], path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        self.findings.retain(|entry| folder.join(&entry.path).exists());
        for CheckedFile { location, result, .. } in files.iter().filter(|file| file.result.error.is_none()) {
            let shared = folder
                .ancestors()
                .enumerate()
                .find(|(_, above)| location.starts_with(above));
            let name = shared
                .map(|(ups, above)| "../".repeat(ups) + &relative(location, above))
                .unwrap_or_default();
            self.findings.retain(|entry| entry.path != name);
            self.findings
                .extend(result.diagnostics.iter().map(|diagnostic| BaselineEntry {
                    path: name.clone(),
                    function: diagnostic.function.clone(),
                    rule: diagnostic.rule.clone(),
                    fingerprint: diagnostic.fingerprint.clone(),
                }));
        }
        Ok(replace_file(
            path,
            (serde_json::to_string_pretty(self)? + "\n").as_bytes(),
        )?)
    }
}
