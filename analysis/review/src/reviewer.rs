//! A review's settings, and how it plans a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use tocopo_index::Facts;
use tocopo_manifest::{Calibration, Manifest};
use tocopo_rules::{FunctionQuery, Rule, Screen, Task, TaskOptions, TrainedRules};

use crate::judge::{self, Judge};
use crate::second_reading::SecondReading;
use crate::{
    AdviceKind, FileError, FilePlan, LineRange, SecondReader, Sensitivity, SettingsError, SourceLimits,
    Subject, Thresholds,
};

/// What a user can ask of a review.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ReviewSettings {
    /// By default, the rules that the bundle has on.
    pub rules: Option<Vec<String>>,
    /// Replaces every rule's threshold.
    pub min_confidence: Option<f32>,
    pub sensitivity: Sensitivity,
    /// For some rules, in place of that.
    pub rule_sensitivity: BTreeMap<String, Sensitivity>,
    pub advice: Vec<AdviceKind>,
    /// Whether the findings that comments silence are given too, marked as such.
    pub shows_suppressed: bool,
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
    /// Only the functions of this qualified name are looked at, whatever else is asked. An editor wants no more
    /// after a keystroke.
    pub only_function: Option<String>,
    /// What its project says of it. Without them, it is a project of its own.
    pub facts: Option<Arc<Facts>>,
    /// The same, before the change.
    pub base_facts: Option<Arc<Facts>>,
}

/// One bundle's review, under one user's settings.
pub struct Reviewer {
    pub(crate) task: Task,
    pub(crate) judge: Judge,
    pub(crate) second_reading: Option<SecondReading>,
    pub(crate) thresholds: Thresholds,
    pub(crate) advice: Vec<AdviceKind>,
    pub(crate) shows_suppressed: bool,
    /// It has the thresholds for advice.
    pub(crate) calibration: Calibration,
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
        reader: Option<Arc<dyn SecondReader>>,
    ) -> Result<Self, SettingsError> {
        let second_reading = |reader| {
            let weights = judge::trained(manifest, task).and_then(|judge| judge.reader);
            Ok(SecondReading {
                reader,
                weights: weights.ok_or(SettingsError::NoReaderWeights)?,
            })
        };
        Ok(Self {
            task,
            trained_rules: TrainedRules::named(&manifest.description.rules),
            judge: Judge::of(
                manifest,
                task,
                settings.min_confidence.is_none() && reader.is_none(),
            ),
            second_reading: reader.map(second_reading).transpose()?,
            thresholds: Thresholds::new(manifest, task, settings)?,
            advice: settings.advice.clone(),
            shows_suppressed: settings.shows_suppressed,
            calibration: manifest.calibration.clone(),
            limits,
        })
    }

    /// Whether finishing a plan may take seconds for each finding.
    pub fn has_second_reader(&self) -> bool {
        self.second_reading.is_some()
    }

    /// Finds the functions to analyse. It parses only the longest, since the others' facts and answers may be cached.
    pub fn plan(&self, file: SourceFile) -> Result<FilePlan, FileError> {
        FilePlan::new(file, &self.limits)
    }

    /// Whether it looks for the rule or gives the advice of that name.
    pub(crate) fn tries(&self, name: &str) -> bool {
        self.thresholds.rules().iter().any(|rule| rule.name() == name)
            || self.advice.iter().any(|kind| kind.name() == name)
    }

    pub(crate) fn tries_anything(&self) -> bool {
        !self.advice.is_empty() || self.thresholds.least(false).is_finite()
    }

    /// For the mistakes in a subject of the file with this `text`.
    pub(crate) fn query(&self, subject: Subject, text: &str, screen: Option<Screen>) -> FunctionQuery {
        let options = TaskOptions {
            context: subject.context(),
            rules: Some(self.thresholds.rules()),
            trained_rules: self.trained_rules,
            finds_several: true,
            within: subject.excerpt.map(|excerpt| excerpt.own),
            screen,
            ..TaskOptions::default()
        };
        FunctionQuery {
            task: self.task,
            source: subject.source(text).into(),
            options,
            parse_limit: self.limits.parse_time,
        }
    }

    pub(crate) fn advice_query(&self, kind: AdviceKind, source: String) -> FunctionQuery {
        FunctionQuery {
            task: kind.task(),
            source,
            options: TaskOptions::default(),
            parse_limit: self.limits.parse_time,
        }
    }

    /// The rules that the model has, whether they are on or not.
    pub(crate) fn known_rules(&self) -> Vec<Rule> {
        self.trained_rules.among(self.task.rules())
    }
}
