//! The search behind `tocopo fix`: from a failing test command to a patch that passes it.
//!
//! It traces one run to find the suspect statements, tries our model's repairs there, and then lets a
//! generator rewrite them. Each candidate is validated by running the tests in the sandbox.

mod candidates;
mod copy;
mod patch;
mod rewrite;
mod runner;
mod source;
mod suspects;
mod trace;
mod validator;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use tocopo_generate::Infiller;
use tocopo_python::Span;
use tocopo_refine::Feedback;
use tocopo_rules::ModelRepairs;
use tocopo_sandbox::Sandbox;

pub use self::patch::Patch;
use self::rewrite::Rewriter;
use self::runner::{TestRun, TestRunner, Watch};
use self::suspects::SuspectFunction;
use self::trace::TestTrace;
use self::validator::PatchValidator;

pub struct FailingProject<'a> {
    /// The tree to copy. Its path must hold no symbolic link, and the paths of files are relative to it.
    pub root: PathBuf,
    /// The shell command that runs the tests, and where in the tree it starts.
    pub command: String,
    pub directory: PathBuf,
    /// Whether a file may be edited. Tests are never edited, whatever this says.
    pub may_edit: &'a dyn Fn(&Path) -> bool,
    /// A file's text before the user's change, if there was one.
    pub text_before_change: &'a dyn Fn(&Path) -> Option<String>,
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

/// An outermost function, where it stands.
pub struct FunctionInFile<'a> {
    /// From the project's root.
    pub path: &'a Path,
    /// The whole file's.
    pub text: &'a str,
    pub span: Span,
}

/// Asks our model for repairs to each function.
pub type RepairModel<'a> = &'a dyn Fn(&[FunctionInFile]) -> Result<Vec<ModelRepairs>>;

pub struct PatchSearch<'a> {
    pub sandbox: &'a Sandbox,
    pub model: RepairModel<'a>,
    pub infiller: Option<&'a Infiller>,
    pub options: &'a SearchOptions,
    /// Called with one line of progress for each run of the tests.
    pub progress: &'a dyn Fn(&str),
}

pub struct SearchResult {
    pub outcome: SearchOutcome,
    /// How often the test command was run, the first run included.
    pub runs: usize,
    /// A file that may decide the tests, and is no longer as it was copied.
    pub edited_meanwhile: Option<PathBuf>,
}

pub enum SearchOutcome {
    AlreadyPassing,
    Repaired(Patch),
    /// Holds the end of the first run's output.
    NotRepaired(String),
}

impl PatchSearch<'_> {
    pub fn run(&self, project: &FailingProject) -> Result<SearchResult> {
        let mut runner = TestRunner::new(self.sandbox, project)?;
        let first_run = runner.run(None, Watch::Lines)?;
        if first_run.outcome.passed() {
            check_pass(&first_run)?;
            return Ok(SearchResult {
                outcome: SearchOutcome::AlreadyPassing,
                runs: runner.runs,
                edited_meanwhile: None,
            });
        }
        check_usable(&first_run)?;
        (self.progress)(&format!("run 1: {}", first_run.summary()));
        let suspects = suspects::find(project, &first_run.trace);
        if suspects.is_empty() {
            bail!(
                "the tests fail without running any function in {} that may be edited. If they import an \
                 installed copy of the project, install it with `pip install -e`, or set PYTHONPATH in the \
                 command.\n{}",
                project.root.display(),
                first_run.tail()
            );
        }
        let mut validator = PatchValidator::new(runner, &first_run, self.progress);
        self.try_all(&suspects, &mut validator)?;
        let outcome = validator.passing_patch.map_or_else(
            || SearchOutcome::NotRepaired(first_run.tail()),
            SearchOutcome::Repaired,
        );
        Ok(SearchResult {
            outcome,
            runs: validator.runner.runs,
            edited_meanwhile: validator.runner.edited_meanwhile()?,
        })
    }

    fn try_all(&self, suspects: &[SuspectFunction], validator: &mut PatchValidator) -> Result<()> {
        let functions = suspects
            .iter()
            .map(|SuspectFunction { file, span, .. }| FunctionInFile {
                path: &file.path,
                text: &file.text,
                span: *span,
            });
        let predictions = (self.model)(&Vec::from_iter(functions))?;
        let candidates = candidates::rank(suspects, predictions);
        for candidate in &candidates {
            if validator.passing_patch.is_none() && validator.runner.runs <= self.options.candidates {
                validator.check(candidate.suspect, &candidate.edit)?;
            }
        }
        match self.infiller.filter(|_| validator.passing_patch.is_none()) {
            Some(infiller) => Rewriter {
                infiller,
                options: self.options,
            }
            .run(suspects, &candidates, validator),
            None => Ok(()),
        }
    }
}

/// Fails if the command could not test anything, which no patch would change.
fn check_usable(run: &TestRun) -> Result<()> {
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
        run.outcome.exit_reason,
        run.tail()
    )
}

/// Fails if the command exited with 0, though its tests did not pass.
fn check_pass(run: &TestRun) -> Result<()> {
    let trace = &run.trace;
    let cause = if trace.failures().next().is_some() {
        format!(
            "a test failed ({}). A pipe or `|| true` hides the status of the tests, so leave it out",
            run.summary()
        )
    } else if trace.is_empty {
        "it found no tests to run".into()
    } else if !trace.is_script() && !trace.tests.values().any(TestTrace::has_passed) {
        "every test was skipped. The sandbox may lack what they need: see --allow-read and --env".into()
    } else {
        return Ok(());
    };
    bail!(
        "the test command exited with status 0, but {cause}.\n{}",
        run.tail()
    )
}
