//! Trains the judge on real fixes, against the false alarms in the same projects at the same commits.
//!
//! ```text
//! fixes -> cases (files and their facts) -> trials (proposals and their evidence) -> regression
//! ```

mod by_rule;
mod cache;
mod cases;
mod reading;
mod regression;
mod scores;
mod trials;

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_inference::Engine;
use tocopo_manifest::{JudgeModel, Manifest};
use tocopo_mining::{FixPointer, History};
use tocopo_review::{SecondReader, evidence};
use tocopo_rules::{Rule, Task, TaskQuery, TrainedRules};

pub use self::cache::Cache;
use self::regression::Example;
use self::scores::Benchmark;
use self::trials::{FLOOR, Sampling, Trial, trials};

/// With fewer right proposals than this, the regression would learn little but noise.
const LEAST_RIGHT: usize = 100;
/// It was chosen on validation fixes.
const PENALTY: f64 = 80.0;

/// A network, and the repositories that its judge is trained or scored on.
pub struct JudgeTrainer<'a> {
    pub engine: &'a Engine<TaskQuery>,
    pub histories: &'a [History],
    pub cache: &'a Cache,
    /// A repository's fixes are thinned evenly to at most this many.
    pub most_fixes: NonZeroUsize,
    /// With one, its weights are fitted or scored too.
    pub reader: Option<&'a dyn SecondReader>,
}

pub struct TrainedJudge {
    pub judge: JudgeModel,
    /// Each of the network's rules, and whether it is on by default.
    pub defaults: Vec<(Rule, bool)>,
    /// What it gains on the validation repositories, without each kind of evidence, and for each rule.
    pub tables: String,
}

