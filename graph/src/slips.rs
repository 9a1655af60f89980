//! Every slip that could be made in a function, with traits that say how tempting it is.
//!
//! Training weighs the traits by real fixes, to inject bugs as people make them. No model reads them.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};
use tocopo_example::{Text, subwords};

use crate::build::names::{likeness, namer, words};
use crate::build::variables::origin;
use crate::scope::VariableId;
use crate::twins::twins;
use crate::{Change, Function, Kind, NodeId, Role, Rule};

/// The hash of one fact.
pub type Trait = u64;

fn fact(name: &str, value: impl Hash) -> Trait {
    FxBuildHasher.hash_one((name, value))
}

/// 0, 1, 2 to 3, 4 to 7, and so on.
fn magnitude(number: usize) -> u32 {
    usize::BITS - number.leading_zeros()
}

impl Function {
    /// Visits each change that would make a bug whose repair is the function as it stands, site by site.
    pub fn slips(&self, mut visit: impl FnMut(NodeId, Change, &[Trait])) {
        let (survey, mut traits) = (Survey::of(self), Vec::new());
        for site in self.tree.ids() {
            if let Some(right) = self.scopes.variable_at[site].filter(|_| self.is_bound(site)) {
                for wrong in self.other_variables(site, false) {
                    traits.clear();
                    survey.of_read(site, right, wrong, &mut traits);
                    survey.of_names(right, wrong, &mut traits);
                    visit(site, self.read_of(wrong), &traits);
                }
            }
            for rule in [Rule::WrongOperator, Rule::SwappedOperands, Rule::SwappedArguments] {
                for change in self.changes(site, rule) {
                    let traits = survey.of_operation(site, &change);
                    visit(site, change, &traits);
                }
            }
        }
    }
}

struct Survey<'a> {
    function: &'a Function,
    words: Vec<Vec<Text>>,
    /// For each node in a copy, its original.
    originals: Vec<Option<NodeId>>,
    /// Each variable, with each that it is computed from.
    derivations: FxHashSet<(VariableId, VariableId)>,
    /// Each variable, with each [`Self::usage`] that it has.
    usages: FxHashSet<(VariableId, Trait)>,
}

impl<'a> Survey<'a> {
    fn of(function: &'a Function) -> Self {
        let (tree, variable_at) = (&function.tree, &function.scopes.variable_at);
        let (derivations, usages) = Default::default();
        let originals = vec![None; tree.nodes().len()];
        let mut survey = Self { function, words: words(tree), originals, derivations, usages };
        for (first, second) in twins(tree).iter().flat_map(|twins| twins.pairs()) {
            survey.originals[second] = Some(first);
        }
        for (id, variable) in tree.ids().filter_map(|id| Some((id, variable_at[id]?))) {
            if tree[id].kind.assigns() {
                let sources = function.sources(id).filter_map(|source| variable_at[source]);
                survey.derivations.extend(sources.map(|source| (variable, source)));
            }
            survey.usages.insert((variable, survey.usage(id)));
        }
        survey
    }

    fn usage(&self, id: NodeId) -> Trait {
        let tree = &self.function.tree;
        let parent = &tree[tree[id].parent];
        fact(&parent.label, (parent.kind, tree[id].role))
    }

