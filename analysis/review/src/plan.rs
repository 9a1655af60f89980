//! One file's way from its source to its findings.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use tocopo_index::Facts;
use tocopo_python::{Deadline, LineIndex};
use tocopo_rules::{FunctionQuery, TaskOutcome};

use crate::changes::ChangedLines;
use crate::document::{Document, Found};
use crate::statements::StatementCounts;
use crate::{Diagnostic, FileError, FileReview, Reviewer, SourceFile, SourceLimits, breadth};

/// A file whose functions wait for the model's answers.
pub struct FilePlan {
    path: String,
    new: Document,
    /// Only the functions whose names the changed ones have.
    base: Option<Document>,
    changed_lines: Option<ChangedLines>,
    keeps_old_findings: bool,
}

impl FilePlan {
    /// How many of the network's proposals for a function are weighed.
    pub const TOP_K: usize = 3;

    pub(crate) fn new(file: SourceFile, limits: &SourceLimits) -> Result<Self, FileError> {
        let SourceFile {
            path,
            source,
            changed_lines,
            base_source,
            keeps_old_findings,
            only_function,
            facts,
            base_facts,
        } = file;
        let changed_lines = changed_lines.map(ChangedLines::new).transpose()?;
        let read = |source, facts| Document::read(&path, source, facts, only_function.as_deref(), limits);
        let mut new = read(source, facts)?;
        // An old file that cannot be read had no findings.
        let mut base = base_source.and_then(|source| read(source, base_facts).ok());
        if let Some(base) = &mut base {
            base.keep_functions_of(&new, changed_lines.as_ref());
        }
        if let Some(changed_lines) = changed_lines.as_ref().filter(|_| !keeps_old_findings) {
            new.keep_touched(changed_lines);
        }
        Ok(Self {
            path,
            new,
            base,
            changed_lines,
            keeps_old_findings,
        })
    }

    /// How many functions and windows the model will be asked about, in both versions.
    pub fn functions(&self) -> usize {
        self.new.subjects() + self.base.as_ref().map_or(0, Document::subjects)
    }

    /// The Python text that offsets count in: the file's, or each code cell's with its number.
    pub fn texts(&self) -> impl Iterator<Item = (Option<u32>, &str)> {
        self.new.texts()
    }

    /// Gives facts to each version that came without. `facts_of` takes the path and the version's text.
    pub fn index(&mut self, facts_of: &dyn Fn(&str, &str) -> Arc<Facts>) {
        for document in [&mut self.new].into_iter().chain(&mut self.base) {
            document.index(&|text| facts_of(&self.path, text));
        }
    }

    pub fn queries(&mut self, reviewer: &Reviewer) -> Vec<FunctionQuery> {
        self.index(&|path, text| {
            Facts::of_text(
                path,
                text,
                breadth(reviewer.task),
                Deadline::after(reviewer.limits.parse_time),
            )
            .into()
        });
        let screen = reviewer.judge.screen.filter(|_| !self.has_change());
        let mut queries = Vec::with_capacity(self.functions());
        for document in [&mut self.new].into_iter().chain(&mut self.base) {
            document.add_queries(reviewer, screen, &mut queries);
        }
        queries
    }

    /// Takes one of `outcomes` for each of [`Self::queries`], in order.
    pub fn finish(
        &self,
        reviewer: &Reviewer,
        outcomes: &mut impl Iterator<Item = TaskOutcome>,
    ) -> Result<FileReview, FileError> {
        let thresholds = &reviewer.thresholds;
        let least = thresholds.least(self.has_change());
        let second_reading = reviewer.second_reading.as_ref();
        let least = second_reading.map_or(least, |reading| reading.floor(least).min(least));
        let (mut review, found) = self.new.review(&self.path, reviewer, least, outcomes);
        // The old file's proposals count however unsure they are. Otherwise any edit nearby could lift one
        // over its threshold, and the change would be blamed for code that it did not write.
        let least = if found.is_empty() { f32::INFINITY } else { 0.0 };
        let old = self
            .base
            .as_ref()
            .map(|base| base.review(&self.path, reviewer, least, outcomes).1);
        let old = old
            .iter()
            .flatten()
            .filter(|old| old.diagnostic.suppressed_by.is_none());
        let old = HashMap::<_, _>::from_iter(old.map(|old| (&old.diagnostic.fingerprint, old)));

        // Advice has passed its own threshold already.
        let threshold =
            |found: &Found, is_changed: bool| found.rule.map_or(0.0, |rule| thresholds.of(rule, is_changed));
        let is_written = self.written_by_the_change();
        let has_new_callee = self.calls_changed_signature();
        for found in found {
            let has_new_callee = has_new_callee(&found);
            let is_old = old.get(&found.diagnostic.fingerprint).is_some_and(|&old| {
                old.diagnostic.confidence >= threshold(old, false)
                    || !has_new_callee && is_same_repair(&old.diagnostic, &found.diagnostic)
            });
            let changed = found.rule.is_some() && !is_old && (has_new_callee || is_written(&found));
            if is_old && !self.keeps_old_findings || found.is_screened_out && !changed {
                continue;
            }
            let threshold = threshold(&found, changed);
            let mut diagnostic = Diagnostic {
                changed,
                ..found.diagnostic
            };
            if let Some(reading) =
                second_reading.filter(|reading| diagnostic.confidence >= reading.floor(threshold))
            {
                let text = self.texts().find(|&(cell, _)| cell == diagnostic.cell);
                reading.confirm(
                    &mut diagnostic,
                    text.map_or("", |(_, text)| text),
                    self.new.facts(found.number),
                )?;
            }
            review
                .diagnostics
                .extend((diagnostic.confidence >= threshold).then_some(diagnostic));
        }
        Ok(review)
    }

    fn has_change(&self) -> bool {
        self.base.is_some() || self.changed_lines.is_some()
    }

    /// Tells whether the change under review wrote a finding's statement.
    fn written_by_the_change(&self) -> impl Fn(&Found) -> bool {
        let counts = |document: &Document| StatementCounts::of(document.texts().map(|(_, text)| text));
        let statements =
            LazyCell::new(move || self.base.as_ref().map(|base| (counts(&self.new), counts(base))));
        let lines = LazyCell::new(|| self.new.texts().next().map(|(_, text)| LineIndex::new(text)));
        move |Found {
                  diagnostic,
                  statement,
                  ..
              }| match (&*statements, &self.changed_lines) {
            (Some((new, old)), _) => new.has_gained(old, &diagnostic.function, statement),
            // The lines of a notebook's JSON say nothing of one statement, unless the whole notebook is new.
            (None, Some(changed)) if diagnostic.cell.is_some() => changed.cover_everything(),
            (None, Some(changed)) => lines
                .as_ref()
                .is_some_and(|lines| changed.touch(lines, diagnostic.span)),
            (None, None) => false,
        }
    }

    /// Tells whether a finding is in a call whose callee's parameters the change has moved.
    fn calls_changed_signature(&self) -> impl Fn(&Found) -> bool {
        let old =
            LazyCell::new(|| HashMap::<_, _>::from_iter(self.base.iter().flat_map(Document::facts_by_name)));
        move |Found {
                  diagnostic,
                  number,
                  call,
                  ..
              }| {
            let callees = call.as_ref().and_then(|callee| {
                let then = old.get(diagnostic.function.as_str())?.callees.get(callee)?;
                Some((self.new.facts(*number).callees.get(callee)?, then))
            });
            callees.is_some_and(|(now, then)| now.displaces(then))
        }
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
