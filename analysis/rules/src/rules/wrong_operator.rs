//! `wrong-operator`: one operator stands where another of its class was meant.

use rand::RngCore;
use rand::seq::IndexedRandom;
use tocopo_python::{Edit, Function, Kind, NodeId};

use super::{RuleDefinition, RuleWeights};
use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &WrongOperator;

/// An operator is only ever replaced by another of its class.
const CLASSES: [&[&str]; 5] = [
    &["+", "-", "*", "/", "//", "%"],
    &["+=", "-=", "*=", "/=", "//=", "%="],
    &["==", "!=", "is", "is not", "<", "<=", ">", ">="],
    &["in", "not in"],
    &["and", "or"],
];

/// Pairs of operators that people mistake for each other.
const CONFUSABLE: [[&str; 2]; 10] = [
    ["+", "-"],
    ["*", "/"],
    ["/", "//"],
    ["+=", "-="],
    ["==", "!="],
    ["is", "is not"],
    ["<", "<="],
    [">", ">="],
    ["<", ">"],
    ["<=", ">="],
];

struct WrongOperator;

impl RuleDefinition for WrongOperator {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "wrong-operator",
            summary: "Another operator of the same class fits here better.",
            details: "The classes are arithmetic (`+ - * / // %`), the same with `=`, comparisons (with `is` and\n\
                      `is not`), membership (`in`, `not in`) and logic (`and`, `or`). Bitwise operators, `**` and unary\n\
                      operators are not looked at.",
            example: "def is_empty(items):\n    return items is None and len(items) == 0",
            corrected: "def is_empty(items):\n    return items is None or len(items) == 0",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.3,
            dense_injection: 1.6,
            false_alarms: 0.25,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let node = &function.tree()[site];
        if !matches!(
            node.kind,
            Kind::Binary | Kind::Boolean | Kind::Comparison | Kind::Operator | Kind::Augmented
        ) {
            return Vec::new();
        }
        let class = CLASSES
            .into_iter()
            .find(|class| class.contains(&node.label.as_str()))
            .unwrap_or_default();
        class
            .iter()
            .copied()
            .filter(|&operator| operator != node.label)
            .map(Candidate::Token)
            .collect()
    }

    fn tokens(&self) -> Vec<&'static str> {
        CLASSES.concat()
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        Edit::of_code(
            function.source(),
            function.tree()[site].token,
            &[candidate.text()],
        )
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        let current = &function.tree()[site].label;
        format!(
            "`{current}` may be the wrong operator; did you mean `{}`?",
            candidate.text()
        )
    }

    fn subtle_mutation(&self, function: &Function, site: NodeId, rng: &mut dyn RngCore) -> Option<Candidate> {
        let current = function.tree()[site].label.as_str();
        let mut candidates = self.candidates(function, site);
        candidates.retain(|new| {
            CONFUSABLE
                .iter()
                .any(|pair| pair.contains(&current) && pair.contains(&new.text()))
        });
        candidates.choose(rng).cloned()
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        candidate: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let tree = facts.function.tree();
        let right = &tree[site].label;
        let wrong = candidate.text();
        let operands = Vec::from_iter(tree.children(site).map(|operand| tree[operand].kind));
        features.add("rule", ());
        features.add("statement", tree[tree.statement(site)].kind);
        features.add("right operator", right);
        features.add("wrong operator", wrong);
        features.add("operators", (right, wrong));
        features.add("operands", (&operands, wrong));
        features.add("on text", operands.contains(&Kind::String));
        features.add(
            "original operator",
            facts.earlier_twins[site].map(|twin| tree[twin].label == wrong),
        );
    }

    fn regroups_operands(&self) -> bool {
        true
    }

    /// What linters ask for, and the port to Python 3.
    fn is_style_change(&self, function: &Function, site: NodeId, candidate: &Candidate) -> bool {
        matches!(
            (function.tree()[site].label.as_str(), candidate.text()),
            ("==", "is") | ("is", "==") | ("!=", "is not") | ("is not", "!=") | ("/", "//") | ("/=", "//=")
        )
    }
}
