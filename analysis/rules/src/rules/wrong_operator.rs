//! `wrong-operator`: one operator stands where another of its class was meant.

use rand::RngCore;
use rand::seq::IndexedRandom;
use tocopo_python::{Edit, Function, Kind, NodeId, Role, Span, Tree};

use super::{RuleDefinition, RuleWeights, places};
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

/// The classes that a widened function has besides.
const WIDE_CLASSES: [&[&str]; 5] = [
    &["&", "|", "^"],
    &["<<", ">>"],
    &["&=", "|=", "^="],
    &["=", "+="],
    &["=", "|="],
];

/// Adds or drops a unary minus.
const NEGATE: &str = "<negate>";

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
                      `is not`), membership (`in`, `not in`) and logic (`and`, `or`). A review adds bitwise operators,\n\
                      shifts, `=` for `+=` or `|=`, and a unary minus that is missing or too much.",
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
        let mut candidates = Vec::new();
        if let Some((current, _)) = operator(function, site) {
            let wide = WIDE_CLASSES.iter().filter(|_| function.is_widened());
            let classes = CLASSES
                .iter()
                .chain(wide)
                .filter(|class| class.contains(&current));
            candidates.extend(
                classes
                    .copied()
                    .flatten()
                    .copied()
                    .filter(|&other| other != current)
                    .map(Candidate::Token),
            );
        }
        candidates.extend(
            (function.is_widened() && has_sign(function.tree(), site)).then_some(Candidate::Token(NEGATE)),
        );
        candidates
    }

    fn tokens(&self) -> Vec<&'static str> {
        CLASSES.concat()
    }

    fn wide_tokens(&self) -> Vec<&'static str> {
        [&WIDE_CLASSES.concat()[..], &[NEGATE]].concat()
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        match operator(function, site).filter(|_| candidate.text() != NEGATE) {
            Some((_, span)) => Edit::of_code(function.source(), span, &[candidate.text()]),
            None if function.tree()[site].kind == Kind::Unary => places::unwrap(function, site),
            None => places::wrap(function, site, "-", ""),
        }
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        match operator(function, site).filter(|_| candidate.text() != NEGATE) {
            Some((current, _)) => format!(
                "`{current}` may be the wrong operator; did you mean `{}`?",
                candidate.text()
            ),
            None => format!("`{}` may have the wrong sign.", places::quote(function, site)),
        }
    }

    /// Nobody negates what is not a number, so that is injected only in arithmetic.
    fn mutations(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let is_number =
            tree[site].kind == Kind::Unary || matches!(&*tree[tree[site].parent].label, "*" | "/");
        let mut mutations = self.candidates(function, site);
        mutations.retain(|mutation| is_number || mutation.text() != NEGATE);
        mutations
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
        if wrong == NEGATE {
            return features.add(
                "sign",
                (tree[site].kind == Kind::Unary, tree[tree[site].parent].kind),
            );
        }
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

/// The operator of the node, and where it is written. An assignment has one if its target could be read too.
fn operator(function: &Function, site: NodeId) -> Option<(&str, Span)> {
    let tree = function.tree();
    let node = &tree[site];
    if matches!(
        node.kind,
        Kind::Binary | Kind::Boolean | Kind::Comparison | Kind::Operator | Kind::Augmented
    ) {
        return Some((&node.label, node.token));
    } else if node.kind != Kind::Assign || tree.statement(site) != site {
        return None;
    }
    let (target, value) = (tree.child(site, Role::Target)?, tree.child(site, Role::Value)?);
    let can_be_read = match function.variable_at(target) {
        Some(variable) => function.may_be_bound(variable, target),
        None => matches!(tree[target].kind, Kind::Attribute | Kind::Subscript),
    };
    let between = Span::new(tree[target].outer.end, tree[value].outer.start);
    let is_plain = function.source()[between].trim() == "=" && tree[value].kind != Kind::Assign;
    let start = between.start + function.source()[between].find('=')?;
    (can_be_read && is_plain).then_some(("=", Span::new(start, start + 1)))
}

/// Whether it is a negated value that is not a literal, or a value that could be negated.
fn has_sign(tree: &Tree, site: NodeId) -> bool {
    let node = &tree[site];
    if node.kind == Kind::Unary {
        return node.label == "-" && places::is_primary(tree, site + 1);
    }
    let is_operand =
        tree[node.parent].kind == Kind::Binary && matches!(&*tree[node.parent].label, "+" | "*" | "/");
    places::is_primary(tree, site) && node.label != "self" && (is_operand || places::takes_a_sum(tree, site))
}
