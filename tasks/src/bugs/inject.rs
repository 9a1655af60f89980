//! Injects bugs as edits to source text, so that they can leave no trace in a graph but themselves.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngCore};
use tocopo_graph::{Change, Edit, Function, NodeId, Role, Rule, Span};

use super::Habits;
use crate::{Draw, Exercise, Options, Truth};

/// Groups of operators that people mistake for each other.
const CONFUSABLE: [&[&str]; 10] = [
    &["+", "-"],
    &["*", "/"],
    &["/", "//"],
    &["+=", "-="],
    &["==", "!="],
    &["is", "is not"],
    &["<", "<="],
    &[">", ">="],
    &["<", ">"],
    &["<=", ">="],
];

/// A bug in an exercise.
#[derive(Clone, Debug)]
pub struct Injection {
    pub rule: Rule,
    /// Where the bug is in the exercise's source.
    pub span: Span,
    /// The label that its site had.
    pub original: String,
}

impl Injection {
    /// The bug that `change` at `site` fixes.
    pub fn undone_by(function: &Function, site: NodeId, change: &Change) -> Self {
        let original = match change {
            Change::Variable(name) => name,
            Change::Operator(operator) => *operator,
            Change::SwapOperands | Change::SwapWith(_) => "",
        };
        Self { rule: change.rule(), span: function.edit(site, change).span, original: original.into() }
    }

    /// The change to the exercise's `function` that undoes the bug.
    pub(super) fn fix(&self, function: &Function) -> Option<(NodeId, Change)> {
        let tree = function.tree();
        let written = &function.source()[self.span];
        let start = self.span.start + (written.len() - written.trim_start().len());
        let span = Span::new(start, start + written.trim().len());
        let between =
            |first: NodeId, last: NodeId| Span::new(tree[first].outer.start, tree[last].outer.end) == span;
        let undoes = |site: NodeId, change: &Change| match change {
            Change::Variable(name) => tree[site].token == span && *name == self.original,
            Change::Operator(operator) => tree[site].token == span && *operator == self.original,
            Change::SwapOperands => tree
                .child(site, Role::Left)
                .zip(tree.child(site, Role::Right))
                .is_some_and(|(left, right)| between(left, right)),
            Change::SwapWith(other) => between(site, *other),
        };
        let mut inside =
            tree.ids().filter(|&site| span.contains(tree[site].token) || span.contains(tree[site].span));
        inside.find_map(|site| {
            Some((site, function.changes(site, self.rule).into_iter().find(|change| undoes(site, change))?))
        })
    }
}

/// Where a bug of `rule` can be put such that the original is among its repairs.
pub(super) fn sites(function: &Function, rule: Rule) -> impl Iterator<Item = NodeId> + '_ {
    function.tree().ids().filter(move |&site| match rule {
        Rule::VariableMisuse => function.is_bound(site) && !function.variables_in_scope(site).is_empty(),
        _ => function.is_site(site, rule),
    })
}

/// How often a rule is drawn for a function's one bug, and its share of the dense rate.
fn weights(rule: Rule) -> (f32, f32) {
    match rule {
        Rule::VariableMisuse => (0.5, 1.0),
        Rule::WrongOperator => (0.3, 1.6),
        Rule::SwappedOperands => (0.15, 1.6),
        Rule::SwappedArguments => (0.1, 0.6),
    }
}

/// The bugs for one exercise, and the share of sites that they were drawn at, if they are dense.
type Drawn = (Vec<(NodeId, Change)>, Option<f32>);

/// A function with fewer sites still gets as many dense bugs as one with this many.
const LEAST_SITES: f32 = 5.0;

/// Each site is as likely as the next.
fn draw_evenly(function: &Function, rules: &[Rule], draw: Draw) -> Option<Drawn> {
    let rng = draw.rng;
    let mut by_rule: Vec<(Rule, Vec<NodeId>)> =
        rules.iter().map(|&rule| (rule, sites(function, rule).collect())).collect();
    by_rule.retain(|(_, sites)| !sites.is_empty());
    let (rule, sites) = by_rule.choose_weighted(rng, |(rule, _)| weights(*rule).0).ok()?;
    let (mut chosen, mut dense) = (Vec::new(), None);
    if let Some(rate) = draw.dense {
        let count = by_rule.iter().map(|(_, sites)| sites.len()).sum::<usize>() as f32;
        let rate_of = |rule: Rule| (rate * weights(rule).1.max(LEAST_SITES / count)).min(0.5);
        for (rule, sites) in &by_rule {
            chosen.extend(
                sites.iter().filter(|_| rng.random::<f32>() < rate_of(*rule)).map(|&site| (*rule, site)),
            );
        }
        chosen.shuffle(rng);
        dense = Some(
            by_rule.iter().map(|(rule, sites)| rate_of(*rule) * sites.len() as f32).sum::<f32>() / count,
        );
    } else if draw.buggy {
        chosen.push((*rule, *sites.choose(rng)?));
    }
    // The task with every rule is the one that reviews real code, so its bugs are the subtler ones.
    let subtle = if rules.len() > 1 { 0.7 } else { 0.25 };
    let bug = |(rule, site)| Some((site, mistake(function, site, rule, rng.random_bool(subtle), rng)?));
    Some((chosen.into_iter().map(bug).collect::<Option<_>>()?, dense))
}

