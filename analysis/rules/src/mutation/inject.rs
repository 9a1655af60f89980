//! Injects bugs as edits to source text, so that they can leave no trace in a graph but themselves.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngCore};
use tocopo_python::{Edit, Function, NodeId, Span};

use super::MutationPrior;
use crate::{Change, Rule, Sample, SampleDraw, TaskOptions, Truth};

/// A function with fewer sites still gets as many dense bugs as one with this many.
const LEAST_SITES: f32 = 5.0;

/// A bug in a sample's source.
#[derive(Clone, Debug)]
pub struct Injection {
    pub rule: Rule,
    pub span: Span,
    /// The label that its site had, if the bug is another label there. A swap has none.
    pub original: Option<String>,
}

impl Injection {
    /// The bug in `function` that `repair` fixes.
    pub fn undone_by(function: &Function, repair: &Change) -> Self {
        let span = repair.edit(function).span;
        let relabels = span == function.tree()[repair.site].token;
        Self {
            rule: repair.rule,
            span,
            original: relabels.then(|| repair.candidate.text().into()),
        }
    }

    /// The change to the buggy `function` that undoes the bug.
    pub(crate) fn repair(&self, function: &Function) -> Option<Change> {
        let tree = function.tree();
        // The edit may have added spaces around the bug.
        let written = &function.source()[self.span];
        let start = self.span.start + (written.len() - written.trim_start().len());
        let span = Span::new(start, start + written.trim().len());
        let sites = tree
            .ids()
            .filter(|&site| span.contains(tree[site].token) || span.contains(tree[site].span));
        sites
            .flat_map(|site| self.rule.repairs(function, site))
            .find(|repair| {
                self.original
                    .as_ref()
                    .is_none_or(|label| label == repair.candidate.text())
                    && repair.edit(function).span == span
            })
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

pub(crate) fn sample(function: &Function, rules: &[Rule], draw: SampleDraw) -> Option<Sample> {
    let Mutations { mutations, dense } = match draw.prior {
        Some(prior) => draw_by_prior(function, rules, prior, draw),
        None => draw_evenly(function, rules, draw),
    }?;
    let mut source = String::new();
    let mut copied = 0;
    let mut injected = Vec::new();
    for (mutation, edit) in compatible_edits(function, mutations) {
        source += &function.source()[copied..edit.span.start];
        let node = &function.tree()[mutation.site];
        injected.push(Injection {
            rule: mutation.rule,
            span: Span::new(source.len(), source.len() + edit.replacement.len()),
            original: (edit.span == node.token).then(|| node.label.to_string()),
        });
        source += &edit.replacement;
        copied = edit.span.end;
    }
    source += &function.source()[copied..];
    Some(Sample {
        source,
        options: TaskOptions::default(),
        truth: Truth::Bugs { injected, dense },
    })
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
            regroups || other_edit.span.overlaps(edit.span)
        };
        if !kept.iter().any(interferes) {
            kept.push((mutation, edit));
        }
    }
    kept.sort_by_key(|(_, edit)| edit.span);
    kept
}

/// Each site is as likely as the next.
fn draw_evenly(function: &Function, rules: &[Rule], draw: SampleDraw) -> Option<Mutations> {
    let rng = draw.rng;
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

/// Each bug is as likely as `prior` makes it.
fn draw_by_prior(
    function: &Function,
    rules: &[Rule],
    prior: &MutationPrior,
    draw: SampleDraw,
) -> Option<Mutations> {
    let rng = draw.rng;
    let mut weighed = prior.weigh(function);
    weighed.retain(|(mutation, _)| rules.contains(&mutation.rule));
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
