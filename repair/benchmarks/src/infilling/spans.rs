//! HumanEval's infilling sets (Bavarian et al. 2022): single lines, several lines, and random spans.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use tocopo_datasets::input;
use tocopo_generate::InfillOptions;
use tocopo_sandbox::SandboxOptions;

use super::methods::MethodOptions;
use crate::{BenchmarkReport, EvaluationSession, Harness, SessionOptions, read_records};

#[derive(clap::Args)]
pub struct SpansArguments {
    /// One of HumanEval's infilling sets, gzipped or not.
    file: PathBuf,
    /// Uses no generator: runs the true spans, which should pass, and broken ones, which should fail.
    #[arg(long)]
    references: bool,
    #[command(flatten)]
    session: SessionOptions,
    #[command(flatten)]
    methods: MethodOptions,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

#[derive(Deserialize)]
struct SpanProblem {
    task_id: String,
    entry_point: String,
    prompt: String,
    suffix: String,
    canonical_solution: String,
    test: String,
}

impl SpansArguments {
    pub fn run(&self) -> Result<()> {
        let session = self.session.open()?;
        let problems = read_records(&self.file, Ok::<SpanProblem, _>)?;
        // This is decided for the whole set, since a random span may be whole lines by chance.
        let whole_lines = problems.iter().all(SpanProblem::is_whole_lines);
        let (problems, subset) = session.subset(problems, |problem| &problem.task_id);
        let harness = Harness::open(&self.sandbox, session.store.clone())?;
        let title = format!("{}, {subset}", input::name(&self.file));
        let ids = problems.iter().map(|problem| problem.task_id.clone()).collect();
        if self.references {
            return check_references(&session, &harness, &problems, BenchmarkReport::new(title, ids));
        }

        let methods = self.methods.open(&session)?;
        let marks = session.map("infilling", &problems, |problem| {
            let lines = NonZeroUsize::new(problem.lines(whole_lines));
            let pieces = [&problem.prompt, &problem.suffix];
            let fills = methods.fills(|infiller, request| {
                infiller.infill(
                    &pieces,
                    &InfillOptions {
                        lines,
                        whole_lines,
                        ..request
                    },
                )
            })?;
            fills.iter().map(|fill| problem.marks(&harness, fill)).collect()
        })?;
        let mut report = BenchmarkReport::new(format!("{title}, by {}", methods.generator_name()), ids);
        methods.add_rows(
            &mut report,
            ["pass rate", "exact match", "edit similarity"],
            &marks,
        );
        session.publish(&report)
    }
}

fn check_references(
    session: &EvaluationSession,
    harness: &Harness,
    problems: &[SpanProblem],
    mut report: BenchmarkReport,
) -> Result<()> {
    let marks = session.map("running", problems, |problem| {
        let span = &problem.canonical_solution;
        let wrong = format!(
            "\n\ndef {}(*arguments):\n    return 'wrong'\n",
            problem.entry_point
        );
        Ok([
            problem.passes(harness, &problem.program(span))?,
            problem.passes(harness, &(problem.program(span) + &wrong))?,
        ])
    })?;
    for (column, name) in ["true spans", "with a wrong result"].into_iter().enumerate() {
        report.add(name, marks.iter().map(|marks| marks[column]), &[]);
    }
    session.publish(&report)
}

impl SpanProblem {
    fn is_whole_lines(&self) -> bool {
        self.prompt.ends_with('\n') && self.canonical_solution.ends_with('\n')
    }

    /// InCoder tells left-to-right how many lines to write. Here every method is told.
    fn lines(&self, whole_lines: bool) -> usize {
        self.canonical_solution.matches('\n').count() + usize::from(!whole_lines)
    }

    fn program(&self, fill: &str) -> String {
        [&self.prompt, fill, &self.suffix].concat()
    }

    fn passes(&self, harness: &Harness, program: &str) -> Result<bool> {
        harness.passes(
            program,
            "",
            &format!("{}\ncheck({})\n", self.test, self.entry_point),
        )
    }

    fn marks(&self, harness: &Harness, fill: &str) -> Result<[f64; 3]> {
        let span = &self.canonical_solution;
        let passes = self.passes(harness, &self.program(fill))?;
        Ok([
            passes.into(),
            (fill.trim_end() == span.trim_end()).into(),
            edit_similarity(fill, span),
        ])
    }
}

/// One minus the edit distance over the longer length, in characters. Runs of white space count as one space,
/// because indentation is too easy to get right.
fn edit_similarity(fill: &str, span: &str) -> f64 {
    let [fill, span] = [fill, span].map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
    strsim::normalized_levenshtein(&fill, &span)
}
