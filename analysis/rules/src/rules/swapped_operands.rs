//! `swapped-operands`: the two sides of an operator are in the wrong order.

use tocopo_python::{Edit, Function, Kind, Node, NodeId, Role, Tree};

use super::{RuleDefinition, RuleWeights};
use crate::change::replace_pair;
use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &SwappedOperands;

const SWAP: &str = "<swap>";

/// With these, swapping the operands changes the result, whatever their types.
const ORDERED_OPERATORS: [&str; 13] = [
    "-", "/", "//", "%", "**", "<<", ">>", "<", "<=", ">", ">=", "in", "not in",
];

struct SwappedOperands;

impl RuleDefinition for SwappedOperands {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "swapped-operands",
            summary: "The two operands seem to be in the wrong order.",
            details: "It looks at the operators whose order always matters: `-`, `/`, `//`, `%`, `**`, `<<`, `>>`, `<`,\n\
                      `<=`, `>`, `>=`, `in` and `not in`. Chains such as `a < b < c` are not looked at.",
            example: "def has_option(self, key):\n    return self.options in key",
            corrected: "def has_option(self, key):\n    return key in self.options",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.15,
            dense_injection: 1.6,
            false_alarms: 0.1,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let node = &tree[site];
        let changes_result = matches!(node.kind, Kind::Binary | Kind::Comparison)
            && ORDERED_OPERATORS.contains(&node.label.as_str())
            && operands(tree, site).is_some_and(|[left, right]| !tree.same_code(left, right));
        Vec::from_iter(changes_result.then_some(Candidate::Token(SWAP)))
    }

    fn tokens(&self) -> Vec<&'static str> {
        vec![SWAP]
    }

    fn edit(&self, function: &Function, site: NodeId, _: &Candidate) -> Edit {
        let tree = function.tree();
        let operands = operands(tree, site).expect("a site has two operands");
        let [left, right] = operands.map(|id| {
            let operand = &tree[id];
            let text = &function.source()[operand.outer];
            let has_parentheses = operand.outer != operand.span;
            if has_parentheses || precedence(operand) > precedence(&tree[site]) {
                text.to_owned()
            } else {
                format!("({text})")
            }
        });
        replace_pair(function, operands, [&right, &left])
    }

    fn message(&self, function: &Function, site: NodeId, _: &Candidate) -> String {
        format!(
            "The operands of `{}` may be swapped.",
            function.tree()[site].label
        )
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        _: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let tree = facts.function.tree();
        features.add("rule", ());
        features.add("statement", tree[tree.statement(site)].kind);
        features.add("swapped", &tree[site].label);
        features.add(
            "sides",
            Vec::from_iter(tree.children(site).map(|operand| tree[operand].kind)),
        );
    }

    fn regroups_operands(&self) -> bool {
        true
    }
}

fn operands(tree: &Tree, site: NodeId) -> Option<[NodeId; 2]> {
    Some([tree.child(site, Role::Left)?, tree.child(site, Role::Right)?])
}

/// Higher binds tighter.
fn precedence(node: &Node) -> u8 {
    match (node.kind, &*node.label) {
        (Kind::Comparison | Kind::Chain, _) => 1,
        (Kind::Binary, "|") => 2,
        (Kind::Binary, "^") => 3,
        (Kind::Binary, "&") => 4,
        (Kind::Binary, "<<" | ">>") => 5,
        (Kind::Binary, "+" | "-") => 6,
        (Kind::Binary, "**") => 9,
        (Kind::Binary, _) => 7,
        (Kind::Unary, _) => 8,
        _ => u8::MAX,
    }
}
