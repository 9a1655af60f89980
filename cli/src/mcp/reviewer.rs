//! Runs a check for an agent, inside the folders that it was given.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::answer::Review;
use crate::analyser::AnalyserArguments;
use crate::check::{Base, Check};
use crate::project::{Overrides, Projects, Roots};
use crate::scope::FoundFiles;

pub struct Reviewer {
    pub roots: Roots,
    pub cache_folder: Option<PathBuf>,
    pub analyser: AnalyserArguments,
}

pub struct Question {
    /// None means all the roots.
    pub paths: Vec<PathBuf>,
    /// With a revision, only what has changed since is reviewed.
    pub base: Option<String>,
    pub overrides: Overrides,
    /// How many findings to give at most.
    pub count: usize,
}

impl Reviewer {
    /// Settings and files are read anew each time, since the agent edits them.
    pub fn review(&self, question: Question) -> Result<Review> {
        let Question {
            paths,
            base,
            overrides,
            count,
        } = question;
        ensure!(
            overrides.min_confidence.is_none_or(|p| (0.0..=1.0).contains(&p)),
            "`min_confidence` must be from 0 to 1"
        );
        let projects = Projects::within(self.roots.clone(), overrides)?;
        let named = if paths.is_empty() {
            self.roots.folders()
        } else {
            &paths
        };
        let paths = Vec::from_iter(named.iter().map(|path| projects.absolute(path)));
        paths.iter().try_for_each(|path| self.roots.check(path))?;

        let base = base.map(|revision| Base::new(&revision, &paths[0])).transpose()?;
        let found = FoundFiles::new(&paths, base.as_ref(), &projects)?;
        let check = Check {
            base: base.as_ref(),
            keeps_old_findings: base.is_none(),
            ..Check::new(&projects, &found, self.cache_folder.clone())
        };
        let (mut report, known) = self.analyser.with_one_model(|analyser| check.run(analyser))?;
        report.rename(&projects.current_folder);
        Review::of(&report, known, found.elsewhere, count)
    }
}
