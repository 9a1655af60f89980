//! Finds the project that a file belongs to, and with it the settings that hold for the file.

mod baseline;
mod config;
mod roots;

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anstream::eprintln;
use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;
use strum::VariantNames;
use tocopo_programs::contains_home;
use tocopo_review::{AdviceKind, ReviewSettings, Sensitivity};
use tocopo_rules::Rule;

pub use self::baseline::Baseline;
pub use self::config::ProjectConfig;
pub use self::roots::Roots;
use crate::report::printable;
use crate::scope::Walk;

const DEFAULT_BASELINE: &str = "tocopo-baseline.json";

/// Flags that replace the settings of `[tool.tocopo]`.
#[derive(Clone, Default, clap::Args)]
pub struct Overrides {
    /// Reports findings at least this likely, in place of each rule's calibrated threshold.
    #[arg(long, value_name = "P", value_parser = probability)]
    pub min_confidence: Option<f32>,
    /// How readily findings are reported on changed lines [default: normal]
    #[arg(long, value_name = "LEVEL", conflicts_with = "min_confidence",
          value_parser = PossibleValuesParser::new(Sensitivity::VARIANTS).try_map(|name| name.parse::<Sensitivity>()))]
    pub sensitivity: Option<Sensitivity>,
    /// The rules to report [default: those that the model has on]
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = Rule::ALL.map(Rule::name))]
    rules: Option<Vec<String>>,
    /// Also gives these kinds of advice.
    #[arg(long, value_name = "KIND", value_delimiter = ',',
          value_parser = PossibleValuesParser::new(AdviceKind::ALL.map(AdviceKind::name)).try_map(|name| name.parse::<AdviceKind>()))]
    advice: Option<Vec<AdviceKind>>,
    /// Leaves out the findings in this file [default: tocopo-baseline.json, if the project has one]
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Leaves out the paths that match this .gitignore pattern from the current folder, as well as those configured.
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
}

impl Overrides {
    pub fn of_confidence(min_confidence: Option<f32>) -> Self {
        Self {
            min_confidence,
            ..Self::default()
        }
    }
}

fn probability(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|p| (0.0..=1.0).contains(p))
        .ok_or("it must be a number from 0 to 1")
}

pub struct Project {
    pub root: PathBuf,
    /// Whether settings or a repository mark the root. A home folder is never taken for one project.
    pub has_known_root: bool,
    pub settings: ReviewSettings,
    /// The configured ones, and those of the flag.
    excludes: [Gitignore; 2],
    /// A baseline that was asked for by name must exist.
    named_baseline: Option<PathBuf>,
}

impl Project {
    fn new(root: &Path, config: Option<ProjectConfig>, projects: &Projects) -> Result<Self> {
        let has_known_root = config.is_some() && !contains_home(root);
        let config = config.unwrap_or_default();
        let overrides = &projects.overrides;
        let excludes = [
            patterns(root, &config.exclude)?,
            patterns(&projects.current_folder, &overrides.exclude)?,
        ];
        let settings = ReviewSettings {
            rules: overrides.rules.clone().or(config.rules),
            // The flag for a sensitivity would do nothing beside a configured confidence.
            min_confidence: overrides
                .min_confidence
                .or(config.min_confidence.filter(|_| overrides.sensitivity.is_none())),
            sensitivity: overrides.sensitivity.unwrap_or(config.sensitivity),
            advice: overrides.advice.clone().unwrap_or(config.advice),
        };
        if settings.rules.as_ref().is_some_and(Vec::is_empty) && settings.advice.is_empty() {
            projects.warn(format!(
                "`rules` is empty for {}, so nothing is looked for there",
                root.display()
            ));
        }
        let named_baseline = overrides
            .baseline
            .clone()
            .or(config.baseline.map(|path| root.join(path)));
        let named_baseline = named_baseline.map(|path| projects.absolute(&path));
        Ok(Self {
            root: root.into(),
            has_known_root,
            settings,
            excludes,
            named_baseline,
        })
    }

    /// The path that fingerprints hold. It does not depend on where the command is run.
    pub fn name_of(&self, file: &Path) -> String {
        relative(file, &self.root)
    }

