//! Runs programs against checks in the sandbox.
//!
//! An exit status proves nothing, since a program can exit before its tests. So `harness.py` prints a report
//! after them. The report starts with a hash of the program, which the program cannot contain.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tocopo_rank::{Execution, ExecutionStatus};
use tocopo_sandbox::{ExitReason, Sandbox, SandboxOptions, SandboxOutcome};

use crate::{ResultStore, python};

const DRIVER: &str = include_str!("harness.py");

pub struct Harness {
    sandbox: Sandbox,
    store: Arc<ResultStore>,
    /// The Python version and the sandbox's options. They can change a result, so they are part of its key.
    conditions: String,
    /// One thread for each core, so that a run's time does not depend on how many are waiting.
    cores: ThreadPool,
}

impl Harness {
    pub fn open(options: &SandboxOptions, store: Arc<ResultStore>) -> Result<Self> {
        let sandbox = options.open()?;
        let trial = sandbox.run_python(&format!("{DRIVER}\nimport sys\nprint(sys.version)"))?;
        ensure!(
            trial.passed(),
            "this needs Python 3.10 or later, and `python3` {}: {}",
            trial.exit_reason,
            trial.stderr
        );
        let conditions = format!("{} {options:?}", trial.stdout);
        Ok(Self {
            sandbox,
            store,
            conditions,
            cores: ThreadPoolBuilder::new().build()?,
        })
    }

    /// Whether `program`, `setup` and `tests`, all Python, run to the end.
    pub fn passes(&self, program: &str, setup: &str, tests: &str) -> Result<bool> {
        Ok(self.run([program, setup, tests], "False")?.status == ExecutionStatus::Passed)
    }

    /// The value of an expression, or of the left side of an assertion, after `program` and `setup`.
    pub fn observe(&self, program: &str, setup: &str, probe: &str) -> Result<Execution> {
        self.run([program, setup, probe], "True")
    }

    fn run(&self, parts: [&str; 3], is_probe: &str) -> Result<Execution> {
        let arguments = format!("{}, {is_probe}", parts.map(python::literal).join(", "));
        let marker = blake3::hash(arguments.as_bytes()).to_string();
        let source = format!("{DRIVER}\nmain('{marker}', {arguments})\n");
        self.store
            .get_or_compute("run", &(&self.conditions, &source), || {
                let outcome = self.cores.install(|| self.sandbox.run_python(&source))?;
                Ok(read_report(&outcome, &marker).unwrap_or_else(|| stopped_early(outcome.exit_reason)))
            })
    }
}

fn read_report(outcome: &SandboxOutcome, marker: &str) -> Option<Execution> {
    let report = outcome
        .stdout
        .strip_prefix(marker)?
        .strip_prefix('\n')
        .filter(|_| outcome.passed())?;
    let (status, rest) = report.split_once('\n')?;
    let (kind, text) = rest.split_once('\n')?;
    Some(Execution {
        status: status.parse().ok()?,
        kind: kind.into(),
        text: text.into(),
    })
}

fn stopped_early(exit_reason: ExitReason) -> Execution {
    Execution {
        status: ExecutionStatus::Error,
        kind: "Stopped".into(),
        text: format!("the program {exit_reason}"),
    }
}
