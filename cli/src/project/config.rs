//! A project's settings: `tocopo.toml`, or `[tool.tocopo]` in `pyproject.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tocopo_review::{AdviceKind, Sensitivity};
use tocopo_rules::Rule;
use tocopo_storage::text;

use super::Roots;

const FORMAT: u32 = 1;
/// The first of these that has settings holds, as with ruff's.
const FILES: [&str; 3] = [".tocopo.toml", "tocopo.toml", PYPROJECT];
const PYPROJECT: &str = "pyproject.toml";
/// Where other tools keep their settings, and users may put ours.
const UNREAD_FILES: [&str; 2] = ["setup.cfg", "tox.ini"];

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
    /// `None` if the folder has none. Settings there that do nothing get a warning.
    pub fn in_folder(folder: &Path, roots: &Roots, warn: &dyn Fn(String)) -> Result<Option<Self>> {
        let mut found = None;
        for name in FILES.into_iter().chain(UNREAD_FILES) {
            let path = folder.join(name);
            if !path.is_file() || !roots.hold(&path) {
                continue;
            }
            let config =
                Self::in_file(&path, name, warn).with_context(|| format!("cannot use {}", path.display()))?;
            match (&found, config) {
                (Some((first, _)), Some(_)) => warn(format!(
                    "the settings in {} are not read, since {first} has some",
                    path.display()
                )),
                (None, Some(config)) => found = Some((name, config)),
                (_, None) => {}
            }
        }
        Ok(found.map(|(_, config)| config))
    }

    fn in_file(path: &Path, name: &str, warn: &dyn Fn(String)) -> Result<Option<Self>> {
        let is_unread = UNREAD_FILES.contains(&name);
        let bytes = if is_unread {
            text::read(path).unwrap_or_default()
        } else {
            text::read(path)?
        };
        let text = String::from_utf8_lossy(&bytes);
        let is_ours = !is_unread && name != PYPROJECT;
        let is_misplaced = |header: &&str| {
            let words = header
                .to_ascii_lowercase()
                .replace(['[', ']', ' '], "")
                .replace(':', ".");
            let is_about_us = ["tocopo", "tool.tocopo", "tools.tocopo"].contains(&&*words);
            header.starts_with('[')
                && is_about_us
                && (is_unread || header.replace(' ', "") != "[tool.tocopo]")
        };
        let headers = text
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim());
        for header in headers.filter(is_misplaced).filter(|_| !is_ours) {
            warn(format!(
                "{header} in {} is not read; settings go in tocopo.toml, or under [tool.tocopo] in {PYPROJECT}",
                path.display()
            ));
        }
        let config = if is_ours {
            Some(toml::from_str(&text)?)
        // Another tool's template or test data need not be valid TOML.
        } else if !is_unread && text.contains("tocopo") {
            toml::from_str::<Pyproject>(&text)?.tool.tocopo
        } else {
            None
        };
        config.map(Self::checked).transpose()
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
