//! Injects bugs as edits to source text, so that they can leave no trace in a graph but themselves.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngCore};
use tocopo_python::{Context, Edit, Function, NodeId, Span};

use crate::{Change, Rule, Sample, SampleDraw, TaskOptions, Truth};

/// A function with fewer sites still gets as many dense bugs as one with this many.
const LEAST_SITES: f32 = 5.0;

/// How often bugs are drawn, before a function is given up for want of one that a repair undoes.
const TRIES: usize = 4;

/// A bug in a sample's source.
#[derive(Clone, Debug)]
pub struct Injection {
    pub rule: Rule,
    pub undo: Edit,
}

impl Injection {
    /// The change to the buggy `function` that undoes the bug, if the rule has one.
    pub fn repair(&self, function: &Function) -> Option<Change> {
        Change::equal_to(&self.undo, function, |site| self.rule.repairs(function, site))
    }
}

/// Where a bug of `rule` can be injected.
pub(crate) fn sites(function: &Function, rule: Rule) -> impl Iterator<Item = NodeId> {
    function
        .tree()
        .ids()
        .filter(move |&site| rule.mutations(function, site).next().is_some())
}

/// The bugs for one sample.
struct Mutations {
    mutations: Vec<Change>,
    /// The share of sites that they were drawn at, if they are dense.
    dense: Option<f32>,
}

pub(crate) fn sample(function: &Function, rules: &[Rule], mut draw: SampleDraw) -> Option<Sample> {
    let weighed = draw.prior.map(|prior| prior.weigh(function));
    for _ in 0..TRIES {
        let Mutations { mutations, dense } = match &weighed {
            Some(weighed) => draw_by_odds(weighed, rules, &mut draw),
            None => draw_evenly(function, rules, &mut draw),
        }?;
        let wants_one = dense.is_none() && draw.buggy;
        let Some((source, injected)) = inject(function, compatible_edits(function, mutations), draw.context)
        else {
            continue;
        };
        if !(wants_one && injected.is_empty()) {
            let options = TaskOptions {
                context: draw.context.clone(),
                ..TaskOptions::default()
            };
            return Some(Sample {
                source,
                options,
                truth: Truth::Bugs { injected, dense },
            });
        }
    }
    None
}

/// The text with those of the bugs that a repair undoes. A wrong name may not have the right one for a sibling.
fn inject(
    function: &Function,
    mut edits: Vec<(Change, Edit)>,
    context: &Context,
) -> Option<(String, Vec<Injection>)> {
    loop {
        let (source, injected) = apply(function, &edits);
        if !function.is_widened() || injected.is_empty() {
            return Some((source, injected));
        }
        let buggy = Function::parse(&source).ok()?.widened(context);
        let mut repairs = injected.iter().map(|injection| injection.repair(&buggy));
        edits.retain(|_| repairs.next().flatten().is_some());
        if edits.len() == injected.len() {
            return Some((source, injected));
        }
    }
}

fn apply(function: &Function, edits: &[(Change, Edit)]) -> (String, Vec<Injection>) {
    let mut source = String::new();
    let mut copied = 0;
    let mut injected = Vec::new();
    for (mutation, edit) in edits {
        source += &function.source()[copied..edit.span.start];
        let span = Span::new(0, edit.replacement.len()).shifted(source.len());
        injected.push(Injection {
            rule: mutation.rule,
            undo: Edit {
                span,
                replacement: function.source()[edit.span].into(),
            },
        });
        source += &edit.replacement;
        copied = edit.span.end;
    }
    (source + &function.source()[copied..], injected)
}

/// The mutations that no earlier one interferes with, each with its edit, in the order of the text.
fn compatible_edits(function: &Function, mutations: Vec<Change>) -> Vec<(Change, Edit)> {
    let tree = function.tree();
    let mut kept: Vec<(Change, Edit)> = Vec::new();
    for mutation in mutations {
        let edit = mutation.edit(function);
        let interferes = |(other, other_edit): &(Change, Edit)| {
            // A new operator can regroup the operands that a swap was meant for.
            let regroups = other.rule != mutation.rule
                && [other.rule, mutation.rule]
                    .iter()
                    .all(|rule| rule.definition().regroups_operands())
                && tree.statement(other.site) == tree.statement(mutation.site);
            regroups || other.site == mutation.site || other_edit.span.overlaps(edit.span)
        };
        if !kept.iter().any(interferes) {
            kept.push((mutation, edit));
        }
    }
    kept.sort_by_key(|(_, edit)| edit.span);
    kept
}