    pub fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        self.excludes.iter().any(|patterns| {
            let inside = path
                .strip_prefix(patterns.path())
                .or_else(|_| path.strip_prefix(&self.root));
            inside.is_ok_and(|inside| {
                patterns
                    .matched_path_or_any_parents(inside, is_folder)
                    .is_ignore()
            })
        })
    }

    pub fn baseline_path(&self) -> PathBuf {
        self.named_baseline
            .clone()
            .unwrap_or_else(|| self.root.join(DEFAULT_BASELINE))
    }
}

fn patterns(folder: &Path, lines: &[String]) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        // `./a` means what `/a` does.
        let pattern = if line.starts_with("./") { &line[1..] } else { line };
        builder
            .add_line(None, pattern)
            .with_context(|| format!("cannot exclude {line:?}"))?;
    }
    Ok(builder.build()?)
}

pub struct Projects {
    pub current_folder: PathBuf,
    pub roots: Roots,
    overrides: Overrides,
    by_folder: Mutex<HashMap<PathBuf, Arc<Project>>>,
    walks: Mutex<HashMap<PathBuf, Arc<Walk>>>,
    warnings: Mutex<HashSet<String>>,
}

impl Projects {
    pub fn new(overrides: Overrides) -> Result<Self> {
        let current_folder = std::env::current_dir().context("cannot find the current folder")?;
        Ok(Self {
            current_folder,
            roots: Roots::default(),
            overrides,
            by_folder: Mutex::default(),
            walks: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    /// Nothing outside `roots` is read, and relative paths count from the first of them.
    pub fn within(roots: Roots, overrides: Overrides) -> Result<Self> {
        let anywhere = Self::new(overrides)?;
        let current_folder = roots
            .folders()
            .first()
            .unwrap_or(&anywhere.current_folder)
            .clone();
        Ok(Self {
            current_folder,
            roots,
            ..anywhere
        })
    }

    /// Settings and folders are read again when they are next needed.
    pub fn forget(&mut self) {
        self.by_folder.get_mut().clear();
        self.walks.get_mut().clear();
    }

    /// A folder is walked only once, though a scan and its index both want the root's files.
    pub fn walked(&self, folder: &Path) -> Arc<Walk> {
        self.walks
            .lock()
            .entry(folder.into())
            .or_insert_with(|| Walk::of(folder, self).into())
            .clone()
    }

    /// Each warning is given once.
    fn warn(&self, warning: String) {
        if self.warnings.lock().insert(warning.clone()) {
            eprintln!("warning: {}", printable(&warning));
        }
    }

    /// Without `.` and `..`. A link is followed only where `..` comes after it, as the system would.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        let mut absolute = PathBuf::new();
        for part in self.current_folder.join(path).components() {
            if part != Component::ParentDir {
                absolute.push(part);
                continue;
            } else if absolute.is_symlink() {
                absolute = dunce::canonicalize(&absolute).unwrap_or(absolute);
            }
            absolute.pop();
        }
        absolute
    }

    /// The project of an absolute path: the nearest folder above it that has our settings or is a repository's root,
    /// or else the current folder. What a project excludes has no settings of its own.
    pub fn of(&self, path: &Path) -> Result<Arc<Project>> {
        let Some(folder) = path.parent() else {
            return Ok(Arc::new(Project::new(&self.current_folder, None, self)?));
        };
        if let Some(project) = self.by_folder.lock().get(folder) {
            return Ok(project.clone());
        }
        let is_repository = folder.join(".git").exists();
        // Nothing above the repository that the user is in has a say in it.
        let is_top = is_repository && self.current_folder.starts_with(folder)
            || folder.parent().is_some_and(|above| !self.roots.hold(above));
        let outer = (!is_top).then(|| self.of(folder));
        let project = match outer {
            Some(Ok(outer)) if !outer.root.starts_with(folder) && outer.excludes(folder, true) => outer,
            _ => match (
                ProjectConfig::in_folder(folder, &self.roots, &|warning| self.warn(warning))?,
                outer,
            ) {
                (None, Some(outer)) if !is_repository => outer?,
                (config, _) => Arc::new(Project::new(folder, Some(config.unwrap_or_default()), self)?),
            },
        };
        Ok(self
            .by_folder
            .lock()
            .entry(folder.into())
            .or_insert(project)
            .clone())
    }
}

/// `path` as seen from `folder` if it is inside, with forward slashes.
pub fn relative(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder)
        .unwrap_or(path)
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}