/// Each bug is as likely as `habits` make it.
fn draw_by_habit(function: &Function, rules: &[Rule], habits: &Habits, draw: Draw) -> Option<Drawn> {
    let (rng, mut slips) = (draw.rng, habits.weigh(function));
    slips.retain(|(_, change, _)| rules.contains(&change.rule()));
    let pick = |slips: &[(NodeId, Change, f32)], rng: &mut dyn RngCore| {
        slips.choose_weighted(rng, |&(.., odds)| odds).ok().map(|(site, change, _)| (*site, change.clone()))
    };
    let one = pick(&slips, rng)?;
    let Some(rate) = draw.dense else { return Some((Vec::from_iter(draw.buggy.then_some(one)), None)) };

    let odds = |slips: &[(NodeId, Change, f32)]| slips.iter().map(|&(.., odds)| odds).sum::<f32>();
    let by_site = Vec::from_iter(slips.chunk_by(|a, b| a.0 == b.0));
    let rate = (rate * (LEAST_SITES / by_site.len() as f32).max(1.0)).min(0.5);
    // The loss expects each site's odds of a bug to be in proportion to its share.
    let scale = by_site.len() as f32 * rate / (1.0 - rate) / odds(&slips);
    let mut chosen = Vec::new();
    for slips in by_site {
        if rng.random::<f32>() * (1.0 + scale * odds(slips)) > 1.0 {
            chosen.extend(pick(slips, rng));
        }
    }
    chosen.shuffle(rng);
    Some((chosen, Some(rate)))
}

pub(super) fn exercise(function: &Function, rules: &[Rule], draw: Draw) -> Option<Exercise> {
    let (bugs, dense) = match draw.habits {
        Some(habits) => draw_by_habit(function, rules, habits, draw),
        None => draw_evenly(function, rules, draw),
    }?;
    let mut edits: Vec<(Rule, NodeId, Edit)> = Vec::new();
    for (site, change) in bugs {
        let (rule, edit) = (change.rule(), function.edit(site, &change));
        // An operator's edit can regroup the operands around it, so it stays clear of any swap.
        let swaps = |rule: Rule| matches!(rule, Rule::SwappedOperands);
        let collides = |(other_rule, other_site, other): &(Rule, NodeId, Edit)| {
            let same_statement = function.tree().statement(site) == function.tree().statement(*other_site);
            let regroups = swaps(rule) && *other_rule == Rule::WrongOperator
                || swaps(*other_rule) && rule == Rule::WrongOperator;
            other.span.overlaps(edit.span) || regroups && same_statement
        };
        if !edits.iter().any(collides) {
            edits.push((rule, site, edit));
        }
    }
    edits.sort_by_key(|(_, _, edit)| edit.span);

    let (mut source, mut copied, mut injected) = (String::new(), 0, Vec::new());
    for (rule, site, edit) in edits {
        source += &function.source()[copied..edit.span.start];
        let span = Span::new(source.len(), source.len() + edit.replacement.len());
        injected.push(Injection { rule, span, original: function.tree()[site].label.to_string() });
        source += &edit.replacement;
        copied = edit.span.end;
    }
    source += &function.source()[copied..];
    Some(Exercise { source, options: Options::default(), truth: Truth::Bugs { injected, dense } })
}

/// A `subtle` mistake is a variable used close by, or an operator that is often confused with this one.
fn mistake(
    function: &Function,
    site: NodeId,
    rule: Rule,
    subtle: bool,
    rng: &mut dyn RngCore,
) -> Option<Change> {
    let tree = function.tree();
    let mut changes = match rule {
        Rule::VariableMisuse => function.variables_in_scope(site),
        _ => function.changes(site, rule),
    };
    if subtle && rule == Rule::VariableMisuse {
        let candidates: Vec<NodeId> = function.candidates(site).collect();
        if let Ok(&near) = candidates.choose_weighted(rng, |other| 1.0 / (4.0 + other.abs_diff(site) as f32))
        {
            return Some(Change::Variable(tree[near].label.clone()));
        }
    }
    let is_confusable = |change: &Change| matches!(change, Change::Operator(new) if CONFUSABLE.iter().any(|group| group.contains(new) && group.contains(&&*tree[site].label)));
    if subtle && changes.iter().any(is_confusable) {
        changes.retain(is_confusable);
    }
    changes.choose(rng).cloned()
}