/// Each site is as likely as the next.
fn draw_evenly(function: &Function, rules: &[Rule], draw: &mut SampleDraw) -> Option<Mutations> {
    let rng = &mut *draw.rng;
    let mut by_rule: Vec<(Rule, Vec<NodeId>)> = rules
        .iter()
        .map(|&rule| (rule, sites(function, rule).collect()))
        .collect();
    by_rule.retain(|(_, sites)| !sites.is_empty());
    let (rule, sites) = by_rule
        .choose_weighted(rng, |(rule, _)| rule.weights().injection)
        .ok()?;
    let mut chosen = Vec::new();
    let mut dense = None;
    if let Some(rate) = draw.dense {
        let count = by_rule.iter().map(|(_, sites)| sites.len()).sum::<usize>() as f32;
        let rate_of = |rule: Rule| (rate * rule.weights().dense_injection.max(LEAST_SITES / count)).min(0.5);
        for (rule, sites) in &by_rule {
            let drawn = sites.iter().filter(|_| rng.random::<f32>() < rate_of(*rule));
            chosen.extend(drawn.map(|&site| (*rule, site)));
        }
        chosen.shuffle(rng);
        let expected: f32 = by_rule
            .iter()
            .map(|(rule, sites)| rate_of(*rule) * sites.len() as f32)
            .sum();
        dense = Some(expected / count);
    } else if draw.buggy {
        chosen.push((*rule, *sites.choose(rng)?));
    }
    // The task with every rule is the one that reviews real code, so its bugs are the subtler ones.
    let subtle_share = if rules.len() > 1 { 0.7 } else { 0.25 };
    let mutate = |(rule, site): (Rule, NodeId)| {
        let definition = rule.definition();
        let subtle = rng
            .random_bool(subtle_share)
            .then(|| definition.subtle_mutation(function, site, rng));
        let candidate = subtle
            .flatten()
            .or_else(|| definition.mutations(function, site).choose(rng).cloned())?;
        Some(Change {
            rule,
            site,
            candidate,
        })
    };
    Some(Mutations {
        mutations: chosen.into_iter().map(mutate).collect::<Option<_>>()?,
        dense,
    })
}

/// Each bug is as likely as its odds make it.
fn draw_by_odds(weighed: &[(Change, f32)], rules: &[Rule], draw: &mut SampleDraw) -> Option<Mutations> {
    let rng = &mut *draw.rng;
    let weighed = Vec::from_iter(
        weighed
            .iter()
            .filter(|(mutation, _)| rules.contains(&mutation.rule))
            .cloned(),
    );
    let pick = |among: &[(Change, f32)], rng: &mut dyn RngCore| {
        among
            .choose_weighted(rng, |&(_, odds)| odds)
            .ok()
            .map(|(mutation, _)| mutation.clone())
    };
    let one = pick(&weighed, rng)?;
    let Some(rate) = draw.dense else {
        return Some(Mutations {
            mutations: Vec::from_iter(draw.buggy.then_some(one)),
            dense: None,
        });
    };

    let total_odds = |among: &[(Change, f32)]| among.iter().map(|&(_, odds)| odds).sum::<f32>();
    let by_site = Vec::from_iter(weighed.chunk_by(|a, b| a.0.site == b.0.site));
    let rate = (rate * (LEAST_SITES / by_site.len() as f32).max(1.0)).min(0.5);
    // The loss expects each site's odds of a bug to be in proportion to its share.
    let scale = by_site.len() as f32 * rate / (1.0 - rate) / total_odds(&weighed);
    let mut mutations = Vec::new();
    for at_site in by_site {
        if rng.random::<f32>() * (1.0 + scale * total_odds(at_site)) > 1.0 {
            mutations.extend(pick(at_site, rng));
        }
    }
    mutations.shuffle(rng);
    Some(Mutations {
        mutations,
        dense: Some(rate),
    })
}
