//! Puts the cases' functions before the network, and gathers the evidence for what it proposes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use tocopo_graph::QueryError;
use tocopo_inference::{Engine, Job};
use tocopo_manifest::JudgeModel;
use tocopo_python::{Context, Edit, Function, Module};
use tocopo_review::evidence::SourceText;
use tocopo_review::{FilePlan, Passage, Subject, prior};
use tocopo_rules::{Answer, FunctionQuery, Proposal, Rule, Task, TaskOptions, TaskQuery, TrainedRules};
use xxhash_rust::xxh3::xxh3_64;

use crate::cache::Cache;
use crate::cases::Case;
use crate::scores::Verdict;

/// Under this confidence, after the prior, are three in four functions and hardly any bug that is caught.
pub const FLOOR: f32 = 0.01;

/// One function.
pub struct Trial {
    /// If it has a bug, the name of that bug's rule.
    pub bug: Option<String>,
    /// Those above the [`FLOOR`], in the network's order.
    pub proposals: Vec<Weighed>,
}

impl Trial {
    /// Of the proposals that get a score, the best makes the function's finding.
    pub fn verdict(&self, score: impl Fn(&Weighed) -> Option<f32>) -> (Verdict, Option<&Weighed>) {
        let scored = self
            .proposals
            .iter()
            .filter_map(|proposal| Some((score(proposal)?, proposal)));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((confidence, best)) => (
                Verdict {
                    confidence,
                    is_right: best.is_right,
                },
                Some(best),
            ),
            None => Default::default(),
        }
    }

    /// The same by a judge's scores, with only these `rules` on.
    pub fn judged(&self, judge: &JudgeModel, rules: &[Rule]) -> (Verdict, Option<&Weighed>) {
        self.verdict(|proposal| {
            rules
                .contains(&proposal.rule)
                .then(|| judge.probability(&proposal.features))
        })
    }
}

pub struct Weighed {
    pub rule: Rule,
    /// The network's, after the prior.
    pub confidence: f32,
    pub features: Vec<(String, f32)>,
    /// Whether it gives the function as its authors fixed it.
    pub is_right: bool,
    pub passage: Passage,
}

/// Which of a file's right functions are tried.
#[derive(Clone, Copy, PartialEq)]
pub enum Sampling {
    None,
    All,
    /// About [`Self::SAMPLED`], and each only once, so that no large or long-lived file outweighs the rest.
    Some,
}

impl Sampling {
    const SAMPLED: u64 = 40;
}

/// The `cases` are all of one repository. A function that the network cannot read has no proposal.
pub fn trials(
    engine: &Engine<TaskQuery>,
    cases: &[Case],
    sampling: Sampling,
    cache: &Cache,
) -> Result<Vec<Trial>> {
    let Some(first) = cases.first() else {
        return Ok(Vec::new());
    };
    let manifest = &engine.models()[0].manifest;
    let task = Task::reviewing(&manifest.description.tasks).context("the model cannot review")?;
    let entry = cache.entry(&first.repository, manifest.network_version())?;
    let mut answers = Answers {
        engine,
        task,
        known: entry.read().unwrap_or_default(),
    };
    // A bug may be in an earlier commit's case too, where it must not count as right.
    let mut seen =
        HashSet::<&str>::from_iter(cases.iter().flat_map(|case| &case.bugs).map(|bug| &*bug.before));
    let mut trials = Vec::new();
    for Case {
        path,
        source,
        facts,
        bugs,
        ..
    } in cases
    {
        let definitions = Module::split(source).definitions;
        let mut functions = Vec::new();
        let mut bugs = Vec::from_iter(bugs);
        for (definition, own_facts) in definitions.iter().zip(&facts.functions) {
            let text = &source[definition.span.range()];
            let bug = bugs.extract_if(.., |bug| bug.before == text).next();
            let is_drawn = xxh3_64(text.as_bytes()) % (definitions.len() as u64) < Sampling::SAMPLED;
            if bug.is_some()
                || sampling == Sampling::All
                || sampling == Sampling::Some && is_drawn && seen.insert(text)
            {
                let subject = Subject {
                    task,
                    definition,
                    excerpt: None,
                    facts: own_facts,
                    file_facts: facts,
                };
                functions.push((subject, text, bug));
            }
        }
        let answers = answers.get(
            functions
                .iter()
                .map(|(subject, text, _)| (*text, subject.context())),
        )?;
        let file = SourceText::new(path, source);
        for ((subject, text, bug), answer) in functions.into_iter().zip(answers) {
            let fixed = bug.map(|bug| Function::parse(&bug.after)).transpose()?;
            let is_right = |proposal: &Proposal| {
                let repaired = || Function::parse(&proposal.edit.apply(text));
                fixed
                    .as_ref()
                    .is_some_and(|fixed| repaired().is_ok_and(|repaired| repaired.same_code(fixed)))
            };
            let weigh = |answer: &Answer| {
                let scale = prior::scale(manifest.prior, answer);
                let weighed = file.evidence(subject, answer, scale, FLOOR).into_iter();
                Vec::from_iter(weighed.map(|(proposal, evidence)| Weighed {
                    rule: proposal.rule,
                    confidence: scale * proposal.confidence,
                    features: evidence.features,
                    is_right: is_right(proposal),
                    passage: Passage::around(
                        source,
                        &Edit {
                            span: subject.in_file(proposal.edit.span),
                            ..proposal.edit.clone()
                        },
                        subject.facts,
                    ),
                }))
            };
            trials.push(Trial {
                bug: bug.map(|bug| bug.rule.clone()),
                proposals: answer.map(weigh).unwrap_or_default(),
            });
        }
    }
    entry.write(&answers.known)?;
    Ok(trials)
}

struct Answers<'a> {
    engine: &'a Engine<TaskQuery>,
    task: Task,
    /// By the hash of the function and its context.
    known: HashMap<u64, Option<Answer>>,
}

impl Answers<'_> {
    fn get<'t>(
        &mut self,
        functions: impl Iterator<Item = (&'t str, Context)>,
    ) -> Result<Vec<Option<&Answer>>> {
        let model = &self.engine.models()[0];
        let (mut keys, mut missing, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
        for (source, context) in functions {
            let key = xxh3_64(&postcard::to_allocvec(&(source, &context))?);
            keys.push(key);
            if !self.known.contains_key(&key) {
                let trained_rules = TrainedRules::named(&model.manifest.description.rules);
                let options = TaskOptions {
                    context,
                    trained_rules,
                    ..TaskOptions::default()
                };
                let query = FunctionQuery {
                    task: self.task,
                    source: source.into(),
                    options,
                    parse_limit: Duration::MAX,
                };
                missing.push(key);
                jobs.push(Job {
                    model: model.clone(),
                    query: TaskQuery::Function(query),
                    top_k: FilePlan::TOP_K,
                });
            }
        }
        for (key, outcome) in missing.into_iter().zip(self.engine.run(jobs)?) {
            if let Err(failure @ QueryError::Internal(_)) = outcome {
                return Err(failure.into());
            }
            self.known.insert(key, outcome.ok().map(Arc::unwrap_or_clone));
        }
        Ok(keys.iter().map(|key| self.known[key].as_ref()).collect())
    }
}