impl JudgeTrainer<'_> {
    /// A judge whose threshold flags the `alarms` share of the validation repositories' functions.
    pub fn train(
        &self,
        fixes: &[FixPointer],
        validation: &[FixPointer],
        bug_rate: f32,
        alarms: f64,
    ) -> Result<TrainedJudge> {
        if let Some(both) = validation
            .iter()
            .find(|held| fixes.iter().any(|fix| fix.repository == held.repository))
        {
            anyhow::bail!(
                "{} has fixes both for training and for validation",
                both.repository
            );
        }
        let trials = self.before_fixes(fixes, Sampling::Some)?;
        let proposals = trials.iter().flat_map(|trial| &trial.proposals);
        let examples = Vec::from_iter(proposals.map(|proposal| Example {
            features: &proposal.features,
            is_right: proposal.is_right,
        }));
        let right = examples.iter().filter(|example| example.is_right).count();
        ensure!(
            right >= LEAST_RIGHT,
            "it takes {LEAST_RIGHT} fixes that the network proposes to train a judge, not {right}"
        );

        // Every commit was chosen for its bug, so bugs are far more common here than in a scan.
        let sampled_rate =
            trials.iter().filter(|trial| trial.bug.is_some()).count() as f32 / trials.len() as f32;
        let fit = |left_out: Option<&str>| {
            let (bias, weights) =
                regression::fit(&examples, PENALTY, |name| name.split('/').next() != left_out);
            let bias = bias + evidence::logit(bug_rate) - evidence::logit(sampled_rate);
            JudgeModel {
                threshold: 0.0,
                floor: FLOOR,
                bug_rate,
                bias,
                weights,
                reader: None,
            }
        };
        let benchmark = self.benchmark(validation)?;
        let mut judge = fit(None);
        let rules = self.rules()?;
        let on = by_rule::worth_their_alarms(&benchmark, &judge, &rules);
        [judge.threshold] = benchmark.thresholds(&|trial| trial.judged(&judge, &on).0, [alarms]);

        let repaired = |judge: &JudgeModel| benchmark.repaired(&|trial| trial.judged(judge, &on).0);
        let whole = repaired(&judge);
        let without = |kind: &str| repaired(&fit(Some(kind))).line(&format!("  without {kind}"), &whole);
        let ablations: String = Vec::from_iter(evidence::kinds())
            .into_par_iter()
            .map(without)
            .collect();
        let mut tables =
            table(&benchmark, &judge, &on) + &ablations + &by_rule::table(&benchmark, &judge, &rules);
        if let Some(reader) = self.reader {
            let readings = reading::read(&benchmark, &judge, &on, reader, self.cache)?;
            let weights = judge.reader.insert(reading::fit(&readings, bug_rate));
            tables += &reading::table(&readings, weights);
        }
        let defaults = rules.iter().map(|rule| (*rule, on.contains(rule))).collect();
        Ok(TrainedJudge {
            judge,
            defaults,
            tables,
        })
    }

    /// The same table for a bundle's own judge, on other repositories.
    pub fn score(&self, manifest: &Manifest, fixes: &[FixPointer]) -> Result<String> {
        let judge = manifest.judge.as_ref().context("the bundle has no judge")?;
        let benchmark = self.benchmark(fixes)?;
        let rules = self.rules()?;
        let on = Vec::from_iter(
            rules
                .iter()
                .copied()
                .filter(|rule| manifest.rule(rule.name()).default),
        );
        let mut tables = table(&benchmark, judge, &on) + &by_rule::table(&benchmark, judge, &rules);
        if let Some(reader) = self.reader {
            let weights = judge
                .reader
                .context("the bundle has no weights for a second reader")?;
            tables += &reading::table(
                &reading::read(&benchmark, judge, &on, reader, self.cache)?,
                &weights,
            );
        }
        Ok(tables)
    }

    /// Those that the network reviews with.
    fn rules(&self) -> Result<Vec<Rule>> {
        let description = &self.engine.models()[0].manifest.description;
        let task = Task::reviewing(&description.tasks).context("the model cannot review")?;
        Ok(TrainedRules::named(&description.rules).among(task.rules()))
    }

    fn benchmark(&self, fixes: &[FixPointer]) -> Result<Benchmark<Trial>> {
        ensure!(!fixes.is_empty(), "there are no fixes to score");
        let scanned = self.for_each(fixes, |history, _| {
            let entry = self
                .cache
                .entry(&history.name, history.repository.commit_ids()?.first())?;
            trials(
                self.engine,
                &entry.read_or_make(|| cases::at_head(history))?,
                Sampling::All,
                self.cache,
            )
        })?;
        Ok(Benchmark {
            bugs: self.before_fixes(fixes, Sampling::None)?,
            scanned,
        })
    }

    fn before_fixes(&self, fixes: &[FixPointer], sampling: Sampling) -> Result<Vec<Trial>> {
        self.for_each(fixes, |history, pointers| {
            let step = pointers.len().div_ceil(self.most_fixes.get());
            let pointers = &Vec::from_iter(pointers.iter().step_by(step).cloned());
            let make = || {
                cases::before_fixes(
                    history,
                    &tocopo_mining::rebuild(std::slice::from_ref(history), pointers)?,
                )
            };
            trials(
                self.engine,
                &self
                    .cache
                    .entry(&history.name, format!("{pointers:?}"))?
                    .read_or_make(make)?,
                sampling,
                self.cache,
            )
        })
    }

    /// Goes through the repositories that `fixes` point into, on all cores.
    fn for_each(
        &self,
        fixes: &[FixPointer],
        work: impl Fn(&History, &[FixPointer]) -> Result<Vec<Trial>> + Sync,
    ) -> Result<Vec<Trial>> {
        let mut fixes = fixes.to_vec();
        fixes.sort_by(|a, b| a.repository.cmp(&b.repository));
        let find = |pointers| {
            let name = &<[FixPointer]>::first(pointers)
                .expect("a chunk is not empty")
                .repository;
            let history = self.histories.iter().find(|history| history.name == *name);
            Ok((
                history.with_context(|| format!("no folder was given for {name}"))?,
                pointers,
            ))
        };
        let repositories = fixes
            .chunk_by(|a, b| a.repository == b.repository)
            .map(find)
            .collect::<Result<Vec<_>>>()?;
        let one = |(history, pointers): (&History, _)| {
            let trials = work(history, pointers).with_context(|| format!("cannot read {}", history.name))?;
            eprintln!("{}: {} functions", history.name, trials.len());
            Ok(trials)
        };
        let trials = repositories
            .into_par_iter()
            .with_max_len(1)
            .map(one)
            .collect::<Result<Vec<_>>>()?;
        Ok(trials.into_iter().flatten().collect())
    }
}

fn table(benchmark: &Benchmark<Trial>, judge: &JudgeModel, rules: &[Rule]) -> String {
    let network = benchmark.repaired(&|trial| {
        trial
            .verdict(|proposal| rules.contains(&proposal.rule).then_some(proposal.confidence))
            .0
    });
    let judged = benchmark.repaired(&|trial| trial.judged(judge, rules).0);
    benchmark.heading() + &network.line("the network", &network) + &judged.line("the judge", &network)
}