    fn of_read(&self, site: NodeId, right: VariableId, wrong: VariableId, traits: &mut Vec<Trait>) {
        let Function { tree, scopes, flow, .. } = self.function;
        let (node, facts, statement) = (&tree[site], &flow.facts[site], tree.statement(site));
        let around = |variable: VariableId| {
            let all = &scopes.variables[variable].occurrences;
            let (before, after) = all.split_at(all.partition_point(|&other| other < site));
            (before.last().copied(), after.iter().copied().find(|&other| other != site))
        };
        let ((before, after), (own_before, own_after)) = (around(wrong), around(right));
        let distance = |other: Option<NodeId>| other.map(|other| magnitude(other.abs_diff(site)));
        let in_statement = |other: Option<NodeId>| {
            other.filter(|&other| tree.statement(other) == statement).map(|other| tree[other].kind)
        };
        let first = scopes.variables[wrong].occurrences[0];
        let fit = |namer: NodeId| [site, first].map(|id| likeness(&self.words[id], &self.words[namer]));
        traits.extend([
            fact("read", ()),
            fact("place", (tree[node.parent].kind, node.role)),
            fact("statement", tree[statement].kind),
            fact("only reader", facts.writes.iter().any(|&write| flow.facts[write].readers == 1)),
            fact("right before", distance(own_before)),
            fact("right after", distance(own_after)),
            fact("wrong before", distance(before)),
            fact("wrong after", distance(after)),
            fact(
                "last seen",
                [own_before, before].map(|other| other.map(|other| tree[other].kind.assigns())),
            ),
            fact("wrong beside", (in_statement(before), in_statement(after))),
            fact("bound", self.function.has_value(wrong, site)),
            fact(
                "same use",
                (self.usages.contains(&(wrong, self.usage(site))), tree[node.parent].label.is_empty()),
            ),
            fact("fit", namer(tree, site).map(fit)),
            fact(
                "original",
                self.originals[site].map(|id| [right, wrong].map(|one| scopes.variable_at[id] == Some(one))),
            ),
        ]);
    }

    fn of_names(&self, right: VariableId, wrong: VariableId, traits: &mut Vec<Trait>) {
        let Function { tree, scopes, .. } = self.function;
        let pair = [right, wrong].map(|variable| &scopes.variables[variable]);
        let ([a, b], firsts) =
            (pair.map(|variable| &variable.name), pair.map(|variable| variable.occurrences[0]));
        let start = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
        let end = a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count();
        let (shorter, longer) = (a.len().min(b.len()), a.len().max(b.len()));
        let shared = shorter.min(start + end);
        traits.extend([
            fact("words", likeness(&self.words[firsts[0]], &self.words[firsts[1]])),
            fact("spelling", (shared.min(2), (longer - shared).min(3))),
            fact("contains", (a.contains(b.as_str()), b.contains(a.as_str()))),
            fact("self", [a, b].map(|name| name == "self" || name == "cls")),
            fact("ignored", b.starts_with('_')),
            fact("origins", firsts.map(|first| origin(tree, first))),
            fact("born", (firsts[0] < firsts[1], magnitude(firsts[0].abs_diff(firsts[1])))),
            fact("born together", tree[firsts[0]].parent == tree[firsts[1]].parent),
            fact("derived", [(right, wrong), (wrong, right)].map(|pair| self.derivations.contains(&pair))),
            fact("right uses", magnitude(pair[0].occurrences.len() - 1)),
            fact("wrong uses", magnitude(pair[1].occurrences.len() - 1)),
            fact("variables", magnitude(scopes.variables.len())),
        ]);
    }

    fn of_operation(&self, site: NodeId, change: &Change) -> Vec<Trait> {
        let tree = &self.function.tree;
        let (node, parent, rule) = (&tree[site], &tree[tree[site].parent], change.rule());
        let kinds = Vec::from_iter(tree.children(site).map(|operand| tree[operand].kind));
        let mut traits = vec![fact("rule", rule), fact("statement", (rule, tree[tree.statement(site)].kind))];
        match *change {
            Change::Operator(wrong) => traits.extend([
                fact("right operator", &node.label),
                fact("wrong operator", wrong),
                fact("operators", (&node.label, wrong)),
                fact("operands", (&kinds, wrong)),
                fact("on text", kinds.contains(&Kind::String)),
                fact("original operator", self.originals[site].map(|id| tree[id].label == wrong)),
            ]),
            Change::SwapWith(other) => traits.extend([
                fact("apart", tree.children(node.parent).filter(|id| (site..other).contains(id)).count()),
                fact("arguments", tree.children_in(node.parent, Role::Argument).count().min(6)),
                fact("alike", (node.kind == tree[other].kind, node.kind == Kind::Read)),
                fact("named alike", likeness(&self.words[site], &self.words[other])),
                fact("callee", subwords(&parent.label).next()),
            ]),
            _ => traits.extend([fact("swapped", &node.label), fact("sides", kinds)]),
        }
        traits
    }
}
