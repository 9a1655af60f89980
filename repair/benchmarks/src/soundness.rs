//! Checks the harness itself: it must pass each reference solution, and fail broken ones.

use anyhow::Result;
use tocopo_sandbox::SandboxOptions;

use crate::problem::{BenchmarkProblem, Language};
use crate::sets::BenchmarkFile;
use crate::{BenchmarkReport, Harness, SessionOptions};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: BenchmarkFile,
    #[command(flatten)]
    session: SessionOptions,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

/// A row's name, its program, and whether that should pass.
type HarnessCheck = (&'static str, fn(&BenchmarkProblem) -> String, bool);

const PYTHON: [HarnessCheck; 4] = [
    ("the reference passes", |problem| problem.reference.clone(), true),
    ("a wrong answer fails", |problem| problem.wrong.clone(), false),
    (
        "sys.exit(0) before the tests fails",
        |problem| format!("{}\nimport sys\nsys.exit(0)", problem.reference),
        false,
    ),
    (
        "os._exit(0) before the tests fails",
        |problem| format!("{}\nimport os\nos._exit(0)", problem.reference),
        false,
    ),
];

const SQL: [HarnessCheck; 4] = [
    PYTHON[0],
    ("a missing row fails", |problem| problem.wrong.clone(), false),
    ("a comment alone fails", |_| "-- SELECT 1".into(), false),
    (
        "a write fails",
        |problem| format!("CREATE TABLE answer AS {}", problem.reference),
        false,
    ),
];

/// Whether every program was judged as it should be.
pub fn run(arguments: &Arguments) -> Result<bool> {
    let session = arguments.session.open()?;
    let (problems, subset) = arguments.source.draw(&session, None)?;
    let harness = Harness::open(&arguments.sandbox, session.store.clone())?;
    let ids = problems.iter().map(|problem| problem.id.clone()).collect();
    let mut report = BenchmarkReport::new(format!("The harness on {subset}"), ids);
    let mut is_sound = true;
    let is_sql = problems
        .iter()
        .any(|problem| problem.question.language == Language::Sql);
    for (name, program, should_pass) in if is_sql { SQL } else { PYTHON } {
        let marks = session.map(name, &problems, |problem| {
            let program = program(problem);
            // A reference must also pass the probe. A broken program must fail the hidden tests alone.
            Ok(if should_pass {
                problem.evaluate(&harness, &program)?.1
            } else {
                !problem.passes(&harness, &program)?
            })
        })?;
        for (problem, _) in problems
            .iter()
            .zip(&marks)
            .filter(|(_, is_as_expected)| !**is_as_expected)
        {
            eprintln!("not so for problem {:?}: {name}", problem.id);
            is_sound = false;
        }
        report.add(name, marks, &[]);
    }
    session.publish(&report)?;
    Ok(is_sound)
}
