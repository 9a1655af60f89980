//! A review's settings, and how it plans a file.

use std::sync::Arc;

use serde::Serialize;
use tocopo_index::Facts;
use tocopo_manifest::Manifest;
use tocopo_python::Context;
use tocopo_rules::{FunctionQuery, Task, TaskOptions, TrainedRules};

use crate::judge::Judge;
use crate::{
    AdviceKind, FileError, FilePlan, LineRange, Sensitivity, SettingsError, SourceLimits, Thresholds,
};

/// What a user can ask of a review.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ReviewSettings {
    /// By default, the rules that the bundle has on.
    pub rules: Option<Vec<String>>,
    /// Replaces every rule's threshold.
    pub min_confidence: Option<f32>,
    pub sensitivity: Sensitivity,
    pub advice: Vec<AdviceKind>,
}

#[derive(Clone, Debug, Default, Hash)]
pub struct SourceFile {
    /// Fingerprints hold it, and its extension tells a notebook.
    pub path: String,
    pub source: String,
    /// Only the functions that these touch are analysed. `None` means all.
    pub changed_lines: Option<Vec<LineRange>>,
    /// The file before the change. It tells which statements are new, and what it also gets is left out.
    pub base_source: Option<String>,
    /// Whether every function is analysed all the same, and old findings are reported at a scan's threshold.
    pub keeps_old_findings: bool,
    /// What its project says of it. Without them, it is a project of its own.
    pub facts: Option<Arc<Facts>>,
    /// The same, before the change.
    pub base_facts: Option<Arc<Facts>>,
}

/// One bundle's review, under one user's settings.
pub struct Reviewer {
    pub(crate) task: Task,
    pub(crate) judge: Judge,
    pub(crate) thresholds: Thresholds,
    pub(crate) advice: Vec<AdviceKind>,
    trained_rules: TrainedRules,
    pub(crate) limits: SourceLimits,
}

impl Reviewer {
    /// `task` is one of [`Task::REVIEWING`] that the bundle has.
    pub fn new(
        manifest: &Manifest,
        task: Task,
        settings: &ReviewSettings,
        limits: SourceLimits,
    ) -> Result<Self, SettingsError> {
        Ok(Self {
            task,
            trained_rules: TrainedRules::named(&manifest.description.rules),
            judge: Judge::of(manifest, task),
            thresholds: Thresholds::new(manifest, task, settings)?,
            advice: settings.advice.clone(),
            limits,
        })
    }

    /// Finds the functions to analyse. It parses none of them, since their facts and answers may be cached.
    pub fn plan(&self, file: SourceFile) -> Result<FilePlan, FileError> {
        FilePlan::new(file, &self.limits)
    }

    pub(crate) fn query(&self, task: Task, source: String, context: Context) -> FunctionQuery {
        let rules = (task == self.task).then(|| self.thresholds.rules());
        let options = TaskOptions {
            context,
            rules,
            trained_rules: self.trained_rules,
            ..TaskOptions::default()
        };
        FunctionQuery {
            task,
            source,
            options,
            parse_limit: self.limits.parse_time,
        }
    }
}
