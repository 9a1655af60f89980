//! pass@k of a generator, and how often each ranker picks a right program from its samples.

use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tocopo_datasets::Split;
use tocopo_generate::{Completion, Generator};
use tocopo_rank::{Ranker, SampledProgram, Verifier, VerifierInput};

use crate::problem::BenchmarkProblem;
use crate::sample::SampleOptions;
use crate::sets::{Benchmark, BenchmarkFile};
use crate::{BenchmarkReport, GenerateAndRunOptions, Harness, pass_at_k};

const GREEDY: &str = "greedy";
const LIKELIHOOD: &str = "likelihood";
const PER_TOKEN: &str = "likelihood per token";
const PRUNING: &str = "error pruning";
const VOTING: &str = "voting";
const SHOWN_TEST: &str = "shown test";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: BenchmarkFile,
    #[arg(long, default_value = "test")]
    split: Split,
    /// Each k of pass@k; by default 1 and --samples.
    #[arg(short, value_name = "K,...", value_delimiter = ',')]
    k: Vec<NonZeroU16>,
    /// Also ranks as LEVER does, with the verifier in this bundle.
    #[arg(long, value_name = "DIR")]
    verifier: Option<PathBuf>,
    #[command(flatten)]
    sampling: SampleOptions,
    #[command(flatten)]
    generate_and_run: GenerateAndRunOptions,
}

/// One problem's programs, the greedy one first.
struct CandidatePool {
    candidates: Vec<SampledProgram>,
    is_right: Vec<bool>,
    has_likelihoods: bool,
}

impl CandidatePool {
    fn new(problem: &BenchmarkProblem, completions: Vec<Completion>, harness: &Harness) -> Result<Self> {
        let is_scored =
            |completion: &Completion| completion.log_probability.is_some() || completion.tokens == 0;
        let has_likelihoods = completions.iter().all(is_scored) && completions.iter().any(|c| c.tokens > 0);
        let evaluate = |Completion {
                            text,
                            tokens,
                            log_probability,
                            ..
                        }| {
            let (execution, is_right) = problem.evaluate(harness, &text)?;
            let log_probability = log_probability.unwrap_or(f64::NEG_INFINITY);
            Ok((
                SampledProgram {
                    program: text,
                    log_probability,
                    tokens,
                    execution,
                },
                is_right,
            ))
        };
        let (candidates, is_right) = completions.into_iter().map(evaluate).collect::<Result<_>>()?;
        Ok(Self {
            candidates,
            is_right,
            has_likelihoods,
        })
    }

    fn picks_right(&self, ranker: Ranker) -> bool {
        ranker
            .choose(&self.candidates)
            .is_some_and(|index| self.is_right[index])
    }

    fn pass_at(&self, k: usize) -> f64 {
        let samples = &self.is_right[1..];
        pass_at_k(
            samples.len(),
            samples.iter().filter(|&&is_right| is_right).count(),
            k,
        )
    }

    fn verifier_picks_right(&self, problem: &BenchmarkProblem, verifier: &Verifier) -> Result<bool> {
        let text = &problem.question.text;
        let graph = |SampledProgram {
                         program, execution, ..
                     }: &SampledProgram| {
            VerifierInput {
                text,
                program,
                execution,
            }
            .graph()
        };
        Ok(self.picks_right(Ranker::Lever(
            &verifier.verify(self.candidates.iter().map(graph))?,
        )))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let SampleOptions {
        samples, temperature, ..
    } = arguments.sampling;
    let mut ks = if arguments.k.is_empty() {
        vec![NonZeroU16::MIN, samples]
    } else {
        arguments.k.clone()
    };
    ks.dedup();
    ensure!(
        ks.iter().all(|&k| k <= samples),
        "pass@k needs at least k samples, and --samples is {samples}"
    );
    let verifier = arguments.verifier.as_deref().map(Verifier::load).transpose()?;
    let (session, generator, harness) = arguments.generate_and_run.open()?;
    let (problems, subset) = arguments.source.draw(&session, Some(arguments.split))?;

    let pools = session.map("sampled and run", &problems, |problem| {
        let completions =
            arguments
                .sampling
                .draw(&generator, &problem.question, session.seed(&problem.id))?;
        CandidatePool::new(problem, completions, &harness)
    })?;

    let title = format!(
        "{} on {subset}; {samples} samples at temperature {temperature}",
        generator.name()
    );
    let mut report = BenchmarkReport::new(title, problems.iter().map(|problem| problem.id.clone()).collect());
    for k in ks {
        report.add(
            &format!("pass@{k}"),
            pools.iter().map(|pool| pool.pass_at(k.get().into())),
            &[],
        );
    }
    if arguments.source.set != Benchmark::Gsm8k {
        let is_exact = |(problem, pool): (&BenchmarkProblem, &CandidatePool)| {
            pool.candidates[0]
                .program
                .split_whitespace()
                .eq(problem.reference.split_whitespace())
        };
        report.add(
            "exact match, greedy",
            problems.iter().zip(&pools).map(is_exact),
            &[],
        );
    }
    report.add(GREEDY, pools.iter().map(|pool| pool.is_right[0]), &[]);
    if pools.iter().any(|pool| pool.has_likelihoods) {
        add_rankers(&mut report, &problems, &pools, verifier.as_ref())?;
    } else {
        ensure!(
            verifier.is_none(),
            "--verifier needs log-probabilities, and the generator gives none"
        );
        eprintln!("warning: the generator gives no log-probabilities, so nothing is ranked");
    }
    report.add(
        "oracle",
        pools.iter().map(|pool| pool.is_right.contains(&true)),
        &[],
    );
    session.publish(&report)
}

fn add_rankers(
    report: &mut BenchmarkReport,
    problems: &[BenchmarkProblem],
    pools: &[CandidatePool],
    verifier: Option<&Verifier>,
) -> Result<()> {
    let mut add = |name, ranker, baseline| {
        report.add(
            name,
            pools.iter().map(|pool| pool.picks_right(ranker)),
            &[baseline],
        );
    };
    add(LIKELIHOOD, Ranker::Likelihood, GREEDY);
    add(PER_TOKEN, Ranker::LikelihoodPerToken, LIKELIHOOD);
    add(PRUNING, Ranker::ErrorPruning, LIKELIHOOD);
    if problems.iter().any(|problem| problem.question.probe.is_some()) {
        add(VOTING, Ranker::Voting, LIKELIHOOD);
    }
    if problems
        .iter()
        .any(|problem| problem.question.shown_test().is_some())
    {
        add(SHOWN_TEST, Ranker::ShownTest, LIKELIHOOD);
    }
    if let Some(verifier) = verifier {
        let marks = problems
            .iter()
            .zip(pools)
            .map(|(problem, pool)| pool.verifier_picks_right(problem, verifier));
        let baselines = [GREEDY, LIKELIHOOD, PER_TOKEN, PRUNING, VOTING, SHOWN_TEST];
        report.add("verifier", marks.collect::<Result<Vec<_>>>()?, &baselines);
    }
    Ok(())
}
