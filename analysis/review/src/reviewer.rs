//! A review's settings, and each file's way from its source to its findings.

use std::cell::LazyCell;
use std::collections::HashMap;

use serde::Serialize;
use tocopo_manifest::{Manifest, Prior};
use tocopo_python::{Context, LineIndex};
use tocopo_rules::{FunctionQuery, Task, TaskOptions, TaskOutcome, TrainedRules};

use crate::changes::{ChangedLines, StatementCounts};
use crate::document::{Document, Place};
use crate::{
    AdviceKind, Diagnostic, FileError, FileReview, LineRange, Sensitivity, SettingsError, SourceLimits,
    Thresholds, prior,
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

#[derive(Clone, Debug, Default)]
pub struct SourceFile {
    /// Fingerprints hold it, and its extension tells a notebook.
    pub path: String,
    pub source: String,
    /// Only the functions that these touch are analysed. `None` means all.
    pub changed_lines: Option<Vec<LineRange>>,
    /// The file before the change. It tells which statements are new, and what it also gets is left out.
    pub base_source: Option<String>,
}

/// One bundle's review, under one user's settings.
pub struct Reviewer {
    pub(crate) task: Task,
    pub(crate) prior: Option<Prior>,
    pub(crate) thresholds: Thresholds,
    pub(crate) advice: Vec<AdviceKind>,
    trained_rules: TrainedRules,
    limits: SourceLimits,
}

impl Reviewer {
    /// `task` is one of [`Task::REVIEWING`] that the bundle has.
    pub fn new(
        manifest: &Manifest,
        task: Task,
        settings: &ReviewSettings,
        limits: SourceLimits,
    ) -> Result<Self, SettingsError> {
        let trained_rules = TrainedRules::named(&manifest.description.rules);
        Ok(Self {
            task,
            trained_rules,
            prior: prior::for_task(manifest, task),
            thresholds: Thresholds::new(
                &manifest.calibration,
                manifest.changed_lines,
                &trained_rules.among(task.rules()),
                settings,
            )?,
            advice: settings.advice.clone(),
            limits,
        })
    }

    /// Finds the functions to analyse. It parses none of them, since their answers may be cached.
    pub fn plan(&self, file: SourceFile) -> Result<FilePlan, FileError> {
        let SourceFile {
            path,
            source,
            changed_lines,
            base_source,
        } = file;
        let changed_lines = changed_lines.map(ChangedLines::new).transpose()?;
        let mut new = Document::read(&path, source, &self.limits)?;
        if let Some(changed_lines) = &changed_lines {
            new.keep_touched(changed_lines);
        }
        // An old file that cannot be read had no findings.
        let mut base = base_source.and_then(|source| Document::read(&path, source, &self.limits).ok());
        if let Some(base) = &mut base {
            base.keep_functions_of(&new);
        }
        Ok(FilePlan {
            path,
            new,
            base,
            changed_lines,
        })
    }

    /// Whether a diagnostic passes the threshold for its place. Advice has passed its own already.
    fn reports(&self, diagnostic: &Diagnostic) -> bool {
        let Diagnostic {
            rule,
            confidence,
            changed,
            ..
        } = diagnostic;
        match rule.parse() {
            Ok(rule) if *changed => self.thresholds.admit_on_changed_line(rule, *confidence),
            Ok(rule) => self.thresholds.admit(rule, *confidence),
            Err(_) => true,
        }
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

/// A file whose functions wait for the model's answers.
pub struct FilePlan {
    path: String,
    new: Document,
    /// Only the functions whose names the new version also has.
    base: Option<Document>,
    changed_lines: Option<ChangedLines>,
}

impl FilePlan {
    /// How many repairs each query needs: a function gives at most one finding.
    pub const TOP_K: usize = 1;

    /// How many functions the model will be asked about, in both versions.
    pub fn functions(&self) -> usize {
        self.new.functions() + self.base.as_ref().map_or(0, Document::functions)
    }

    /// The Python text that offsets count in: the file's, or each code cell's with its number.
    pub fn texts(&self) -> impl Iterator<Item = (Option<u32>, &str)> {
        self.new.texts()
    }

    pub fn queries(&mut self, reviewer: &Reviewer) -> Vec<FunctionQuery> {
        let mut queries = Vec::with_capacity(self.functions());
        for document in [&mut self.new].into_iter().chain(&mut self.base) {
            document.add_queries(reviewer, &mut queries);
        }
        queries
    }

    /// Takes one of `outcomes` for each of [`Self::queries`], in order.
    pub fn finish(
        &self,
        reviewer: &Reviewer,
        outcomes: &mut impl Iterator<Item = TaskOutcome>,
    ) -> FileReview {
        let thresholds = &reviewer.thresholds;
        let counts = |document: &Document| StatementCounts::of(document.texts().map(|(_, text)| text));
        let statements = LazyCell::new(|| self.base.as_ref().map(|base| (counts(&self.new), counts(base))));
        let lines = LazyCell::new(|| self.new.texts().next().map(|(_, text)| LineIndex::new(text)));
        let is_changed = |place: &Place| match (&*statements, &self.changed_lines) {
            (Some((new, old)), _) => {
                new.has_gained(old, place.function, place.module.statement(place.span.start).0)
            }
            // The lines of a notebook's JSON say nothing of one statement, unless the whole notebook is new.
            (None, Some(changed)) if place.cell.is_some() => changed.cover_everything(),
            (None, Some(changed)) => lines
                .as_ref()
                .is_some_and(|lines| changed.touch(lines, place.span)),
            (None, None) => false,
        };
        let has_change = self.base.is_some() || self.changed_lines.is_some();
        let is_worth_placing = |rule, confidence| {
            thresholds.admit(rule, confidence)
                || has_change && thresholds.admit_on_changed_line(rule, confidence)
        };
        let mut review = self
            .new
            .review(&self.path, reviewer, &is_worth_placing, &is_changed, outcomes);

        // The old file's proposals count however unsure they are. Otherwise any edit nearby could lift one
        // over its threshold, and the change would be blamed for code that it did not write.
        let old = self
            .base
            .as_ref()
            .map(|base| base.review(&self.path, reviewer, &|_, _| true, &|_| false, outcomes));
        let old = old.iter().flat_map(|review| &review.diagnostics);
        let old = HashMap::<_, _>::from_iter(old.map(|diagnostic| (&diagnostic.fingerprint, diagnostic)));
        review.diagnostics.retain(|diagnostic| {
            let is_old = old
                .get(&diagnostic.fingerprint)
                .is_some_and(|&old| is_same_repair(old, diagnostic) || reviewer.reports(old));
            !is_old && reviewer.reports(diagnostic)
        });
        review
    }
}

fn is_same_repair(a: &Diagnostic, b: &Diagnostic) -> bool {
    let squeezed = |diagnostic: &Diagnostic| {
        diagnostic
            .replacement
            .as_ref()
            .map(|text| text.split_whitespace().collect::<String>())
    };
    squeezed(a) == squeezed(b)
}
