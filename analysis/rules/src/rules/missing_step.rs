//! `missing-step`: call parentheses, `await`, `return`, `raise` or the `f` of a string are missing.

use tocopo_graph::subwords;
use tocopo_python::{Edit, Function, Kind, NodeId, Role, Span, Tree, Usage, naming_node};

use super::{RuleDefinition, RuleWeights, places};
use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &MissingStep;

const CALL: &str = "<call>";
const AWAIT: &str = "<await>";
const RETURN: &str = "<return>";
const RAISE: &str = "<raise>";
const FORMAT: &str = "<format>";
/// The mutation, which takes away the step that its site is.
const SKIP: &str = "<skip>";

struct MissingStep;

impl RuleDefinition for MissingStep {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "missing-step",
            summary: "A call, an `await`, a `return`, a `raise` or an `f` prefix seems to be missing.",
            details: "A `return` is only proposed for the last statement of a block, and an `f` only for a string whose fields\n\
                      are variables, and which the function does not format later.",
            example: "def check(size):\n    if size < 0:\n        ValueError(size)",
            corrected: "def check(size):\n    if size < 0:\n        raise ValueError(size)",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.1,
            dense_injection: 0.4,
            false_alarms: 0.08,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let steps = [
            (CALL, can_be_called(function, site)),
            (AWAIT, can_be_awaited(function, site)),
            (RETURN, can_be_returned(function, site)),
            (RAISE, can_be_raised(function.tree(), site)),
            (
                FORMAT,
                has_fields(function, site) && !is_template(function.tree(), site),
            ),
        ];
        steps
            .into_iter()
            .filter_map(|(step, can)| can.then_some(Candidate::Token(step)))
            .collect()
    }

    fn wide_tokens(&self) -> Vec<&'static str> {
        vec![CALL, AWAIT, RETURN, RAISE, FORMAT]
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        let node = &function.tree()[site];
        let source = function.source();
        let is_operand = matches!(node.role, Role::Object | Role::Callee) && node.outer == node.span;
        match (candidate.text(), node.kind) {
            (CALL, _) => Edit {
                span: node.token,
                replacement: format!("{}()", node.label),
            },
            (AWAIT, _) if is_operand => places::wrap(function, site, "(await ", ")"),
            (AWAIT, _) => places::wrap(function, site, "await ", ""),
            (RETURN, _) => Edit::of_code(source, node.outer, &["return ", &source[node.outer]]),
            (RAISE, _) => Edit::of_code(source, node.outer, &["raise ", &source[node.outer]]),
            (FORMAT, _) => places::wrap(function, site, "f", ""),
            (_, Kind::Call) => {
                Edit::of_code(source, Span::new(node.token.start, node.span.end), &[&node.label])
            }
            (_, Kind::String) => Edit::of_code(source, node.span, &[&source[node.span][1..]]),
            _ => places::unwrap(function, site),
        }
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        let code = places::quote(function, site);
        match candidate.text() {
            CALL => format!("`{code}` may be meant to be called."),
            AWAIT => format!("`{code}` may be meant to be awaited."),
            RETURN => format!("`{code}` may be meant to be returned."),
            RAISE => format!("`{code}` may be meant to be raised."),
            _ => format!("The string `{code}` may lack its `f` prefix."),
        }
    }

    fn mutations(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let children = tree.children(site).count();
        let is_step = match tree[site].kind {
            Kind::Call => {
                function.usage(site).is_some()
                    && tree.child(site, Role::Argument).is_none()
                    && tree[site].label != "super"
            }
            Kind::Await | Kind::Raise => children == 1 && tree[site + 1].kind == Kind::Call,
            Kind::Return => children == 1 && is_result(tree, site + 1),
            Kind::String => {
                children > 0 && matches!(places::text(function, site).as_bytes(), [b'f', b'"' | b'\'', ..])
            }
            _ => false,
        };
        Vec::from_iter(is_step.then_some(Candidate::Token(SKIP)))
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        _: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let tree = facts.function.tree();
        let node = &tree[site];
        features.add("step", node.kind);
        features.add("step in", (node.kind, tree[node.parent].kind, node.role));
        features.add(
            "step of",
            (node.kind, tree.children(site).next().map(|id| tree[id].kind)),
        );
        features.add(
            "word",
            subwords(&node.label).next().filter(|_| node.kind == Kind::Call),
        );
    }
}

