//! From a failing test command to a patch that passes it.

mod candidates;
mod copy;
mod judge;
mod patch;
mod rewrite;
mod runner;
mod source;
mod suspects;
mod trace;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use tocopo_generate::Infiller;
use tocopo_refine::Feedback;
use tocopo_sandbox::Sandbox;

pub use self::candidates::ModelRepairs;
use self::judge::Judge;
pub use self::patch::Patch;
use self::rewrite::Rewriter;
use self::runner::{Run, Runner};
use self::suspects::Suspect;

pub struct FailingProject<'a> {
    /// The tree to copy, without links in its path. Other paths of files count from it.
    pub root: PathBuf,
    /// The shell command that runs the tests, and where in the tree it starts.
    pub command: String,
    pub directory: PathBuf,
    /// Tests are never edited, whatever this says.
    pub may_edit: &'a dyn Fn(&Path) -> bool,
    /// A file's text before the user's change, if there was one.
    pub earlier: &'a dyn Fn(&Path) -> Option<String>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Search")]
pub struct SearchOptions {
    /// How many of our own model's repairs to try.
    #[arg(long, value_name = "COUNT", default_value_t = 30)]
    pub candidates: usize,
    /// How many suspect statements a generator writes anew.
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    pub holes: usize,
    /// How many times it writes each.
    #[arg(long, value_name = "COUNT", default_value = "4")]
    pub samples: NonZeroUsize,
    /// How many times it may then revise each of their functions. This needs a model that can chat.
    #[arg(long, value_name = "COUNT", default_value_t = 2)]
    pub turns: usize,
    /// What it is told about an attempt that fails.
    #[arg(long, value_enum, value_name = "KIND", default_value = "unit-test")]
    pub feedback: Feedback,
}

/// Gives our model's opinion of each function's text.
pub type Model<'a> = &'a dyn Fn(&[&str]) -> Result<Vec<ModelRepairs>>;

pub struct PatchSearch<'a> {
    pub sandbox: &'a Sandbox,
    pub model: Model<'a>,
    pub infiller: Option<&'a Infiller>,
    pub options: &'a SearchOptions,
    /// Hears a line about each run.
    pub progress: &'a dyn Fn(&str),
}

pub struct SearchResult {
    pub finding: SearchOutcome,
    /// Of the test command, the first included.
    pub runs: usize,
}

pub enum SearchOutcome {
    AlreadyPassing,
    Repaired(Patch),
    /// With the end of the first run's output.
    NotRepaired(String),
}

impl PatchSearch<'_> {
    pub fn run(&self, project: &FailingProject) -> Result<SearchResult> {
        let mut runner = Runner::new(self.sandbox, project)?;
        let first = runner.run(None, true)?;
        if first.outcome.passed() {
            return Ok(SearchResult {
                finding: SearchOutcome::AlreadyPassing,
                runs: runner.runs,
            });
        }
        check_usable(&first)?;
        (self.progress)(&format!("run 1: {}", first.summary()));
        let suspects = suspects::find(project, &first.trace);
        if suspects.is_empty() {
            bail!(
                "the tests fail without running any function in {} that may be edited. If they import an \
                 installed copy of the project, install it with `pip install -e`, or set PYTHONPATH in the \
                 command.\n{}",
                project.root.display(),
                first.tail()
            );
        }
        let mut judge = Judge::new(runner, &first, self.progress);
        self.try_all(&suspects, &mut judge)?;
        let finding = judge.proved.map_or_else(
            || SearchOutcome::NotRepaired(first.tail()),
            SearchOutcome::Repaired,
        );
        Ok(SearchResult {
            finding,
            runs: judge.runner.runs,
        })
    }

    fn try_all(&self, suspects: &[Suspect], judge: &mut Judge) -> Result<()> {
        let opinions = (self.model)(&Vec::from_iter(suspects.iter().map(Suspect::text)))?;
        let candidates = candidates::rank(suspects, opinions);
        for candidate in &candidates {
            if judge.proved.is_none() && judge.runner.runs <= self.options.candidates {
                judge.check(candidate.suspect, &candidate.edit)?;
            }
        }
        match self.infiller.filter(|_| judge.proved.is_none()) {
            Some(infiller) => Rewriter {
                infiller,
                options: self.options,
            }
            .run(suspects, &candidates, judge),
            None => Ok(()),
        }
    }
}

/// Tells a command that cannot test anything from tests that fail.
fn check_usable(run: &Run) -> Result<()> {
    let cause = if matches!(run.outcome.exit_code(), Some(126 | 127)) {
        "it could not be run. A program outside the project and its Python may need --allow-read"
    } else if run.trace.begun == 0 {
        "it started no Python that could be watched. That must keep its environment: no -E, -I or -S"
    } else if run.trace.is_empty && run.trace.failures().next().is_none() {
        "it found no tests to run"
    } else {
        return Ok(());
    };
    bail!(
        "the test command {}, and {cause}.\n{}",
        run.outcome.ending,
        run.tail()
    )
}
