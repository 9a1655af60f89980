//! `wrong-condition`: a condition lacks a `not`, or has one too many.

use tocopo_graph::subwords;
use tocopo_python::{Edit, Function, Kind, NodeId, Role, Tree};

use super::{RuleDefinition, RuleWeights, places};
use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &WrongCondition;

const NEGATE: &str = "<not>";

struct WrongCondition;

impl RuleDefinition for WrongCondition {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "wrong-condition",
            summary: "The condition seems to be the wrong way round.",
            details: "It looks at the tests of `if`, `while`, `assert` and conditional expressions, and at each operand of their\n\
                      `and` and `or`. A comparison that is the wrong way round is a `wrong-operator`.",
            example: "def first(items):\n    if items:\n        return None\n    return items[0]",
            corrected: "def first(items):\n    if not items:\n        return None\n    return items[0]",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.1,
            dense_injection: 1.2,
            false_alarms: 0.08,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let can_change =
            places::is_primary(tree, site) || tree[site].kind == Kind::Boolean || is_negation(tree, site);
        Vec::from_iter((can_change && is_condition(tree, site)).then_some(Candidate::Token(NEGATE)))
    }

    fn wide_tokens(&self) -> Vec<&'static str> {
        vec![NEGATE]
    }

    fn edit(&self, function: &Function, site: NodeId, _: &Candidate) -> Edit {
        match function.tree()[site].kind {
            Kind::Unary => places::unwrap(function, site),
            Kind::Boolean => places::wrap(function, site, "not (", ")"),
            _ => places::wrap(function, site, "not ", ""),
        }
    }

    fn message(&self, function: &Function, site: NodeId, _: &Candidate) -> String {
        let fault = if is_negation(function.tree(), site) {
            "have a `not` too many"
        } else {
            "lack a `not`"
        };
        format!("The condition `{}` may {fault}.", places::quote(function, site))
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        _: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let tree = facts.function.tree();
        let drops = is_negation(tree, site);
        let operand = &tree[site + usize::from(drops)];
        features.add("drops", drops);
        features.add("operand", (drops, operand.kind));
        features.add("word", subwords(&operand.label).next());
        features.add("place", tree[tree[site].parent].kind);
    }
}

fn is_negation(tree: &Tree, id: NodeId) -> bool {
    tree[id].kind == Kind::Unary && tree[id].label == "not"
}

fn is_condition(tree: &Tree, id: NodeId) -> bool {
    let whole = tree
        .ancestry(id)
        .find(|&id| tree[tree[id].parent].kind != Kind::Boolean);
    whole.is_some_and(|whole| tree[whole].role == Role::Condition)
}
