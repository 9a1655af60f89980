//! Reviews one repository's past commits, each as `review` would have reviewed a pull request of it.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;
use parking_lot::Mutex;
use rayon::prelude::*;
use tocopo_mining::replay::{ReplayedBug, ReplayedCommit, ReplayedFinding};
use tocopo_mining::{History, LeftOut, MinedFix};
use tocopo_programs::git::{CommitDiff, FileDiff};
use tocopo_python::LineIndex;
use tocopo_review::Diagnostic;

use crate::analyser::{self, Analyser, OldVersion};
use crate::project::Projects;

/// An ordinary commit adds this many lines of Python. Smaller ones would flatter us, and larger ones are
/// mostly imports of whole projects.
pub const ORDINARY_LINES: RangeInclusive<usize> = 5..=400;

pub struct Replayer<'a> {
    history: &'a History,
    analyser: &'a dyn Analyser,
    projects: &'a Projects,
    progress: &'a ProgressBar,
    pub left_out: Mutex<LeftOut>,
}

impl<'a> Replayer<'a> {
    pub fn new(
        history: &'a History,
        analyser: &'a dyn Analyser,
        projects: &'a Projects,
        progress: &'a ProgressBar,
    ) -> Self {
        Self {
            history,
            analyser,
            projects,
            progress,
            left_out: Mutex::default(),
        }
    }

    fn leave_out(&self, what: &str, example: impl ToString) {
        self.left_out.lock().add(what, example);
    }

    /// Reviews the commit that brought each fix's bug in.
    pub fn bugs(&self, fixes: &[&MinedFix]) -> Result<Vec<ReplayedBug>> {
        let replay = |fix: &&MinedFix| self.bug(fix).inspect(|_| self.progress.inc(1)).transpose();
        fixes.par_iter().filter_map(replay).collect()
    }

    fn bug(&self, fix: &MinedFix) -> Result<Option<ReplayedBug>> {
        let arrival = match self.history.arrival(fix) {
            Ok(Some(arrival)) => arrival,
            Ok(None) => {
                self.leave_out("bugs that cannot be traced to one commit", &fix.pointer);
                return Ok(None);
            }
            Err(error) => {
                self.leave_out(
                    "bugs whose history cannot be read",
                    format!("{}: {error:#}", fix.pointer),
                );
                return Ok(None);
            }
        };
        let is_its_repair = |diagnostic: &Diagnostic| {
            diagnostic.span == arrival.span && diagnostic.replacement == arrival.replacement
        };
        let found = self.findings(&arrival.commit, &arrival.file, is_its_repair)?;
        Ok(Some(ReplayedBug {
            fix: fix.pointer.clone(),
            rule: fix.rule.clone(),
            arrival: arrival.commit,
            finding: found.into_iter().next(),
        }))
    }

    /// Reviews up to `count` commits that are not `arrivals`. The same history always gives the same ones.
    pub fn ordinary_commits(&self, count: usize, arrivals: &HashSet<&str>) -> Result<Vec<ReplayedCommit>> {
        let repository = &self.history.repository;
        let mut ids = repository.commit_ids()?;
        // Ids are hashes, so their order is as good as a random one.
        ids.sort_unstable();
        let mut chosen: Vec<(String, CommitDiff)> = Vec::new();
        for id in ids.into_iter().filter(|id| !arrivals.contains(id.as_str())) {
            if chosen.len() == count {
                break;
            }
            match repository.commit_diff(&id) {
                Ok(diff) if ORDINARY_LINES.contains(&diff.added_lines) => chosen.push((id, diff)),
                Ok(_) => {}
                Err(error) => self.leave_out("commits that cannot be read", format!("{id:.10}: {error:#}")),
            }
        }
        let replay = |(commit, diff): (String, CommitDiff)| {
            let mut findings = Vec::new();
            for file in &diff.files {
                findings.extend(self.findings(&commit, file, |_| true)?);
            }
            self.progress.inc(1);
            Ok(ReplayedCommit {
                repository: self.history.name.clone(),
                commit,
                findings,
            })
        };
        chosen.into_par_iter().map(replay).collect()
    }

    /// The wanted findings that a review of `commit` gives for one file, under the checkout's present settings.
    fn findings(
        &self,
        commit: &str,
        file: &FileDiff,
        is_wanted: impl Fn(&Diagnostic) -> bool,
    ) -> Result<Vec<ReplayedFinding>> {
        let FileDiff { path, old_path } = file;
        let skip = |what: &str| {
            self.leave_out(what, path);
            Ok(Vec::new())
        };
        let repository = &self.history.repository;
        let location = repository.root.join(path);
        let project = self.projects.of(&location)?;
        if let Some(reason) = self.history.exclusions.reason_to_skip(path) {
            return skip(reason);
        } else if project.excludes(&location, false)
            || Path::new(path).iter().any(crate::check::is_tool_folder)
        {
            return skip("files that a review excludes");
        }
        let new = repository.file_at(commit, Path::new(path));
        let old = old_path
            .as_ref()
            .map(|path| repository.file_at(&format!("{commit}^"), Path::new(path)));
        let (Ok(new), Ok(old)) = (new, old.transpose()) else {
            return skip("files that this copy of the repository lacks");
        };
        let Ok(text) = tocopo_python::decode(&new) else {
            return skip("files that cannot be decoded");
        };
        let source = analyser::source_file(project.name_of(&location), &text, OldVersion::of(old.as_deref()));
        let result = self.analyser.review(&project.settings, vec![source])?.remove(0);
        if let Some(error) = &result.error {
            return skip(&format!("files with the error `{}`", error.code));
        }
        for skipped in &result.skipped {
            self.leave_out(
                &format!("pieces of code skipped as `{}`", skipped.code),
                format!("{commit:.10} {path}:{}", skipped.line),
            );
        }
        let lines = LineIndex::new(&text);
        let wanted = result
            .diagnostics
            .into_iter()
            .filter(|diagnostic| diagnostic.is_finding() && is_wanted(diagnostic));
        let replayed = |Diagnostic {
                            rule,
                            message,
                            confidence,
                            span,
                            changed,
                            ..
                        }| ReplayedFinding {
            path: path.clone(),
            line: lines.line(span.start),
            rule,
            message,
            confidence,
            changed,
        };
        Ok(wanted.map(replayed).collect())
    }
}
