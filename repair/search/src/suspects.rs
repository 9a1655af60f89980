//! Fault localization: weighs each statement by how well a bug in it would explain the first run.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;

use tocopo_python::{LineIndex, Module, Span};

use crate::FailingProject;
use crate::source::{EditableFile, Statement, is_test};
use crate::trace::{NO_TEST, SourceLine, TestTrace, Trace};

/// The most functions that the model is asked about.
const MAX_FUNCTIONS: usize = 300;

// Each of these multiplies a statement's weight.
const RAISED_HERE: f64 = 10.0;
const IN_TRACEBACK: f64 = 3.0;
const BESIDE_TRACEBACK: f64 = 2.0;
const CHANGED: f64 = 30.0;
/// An import, a shared fixture or a cache can carry a bug to a test that never ran it.
const NOT_RUN_BY_FAILURE: f64 = 0.02;

/// A function that ran.
pub struct SuspectFunction {
    pub file: Rc<EditableFile>,
    pub span: Span,
    /// Each statement with its weight, which is 0 if it never ran.
    pub statements: Vec<(Statement, f64)>,
}

impl SuspectFunction {
    pub fn text(&self) -> &str {
        &self.file.text[self.span.range()]
    }

    /// The index of the statement at an offset in the file.
    pub fn statement_at(&self, offset: usize) -> usize {
        self.statements
            .iter()
            .rposition(|(statement, _)| statement.span.start <= offset)
            .unwrap_or(0)
    }

    fn weight(&self) -> f64 {
        self.statements
            .iter()
            .map(|(_, weight)| *weight)
            .fold(0.0, f64::max)
    }
}

/// The functions that ran and may be edited, the likeliest to hold the bug first.
pub fn find(project: &FailingProject, trace: &Trace) -> Vec<SuspectFunction> {
    let paths: BTreeSet<_> = trace.tests.values().flat_map(|test| test.lines.keys()).collect();
    let is_editable =
        |path: &Path| (project.may_edit)(path) && !is_test(path) && !trace.test_files.contains(path);
    let files = paths.into_iter().filter(|path| is_editable(path));
    let localizer = FaultLocalizer::new(trace);
    let mut suspects = Vec::new();
    for file in files
        .filter_map(|path| EditableFile::read(&project.root, path))
        .map(Rc::new)
    {
        let lines = LineIndex::new(&file.text);
        let changed = (project.text_before_change)(&file.path)
            .map(|old| changed_lines(&old, &file.text))
            .unwrap_or_default();
        for span in Module::split(&file.text)
            .definitions
            .iter()
            .map(|definition| definition.span)
        {
            let function = lines.line(span.start)..=lines.line(span.end);
            let weigh = |statement: Statement| {
                // A `def` runs at import, and that says nothing of its function.
                let is_head = statement.span.start == span.start && statement.lines != function;
                let is_changed = changed.range(statement.lines.clone()).next().is_some();
                let weight = localizer.coverage_weight(&file.path, &statement.lines)
                    * localizer.traceback_weight(&file.path, &statement.lines, &function)
                    * if is_changed { CHANGED } else { 1.0 };
                (statement, if is_head { 0.0 } else { weight })
            };
            let statements = file.statements(span, &lines).into_iter().map(weigh).collect();
            suspects.push(SuspectFunction {
                file: file.clone(),
                span,
                statements,
            });
        }
    }
    suspects.retain(|suspect| suspect.weight() > 0.0);
    suspects.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    suspects.truncate(MAX_FUNCTIONS);
    suspects
}

struct FaultLocalizer<'a> {
    trace: &'a Trace,
    failed: Vec<&'a TestTrace>,
}

impl<'a> FaultLocalizer<'a> {
    fn new(trace: &'a Trace) -> Self {
        let mut failed = Vec::from_iter(trace.tests.values().filter(|test| test.has_failed()));
        if failed.is_empty() {
            failed.extend(trace.tests.get(NO_TEST));
        }
        Self { trace, failed }
    }

    fn coverage_weight(&self, path: &Path, lines: &RangeInclusive<u32>) -> f64 {
        // The share of its lines that a test had run when it first reached this statement.
        let reached = |test: &TestTrace| {
            let run = test.lines.get(path)?;
            let first = lines.clone().filter_map(|line| run.get(&line)).min()?;
            Some((first + 1) as f64 / test.line_count as f64)
        };
        let covering_tests = Vec::from_iter(self.trace.tests.values().filter(|test| reached(test).is_some()));
        if covering_tests.is_empty() {
            return 0.0;
        }
        let passed = covering_tests.iter().filter(|test| test.has_passed()).count() as f64;
        let progress = Vec::from_iter(self.failed.iter().filter_map(|test| reached(test)));
        let failed = progress.len() as f64;
        let all = self.failed.len().max(1) as f64;
        // What ran early in a failing test has often got past some of its assertions.
        let lateness = 0.25 + progress.iter().sum::<f64>() / failed.max(1.0);
        let share = (failed / all).powi(2).max(NOT_RUN_BY_FAILURE);
        share * lateness * (1.0 + passed / all).powf(-1.25)
    }

    fn traceback_weight(
        &self,
        path: &Path,
        lines: &RangeInclusive<u32>,
        function: &RangeInclusive<u32>,
    ) -> f64 {
        let tracebacks = || self.trace.tests.values().map(|test| &test.frames);
        let is_in =
            |(file, line): &SourceLine, lines: &RangeInclusive<u32>| lines.contains(line) && path == file;
        if tracebacks()
            .filter_map(|frames| frames.last())
            .any(|frame| is_in(frame, lines))
        {
            RAISED_HERE
        } else if tracebacks().flatten().any(|frame| is_in(frame, lines)) {
            IN_TRACEBACK
        } else if tracebacks().flatten().any(|frame| is_in(frame, function)) {
            BESIDE_TRACEBACK
        } else {
            1.0
        }
    }
}

/// The numbers of the lines that a diff from `old` adds to `new`.
fn changed_lines(old: &str, new: &str) -> BTreeSet<u32> {
    // Git may have changed the line ends on the way to the working tree.
    let [old, new] = [old, new].map(|text| text.replace("\r\n", "\n"));
    let patch = diffy::DiffOptions::new()
        .set_context_len(0)
        .create_patch(&old, &new);
    let added = patch.hunks().iter().flat_map(|hunk| hunk.new_range().range());
    added.map(|line| line as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_copies_another_is_a_change() {
        assert_eq!(changed_lines("a\nb\nc\nd\n", "a\nb\na\nd\n"), BTreeSet::from([3]));
    }

    #[test]
    fn a_line_is_cleared_by_tests_that_pass_and_by_not_running() {
        let log = "expect a, enter a, line f 1, line f 2, ended a, \
                   expect b, enter b, line f 3, line f 2, failed b E, frame f 3, ended b";
        let mut trace = Trace::default();
        trace.add(log.split(", ").map(|entry| entry.replace(' ', "\t")));
        let localizer = FaultLocalizer::new(&trace);
        let path = Path::new("f");
        let [passing, both, failing, unrun] =
            [1, 2, 3, 4].map(|line| localizer.coverage_weight(path, &(line..=line)));
        assert!(failing > both && both > passing && passing > unrun && unrun == 0.0);
        assert_eq!(
            [2, 3].map(|line| localizer.traceback_weight(path, &(line..=line), &(1..=4))),
            [2.0, 10.0]
        );
    }
}
