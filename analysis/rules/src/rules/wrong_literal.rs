//! `wrong-literal`: a truth value or a key is the wrong one, or a number is off by one.

use tocopo_graph::subwords;
use tocopo_python::{Edit, Function, Kind, NodeId, Role, Tree, Usage};

use super::{RuleDefinition, RuleWeights, places, siblings};
use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &WrongLiteral;

const FLIP: &str = "<flip>";
const PLUS_ONE: &str = "<plus-one>";
const MINUS_ONE: &str = "<minus-one>";

struct WrongLiteral;

impl RuleDefinition for WrongLiteral {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "wrong-literal",
            summary: "Another truth value, key or index fits here better, or the value is off by one.",
            details: "The repair turns `True` into `False` or the reverse, puts in a key that the same dictionary or the file has,\n\
                      moves an index by one, or adds or drops a `+ 1` or a `- 1`.",
            example: "def last(items):\n    return items[len(items)]",
            corrected: "def last(items):\n    return items[len(items) - 1]",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.15,
            dense_injection: 0.5,
            false_alarms: 0.1,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let tokens: &[&str] = match tree[site].kind {
            Kind::String => return siblings::candidates(function, site, &[Usage::Key]),
            _ if !places::is_load(tree, site) => &[],
            Kind::Constant
                if truth(tree, site).is_some()
                    && !matches!(tree[site].role, Role::Default | Role::Condition) =>
            {
                &[FLIP]
            }
            _ if index(tree, site).is_some() => &[PLUS_ONE, MINUS_ONE],
            _ if added_one(tree, site) == Some(1) => &[MINUS_ONE],
            _ if added_one(tree, site) == Some(-1) => &[PLUS_ONE],
            _ if is_arithmetic(tree, site) && places::takes_a_sum(tree, site) => &[PLUS_ONE, MINUS_ONE],
            _ => &[],
        };
        tokens.iter().copied().map(Candidate::Token).collect()
    }

    fn wide_tokens(&self) -> Vec<&'static str> {
        vec![FLIP, PLUS_ONE, MINUS_ONE]
    }

    fn copy_sources(&self, function: &Function, site: NodeId) -> Vec<NodeId> {
        siblings::copy_sources(function, site, &[Usage::Key])
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        let tree = function.tree();
        let replace = |text: &str| Edit::of_code(function.source(), tree[site].span, &[text]);
        let (step, written) = match candidate.text() {
            FLIP => {
                return replace(if truth(tree, site) == Some(true) {
                    "False"
                } else {
                    "True"
                });
            }
            PLUS_ONE => (1, " + 1"),
            MINUS_ONE => (-1, " - 1"),
            _ => return siblings::edit(function, site, candidate),
        };
        match index(tree, site) {
            Some(index) => replace(&(index + step).to_string()),
            None if added_one(tree, site).is_some() => places::unwrap(function, site),
            None => places::wrap(function, site, "", written),
        }
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        let code = places::quote(function, site);
        match candidate.text() {
            FLIP => format!("`{code}` may be the wrong truth value."),
            PLUS_ONE => format!("`{code}` may be one too small."),
            MINUS_ONE => format!("`{code}` may be one too large."),
            _ => siblings::message(function, site, candidate, "key"),
        }
    }

    /// Nobody adds one to what is not a count, so that is injected only where counts stand.
    fn mutations(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let adds_one = is_arithmetic(tree, site) && added_one(tree, site).is_none();
        let is_count = tree[site].label == "len"
            || matches!(tree[site].role, Role::Lower | Role::Upper)
            || tree[tree[site].parent].label == "range"
            || tree[site].role == Role::Index
                && (tree[site].kind == Kind::Binary || tree[site].label.len() <= "index".len());
        if adds_one && !is_count {
            Vec::new()
        } else {
            self.candidates(function, site)
        }
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        candidate: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let Candidate::Token(token) = candidate else {
            return siblings::describe_mutation(facts, site, candidate, features);
        };
        let tree = facts.function.tree();
        let node = &tree[site];
        let change = (token, index(tree, site).is_some(), added_one(tree, site));
        features.add("change", change);
        features.add("change in", (change, tree[node.parent].kind, node.role));
        features.add("change of", (token, subwords(&node.label).last()));
        features.add("in range", tree[node.parent].label == "range");
        features.add(
            "copied",
            facts.earlier_twins[site].map(|twin| tree[twin].label == node.label),
        );
    }

    fn regroups_operands(&self) -> bool {
        true
    }
}

fn truth(tree: &Tree, id: NodeId) -> Option<bool> {
    tree[id].label.parse().ok()
}

/// The value of a small number that is an index or the bound of a slice.
fn index(tree: &Tree, id: NodeId) -> Option<i32> {
    let is_negative = tree[id].kind == Kind::Unary && tree[id].label == "-";
    let number = &tree[id + usize::from(is_negative)];
    let is_index =
        matches!(tree[id].role, Role::Index | Role::Lower | Role::Upper) && number.kind == Kind::Number;
    let value = i32::from(number.label.parse::<u8>().ok().filter(|_| is_index)?);
    Some(if is_negative { -value } else { value })
}

/// 1 for `a + 1`, and -1 for `a - 1`.
fn added_one(tree: &Tree, id: NodeId) -> Option<i32> {
    let right = &tree[tree.child(id, Role::Right)?];
    match (tree[id].kind, &*tree[id].label) {
        _ if right.kind != Kind::Number || right.label != "1" => None,
        (Kind::Binary, "+") => Some(1),
        (Kind::Binary, "-") => Some(-1),
        _ => None,
    }
}

/// Whether `+ 1` after it would add to all of it.
fn is_arithmetic(tree: &Tree, id: NodeId) -> bool {
    let is_self = tree[id].label == "self";
    places::is_primary(tree, id) && !is_self
        || tree[id].kind == Kind::Binary && matches!(&*tree[id].label, "+" | "-" | "*" | "//")
}