fn can_be_called(function: &Function, site: NodeId) -> bool {
    let node = &function.tree()[site];
    let is_name = match function.usage(site) {
        Some(Usage::Attribute) => true,
        Some(Usage::Name) => !function.is_variable(site),
        _ => false,
    };
    is_name && !matches!(node.role, Role::Callee | Role::Header) && places::is_load(function.tree(), site)
}

fn can_be_awaited(function: &Function, site: NodeId) -> bool {
    let tree = function.tree();
    tree[site].kind == Kind::Call
        && tree[tree[site].parent].kind != Kind::Await
        && function.usage(site).is_some()
        && places::body_around(tree, site).is_some_and(|body| function.is_async(body))
}

fn is_result(tree: &Tree, id: NodeId) -> bool {
    places::is_primary(tree, id)
        || matches!(
            tree[id].kind,
            Kind::Await | Kind::Binary | Kind::Boolean | Kind::Comparison | Kind::Constant
        )
}

fn can_be_returned(function: &Function, site: NodeId) -> bool {
    let tree = function.tree();
    let node = &tree[site];
    let is_last = || tree.children_in(node.parent, node.role).last() == Some(site);
    let gives_a_value = |body: NodeId| {
        let is_constructor = tree[body].label == "__init__" || body == 0 && function.is_script();
        tree[body].kind == Kind::Function
            && !is_constructor
            && tree.subtree(body).all(|id| tree[id].kind != Kind::Yield)
    };
    let is_old_print = node.kind == Kind::Call && node.token == node.span && !node.label.is_empty();
    tree.statement(site) == site
        && is_result(tree, site)
        && !is_old_print
        && is_last()
        && places::body_around(tree, site).is_some_and(gives_a_value)
}

fn can_be_raised(tree: &Tree, site: NodeId) -> bool {
    let name = &tree[site].label;
    tree[site].kind == Kind::Call
        && (name.starts_with(char::is_uppercase) || name.ends_with("error"))
        && tree.statement(site) == site
}

/// Whether it is one plain string, with fields that each start with a variable.
fn has_fields(function: &Function, site: NodeId) -> bool {
    let tree = function.tree();
    let text = places::text(function, site);
    let is_operand = matches!(tree[site].role, Role::Object | Role::Left);
    let Some(quote) = text
        .chars()
        .next()
        .filter(|quote| tree[site].kind == Kind::String && "'\"".contains(*quote))
    else {
        return false;
    };
    let is_field = |piece: &str| {
        let Some((field, rest)) = piece.split_once('}') else {
            return false;
        };
        let (value, format) = field.split_once(':').unwrap_or((field, ""));
        let value = value.strip_suffix("!r").unwrap_or(value);
        let is_name = |name: &str| {
            !name.is_empty()
                && !name.starts_with(char::is_numeric)
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let variable = value
            .split('.')
            .next()
            .and_then(|name| function.resolve(&name.into(), site));
        variable.is_some()
            && value.split('.').all(is_name)
            && !format.contains(['\\', '\n', '\r'])
            && !rest.contains('}')
    };
    let content = text.trim_matches(quote);
    let Some((start, fields)) = content.split_once('{') else {
        return false;
    };
    !is_operand
        && places::is_load(tree, site)
        && !content.contains(quote)
        && !start.contains('}')
        && !content.contains("\\N")
        && fields.split('{').all(is_field)
}

/// Whether the function fills the string in later: it formats what the string is assigned to, or hands on its `locals()`.
fn is_template(tree: &Tree, site: NodeId) -> bool {
    let name = naming_node(tree, site).map(|id| &tree[id].label);
    let mut calls = tree.subtree(0).filter(|&id| tree[id].kind == Kind::Call);
    calls.any(|call| match &*tree[call].label {
        "locals" => true,
        "format" | "format_map" => tree
            .child(call, Role::Object)
            .is_some_and(|object| Some(&tree[object].label) == name),
        _ => false,
    })
}
