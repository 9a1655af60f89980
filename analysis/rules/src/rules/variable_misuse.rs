//! `variable-misuse`: one variable is read where another was meant.

use rand::RngCore;
use rand::seq::IndexedRandom;
use tocopo_python::{
    Edit, Function, Kind, NodeId, Role, Usage, VariableId, likeness, naming_node, origin, similarity,
};

use super::{RuleDefinition, RuleWeights, siblings};
use crate::mutation::{FunctionFacts, MutationFeatures, magnitude};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &VariableMisuse;

const GLOBALS: &[Usage] = &[Usage::Name];

struct VariableMisuse;

impl RuleDefinition for VariableMisuse {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "variable-misuse",
            summary: "Another variable in scope fits here better than the one that is read.",
            details: "The repair is a variable that can have a value at that point, which may be one of an enclosing function.\n\
                      In a review, globals and imports count too.",
            example: "def resize(self, width, height):\n    self.width = width\n    self.height = width",
            corrected: "def resize(self, width, height):\n    self.width = width\n    self.height = height",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.5,
            dense_injection: 1.0,
            false_alarms: 0.55,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let variables = bound_alternatives(function, site).map(|variable| read_of(function, variable));
        variables
            .chain(siblings::candidates(function, site, GLOBALS))
            .collect()
    }

    fn is_site(&self, function: &Function, site: NodeId) -> bool {
        bound_alternatives(function, site).next().is_some()
            || !siblings::copy_sources(function, site, GLOBALS).is_empty()
    }

    fn copy_sources(&self, function: &Function, site: NodeId) -> Vec<NodeId> {
        let variables = bound_alternatives(function, site).map(|variable| &function.variables()[variable]);
        variables
            .flat_map(|variable| &variable.occurrences)
            .copied()
            .chain(siblings::copy_sources(function, site, GLOBALS))
            .collect()
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        let source = function.source();
        // Spelled as its author spelled it, which may differ from the normalised name.
        let variable = function.resolve(&candidate.text().into(), site);
        let first = variable.map(|variable| function.variables()[variable].occurrences[0]);
        let name = first.map_or(candidate.text(), |first| &source[function.tree()[first].token]);
        Edit::of_code(source, function.tree()[site].token, &[name])
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        let current = &function.tree()[site].label;
        format!(
            "`{current}` may be the wrong variable; did you mean `{}`?",
            candidate.text()
        )
    }

    /// A mistake, unlike a repair, may read a variable that has no value yet.
    fn mutations(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let has_value = |current| function.may_be_bound(current, site);
        if !function.variable_at(site).is_none_or(has_value) {
            return Vec::new();
        }
        let visible = other_variables(function, site).filter(|&other| function.is_visible(other, site));
        let variables = visible.map(|variable| read_of(function, variable));
        variables
            .chain(siblings::candidates(function, site, GLOBALS))
            .collect()
    }

    /// A variable that is used close by.
    fn subtle_mutation(&self, function: &Function, site: NodeId, rng: &mut dyn RngCore) -> Option<Candidate> {
        let mut occurrences = self.copy_sources(function, site);
        occurrences.retain(|node| function.tree().ids().contains(node));
        let near = occurrences
            .choose_weighted(rng, |other| 1.0 / (4.0 + other.abs_diff(site) as f32))
            .ok()?;
        Some(Candidate::Copy(function.tree()[*near].label.clone()))
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        candidate: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let right = facts.function.variable_at(site);
        let wrong = facts.function.resolve(&candidate.text().into(), site);
        match (right, wrong) {
            (Some(right), Some(wrong)) => {
                describe_place(facts, site, right, wrong, features);
                describe_names(facts, right, wrong, features);
            }
            (None, Some(_)) => {
                let likeness = (4.0 * likeness(&facts.function.tree()[site].label, candidate.text())) as u8;
                features.add("variable for a global", ());
                features.add("variable like a global", (likeness, candidate.text() == "self"));
            }
            (_, None) => siblings::describe_mutation(facts, site, candidate, features),
        }
    }

    /// After `a = b`, with neither written again, the two are one value.
    fn is_style_change(&self, function: &Function, site: NodeId, candidate: &Candidate) -> bool {
        let tree = function.tree();
        let writes = |id: NodeId| {
            tree.nodes()
                .iter()
                .filter(|node| node.kind.assigns() && node.label == tree[id].label)
                .count()
        };
        let makes_aliases = |assignment: NodeId| {
            let [target, value] = [Role::Target, Role::Value].map(|role| {
                tree.child(assignment, role)
                    .filter(|&id| function.is_variable(id))
            });
            target.zip(value).is_some_and(|(target, value)| {
                let names = [tree[target].label.as_str(), tree[value].label.as_str()];
                names.contains(&candidate.text())
                    && names.contains(&tree[site].label.as_str())
                    && writes(target) + writes(value) == 2
            })
        };
        (0..site)
            .filter(|&id| tree[id].kind == Kind::Assign)
            .any(makes_aliases)
    }
}

fn read_of(function: &Function, variable: VariableId) -> Candidate {
    Candidate::Copy(function.variables()[variable].name.clone())
}

