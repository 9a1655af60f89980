//! `swapped-arguments`: two positional arguments of a call are in the wrong order.
//!
//! The site is the earlier argument, and the candidate points at the later one.

use tocopo_graph::subwords;
use tocopo_python::{Edit, Function, Kind, NodeId, Role, similarity};

use super::{RuleDefinition, RuleWeights, places};
use crate::change::replace_pair;
use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &SwappedArguments;

/// Arguments further apart than this are not swapped.
const MAX_DISTANCE: usize = 3;

/// Words in the names of calls whose arguments people reorder by convention, to no effect.
const SYMMETRIC_CALLS: [&str; 11] = [
    "assert",
    "equal",
    "equals",
    "eq",
    "allclose",
    "isclose",
    "min",
    "max",
    "check",
    "union",
    "intersection",
];

struct SwappedArguments;

impl RuleDefinition for SwappedArguments {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "swapped-arguments",
            summary: "Two positional arguments seem to be in the wrong order.",
            details: "Only positional arguments count, up to three apart. The model also sees the callee's parameters,\n\
                      if the project defines it.",
            example: "def is_count(value):\n    return isinstance(int, value)",
            corrected: "def is_count(value):\n    return isinstance(value, int)",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.1,
            dense_injection: 0.6,
            false_alarms: 0.1,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let is_positional = |id: NodeId| {
            tree[id].role == Role::Argument && !matches!(tree[id].kind, Kind::Keyword | Kind::Splat)
        };
        if !is_positional(site) {
            return Vec::new();
        }
        let later = tree
            .children(tree[site].parent)
            .filter(|&other| other > site)
            .take(MAX_DISTANCE);
        later
            .filter(|&other| is_positional(other) && !tree.same_code(site, other))
            .map(Candidate::Pointer)
            .collect()
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        let arguments = [site, later_argument(candidate)];
        let [first, second] = arguments.map(|id| &function.source()[function.tree()[id].outer]);
        replace_pair(function, arguments, [second, first])
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        let [first, second] = [site, later_argument(candidate)].map(|id| places::quote(function, id));
        format!("The arguments `{first}` and `{second}` may be swapped.")
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        candidate: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let tree = facts.function.tree();
        let other = later_argument(candidate);
        let call = tree[site].parent;
        features.add("rule", ());
        features.add("statement", tree[tree.statement(site)].kind);
        features.add(
            "apart",
            tree.children(call)
                .filter(|id| (site..other).contains(id))
                .count(),
        );
        features.add("arguments", tree.children_in(call, Role::Argument).count().min(6));
        features.add(
            "alike",
            (tree[site].kind == tree[other].kind, tree[site].kind == Kind::Read),
        );
        features.add("named alike", similarity(&facts.stems[site], &facts.stems[other]));
        features.add("callee", subwords(&tree[call].label).next());
    }

    fn is_style_change(&self, function: &Function, site: NodeId, _: &Candidate) -> bool {
        let tree = function.tree();
        subwords(&tree[tree[site].parent].label).any(|word| SYMMETRIC_CALLS.contains(&word.as_str()))
    }
}

fn later_argument(candidate: &Candidate) -> NodeId {
    let &Candidate::Pointer(other) = candidate else {
        unreachable!("this rule's candidates are pointers")
    };
    other
}
