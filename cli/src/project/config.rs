//! `[tool.tocopo]` in `pyproject.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tocopo_review::{AdviceKind, Sensitivity};
use tocopo_rules::Rule;
use tocopo_storage::text;

const FORMAT: u32 = 1;

/// It cannot name a server: a pull request could then choose where source and API key are sent.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProjectConfig {
    /// Absent means 1.
    format: Option<u32>,
    /// Patterns as in `.gitignore`.
    pub exclude: Vec<String>,
    pub rules: Option<Vec<String>>,
    pub min_confidence: Option<f32>,
    pub sensitivity: Sensitivity,
    pub advice: Vec<AdviceKind>,
    pub baseline: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    tool: Tools,
}

#[derive(Default, Deserialize)]
struct Tools {
    tocopo: Option<ProjectConfig>,
}

impl ProjectConfig {
    /// `None` if the folder has no `pyproject.toml`, or one that does not mention us.
    pub fn in_folder(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join("pyproject.toml");
        let read = || {
            let bytes = text::read(&path)?;
            // Another tool's template or test data need not be valid TOML.
            let text = String::from_utf8_lossy(&bytes);
            let config = if text.contains("tocopo") {
                toml::from_str::<Pyproject>(&text)?.tool.tocopo
            } else {
                None
            };
            config.map(Self::checked).transpose()
        };
        if path.is_file() {
            read().with_context(|| format!("cannot use {}", path.display()))
        } else {
            Ok(None)
        }
    }

    fn checked(self) -> Result<Self> {
        tocopo_storage::check_format(self.format.unwrap_or(1), FORMAT)?;
        ensure!(
            self.min_confidence.is_none_or(|p| (0.0..=1.0).contains(&p)),
            "`min-confidence` must be from 0 to 1"
        );
        for rule in self.rules.iter().flatten() {
            rule.parse::<Rule>()?;
        }
        Ok(self)
    }
}