/// The function's other variables, if `site` reads one. In a widened function it may also read a global.
fn other_variables(function: &Function, site: NodeId) -> impl Iterator<Item = VariableId> {
    let tree = function.tree();
    let current = function.variable_at(site);
    let is_global = || function.is_widened() && function.usage(site).is_some();
    let is_read = tree[site].kind == Kind::Read && (current.is_some() || is_global());
    let count = if is_read { function.variables().len() } else { 0 };
    // In a pattern, `_` is a wildcard and not a name.
    let is_wildcard = move |other: VariableId| {
        function.variables()[other].name == "_" && tree[tree.statement(site)].kind == Kind::Case
    };
    (0..count).filter(move |&other| Some(other) != current && !is_wildcard(other))
}

/// The variables that could be read at `site` instead.
fn bound_alternatives(function: &Function, site: NodeId) -> impl Iterator<Item = VariableId> {
    other_variables(function, site).filter(move |&other| function.is_available(other, site))
}

/// How the place of the read makes `wrong` tempting.
fn describe_place(
    facts: &FunctionFacts,
    site: NodeId,
    right: VariableId,
    wrong: VariableId,
    features: &mut MutationFeatures,
) {
    let function = facts.function;
    let tree = function.tree();
    let node = &tree[site];
    let statement = tree.statement(site);
    let neighbours = |variable: VariableId| {
        let all = &function.variables()[variable].occurrences;
        let (before, after) = all.split_at(all.partition_point(|&other| other < site));
        (
            before.last().copied(),
            after.iter().copied().find(|&other| other != site),
        )
    };
    let (right_before, right_after) = neighbours(right);
    let (wrong_before, wrong_after) = neighbours(wrong);
    let distance = |other: Option<NodeId>| other.map(|other| magnitude(other.abs_diff(site)));
    let kind_in_statement = |other: Option<NodeId>| {
        other
            .filter(|&other| tree.statement(other) == statement)
            .map(|other| tree[other].kind)
    };
    let is_write = |other: Option<NodeId>| other.map(|other| tree[other].kind.assigns());
    let first = function.variables()[wrong].occurrences[0];
    let fit = |naming: NodeId| [site, first].map(|id| similarity(&facts.stems[id], &facts.stems[naming]));
    let is_only_reader = function
        .flow_facts(site)
        .writes
        .iter()
        .any(|&write| function.flow_facts(write).readers == 1);
    let in_twin = |id: NodeId| [right, wrong].map(|variable| function.variable_at(id) == Some(variable));

    features.add("read", ());
    features.add("place", (tree[node.parent].kind, node.role));
    features.add("statement", tree[statement].kind);
    features.add("only reader", is_only_reader);
    features.add("right before", distance(right_before));
    features.add("right after", distance(right_after));
    features.add("wrong before", distance(wrong_before));
    features.add("wrong after", distance(wrong_after));
    features.add("last seen", [right_before, wrong_before].map(is_write));
    features.add(
        "wrong beside",
        (kind_in_statement(wrong_before), kind_in_statement(wrong_after)),
    );
    features.add("bound", function.may_be_bound(wrong, site));
    features.add(
        "same use",
        (
            facts.is_used_like(wrong, site),
            tree[node.parent].label.is_empty(),
        ),
    );
    features.add("fit", naming_node(tree, site).map(fit));
    features.add("original", facts.earlier_twins[site].map(in_twin));
}

/// How alike the two variables are, wherever they are read.
fn describe_names(
    facts: &FunctionFacts,
    right: VariableId,
    wrong: VariableId,
    features: &mut MutationFeatures,
) {
    let function = facts.function;
    let tree = function.tree();
    let pair = [right, wrong].map(|variable| &function.variables()[variable]);
    let [a, b] = pair.map(|variable| &variable.name);
    let firsts = pair.map(|variable| variable.occurrences[0]);
    let shared_start = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let shared_end = a
        .bytes()
        .rev()
        .zip(b.bytes().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let shared = a.len().min(b.len()).min(shared_start + shared_end);
    let differing = a.len().max(b.len()) - shared;

    features.add(
        "words",
        similarity(&facts.stems[firsts[0]], &facts.stems[firsts[1]]),
    );
    features.add("spelling", (shared.min(2), differing.min(3)));
    features.add("contains", (a.contains(b.as_str()), b.contains(a.as_str())));
    features.add("self", [a, b].map(|name| name == "self" || name == "cls"));
    features.add("ignored", b.starts_with('_'));
    features.add("origins", firsts.map(|first| origin(tree, first)));
    features.add(
        "born",
        (firsts[0] < firsts[1], magnitude(firsts[0].abs_diff(firsts[1]))),
    );
    features.add("born together", tree[firsts[0]].parent == tree[firsts[1]].parent);
    features.add(
        "derived",
        [
            facts.is_computed_from(right, wrong),
            facts.is_computed_from(wrong, right),
        ],
    );
    features.add("right uses", magnitude(pair[0].occurrences.len() - 1));
    features.add("wrong uses", magnitude(pair[1].occurrences.len() - 1));
    features.add("variables", magnitude(function.variables().len()));
}
