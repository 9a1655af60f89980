//! Decides whether a candidate mends the tests, by running them.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_python::{Edit, LineIndex};
use tocopo_refine::Verdict;

use crate::Patch;
use crate::runner::{Run, Runner};
use crate::suspects::Suspect;

/// The most of a piece of code, or of an error, in a line of progress.
const MAX_QUOTE_CHARS: usize = 100;

pub struct Judge<'a> {
    pub runner: Runner<'a>,
    pub first: &'a Run,
    /// The patch that passed, once there is one.
    pub proved: Option<Patch>,
    pub progress: &'a dyn Fn(&str),
    /// Whether the first run's failure has been seen again.
    is_reproduced: bool,
    verdicts: HashMap<(PathBuf, blake3::Hash), Verdict>,
}

impl<'a> Judge<'a> {
    pub fn new(runner: Runner<'a>, first: &'a Run, progress: &'a dyn Fn(&str)) -> Self {
        Self {
            runner,
            first,
            proved: None,
            progress,
            is_reproduced: false,
            verdicts: HashMap::new(),
        }
    }

    /// Runs the tests, unless the edit is not allowed, changes nothing, or was tried before.
    pub fn check(&mut self, suspect: &Suspect, edit: &Edit) -> Result<Verdict> {
        let patch = match suspect.file.patch(suspect.span, edit) {
            Ok(patch) if patch.after == patch.before => return Ok(Verdict::Failed(report(self.first))),
            Ok(patch) => patch,
            Err(reason) => return Ok(Verdict::Failed(format!("It cannot be used: {reason}."))),
        };
        let key = (patch.path.clone(), blake3::hash(&patch.after));
        if let Some(verdict) = self.verdicts.get(&key) {
            return Ok(verdict.clone());
        }
        // Only tracing shows where a plain script exits.
        let run = self.runner.run(Some(&patch), self.first.trace.is_script())?;
        let (news, verdict) = if !run.outcome.passed() {
            self.is_reproduced |= run.summary() == self.first.summary();
            (run.summary(), Verdict::Failed(report(&run)))
        } else if let Some(shortfall) = run.trace.shortfall(&self.first.trace) {
            (shortfall.clone(), Verdict::Failed(shortfall))
        } else {
            ("passed".into(), Verdict::Passed)
        };
        (self.progress)(&format!(
            "run {}: {}: {}",
            self.runner.runs,
            describe(suspect, edit),
            quote(&news)
        ));
        if verdict == Verdict::Passed {
            self.reproduce()?;
            self.proved = Some(patch);
        }
        self.verdicts.insert(key, verdict.clone());
        Ok(verdict)
    }

    /// A pass proves nothing if the tests would have passed anyway.
    fn reproduce(&mut self) -> Result<()> {
        if !self.is_reproduced {
            let control = self.runner.run(None, false)?;
            ensure!(
                !control.outcome.passed(),
                "the tests failed once and then passed with no change: they are flaky, or fail only when traced"
            );
            (self.progress)(&format!("run {}: without it, they fail again", self.runner.runs));
        }
        Ok(())
    }
}

pub fn report(run: &Run) -> String {
    format!("{}\n{}", run.summary(), run.tail())
}

fn describe(suspect: &Suspect, edit: &Edit) -> String {
    let file = &suspect.file;
    let line = LineIndex::new(&suspect.file.text).line(edit.span.start);
    let change = match edit.span == suspect.span {
        true => "the function rewritten".into(),
        false => format!(
            "`{}` for `{}`",
            quote(&edit.replacement),
            quote(&file.text[edit.span.range()])
        ),
    };
    format!("{}:{line}: {change}", file.path.display())
}

fn quote(text: &str) -> String {
    format!(
        "{:.MAX_QUOTE_CHARS$}",
        Vec::from_iter(text.split_whitespace()).join(" ")
    )
}
