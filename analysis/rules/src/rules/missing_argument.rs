//! `missing-argument`: a call lacks a parameter that the function should have passed on.
//!
//! The site is the call. A pointer to the parameter passes it by keyword, and a copy of its name by position.

use tocopo_python::{Edit, Function, Kind, NodeId, Role, Span, Tree, stems};

use super::{RuleDefinition, RuleWeights, places};
use crate::mutation::{FunctionFacts, MutationFeatures, magnitude};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &MissingArgument;

/// The mutation, whose site is the argument.
const DROP: &str = "<drop>";

struct MissingArgument;

impl RuleDefinition for MissingArgument {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "missing-argument",
            summary: "The function takes a parameter that it seems meant to pass on here.",
            details: "The repair passes a parameter that the callee also takes, or one that the function has no other use for.",
            example: "def fetch(url, timeout):\n    return session.get(url)",
            corrected: "def fetch(url, timeout):\n    return session.get(url, timeout=timeout)",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.12,
            dense_injection: 0.8,
            false_alarms: 0.1,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let tree = function.tree();
        let mut candidates = Vec::new();
        for parameter in unpassed(function, site) {
            let name = &tree[parameter].label;
            // The decoder could not tell that copy from the one that names another function.
            let is_sibling = function
                .name_facts(site)
                .siblings
                .iter()
                .any(|sibling| sibling.name == name);
            candidates.push(Candidate::Pointer(parameter));
            candidates.extend(
                (position(function, site, name).is_some() && !is_sibling)
                    .then(|| Candidate::Copy(name.clone())),
            );
        }
        candidates
    }

    fn copy_sources(&self, function: &Function, site: NodeId) -> Vec<NodeId> {
        let candidates = self.candidates(function, site);
        let is_copied = |&parameter: &NodeId| {
            candidates.contains(&Candidate::Copy(function.tree()[parameter].label.clone()))
        };
        unpassed(function, site).into_iter().filter(is_copied).collect()
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        let tree = function.tree();
        match candidate {
            Candidate::Token(_) => without_argument(tree, site),
            Candidate::Copy(name) => {
                with_argument(function, site, position(function, site, name).unwrap_or(0), name)
            }
            &Candidate::Pointer(parameter) => {
                let name = &tree[parameter].label;
                let is_before_rest = |&id: &NodeId| tree[id].kind != Kind::Splat || tree[id].label != "**";
                let place = tree
                    .children_in(site, Role::Argument)
                    .take_while(is_before_rest)
                    .count();
                with_argument(function, site, place, &format!("{name}={name}"))
            }
        }
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        let name = match *candidate {
            Candidate::Pointer(parameter) => &function.tree()[parameter].label,
            _ => candidate.text(),
        };
        format!(
            "The parameter `{name}` may be meant to be passed on in `{}`.",
            places::quote(function, site)
        )
    }

    fn mutations(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let is_argument = function.tree()[site].role == Role::Argument;
        Vec::from_iter(
            (is_argument && passed_parameter(function, site).is_some()).then_some(Candidate::Token(DROP)),
        )
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        _: &Candidate,
        features: &mut MutationFeatures,
    ) {
        let function = facts.function;
        let tree = function.tree();
        let Some(parameter) = passed_parameter(function, site) else {
            return;
        };
        let call = tree[site].parent;
        let occurrences = function
            .variable_at(parameter)
            .map_or(0, |id| function.variables()[id].occurrences.len());
        let is_known = function.name_facts(call).signature.is_some();
        features.add(
            "keyword",
            (
                tree[site].kind == Kind::Keyword,
                tree.child(parameter, Role::Default).is_some(),
            ),
        );
        features.add("uses", (magnitude(occurrences - 1), is_known));
        features.add("last", tree.children(call).last() == Some(site));
        features.add("arguments", tree.children_in(call, Role::Argument).count().min(5));
        features.add("same name", tree[call].label == function.name());
    }
}

fn unpassed(function: &Function, site: NodeId) -> Vec<NodeId> {
    let tree = function.tree();
    let node = &tree[site];
    // A lone generator has the call's parentheses for its own, and Python 2's `print` has none.
    let has_list = || {
        let is_inside = |argument: NodeId| tree[argument].outer.end < node.span.end;
        function.source()[node.span].ends_with(')') && tree.children_in(site, Role::Argument).all(is_inside)
    };
    let is_call =
        node.kind == Kind::Call && node.label != "super" && places::body_around(tree, site).is_some();
    if is_call && has_list() {
        function.unpassed_parameters(site)
    } else {
        Vec::new()
    }
}

/// The function's parameter that an argument passes as it is, or under its own name.
fn passed_parameter(function: &Function, argument: NodeId) -> Option<NodeId> {
    let tree = function.tree();
    let read = &tree[argument + usize::from(tree[argument].kind == Kind::Keyword)];
    let first = function.variables()[function.resolve(&read.label, argument)?].occurrences[0];
    let is_parameter = tree[first].kind == Kind::Parameter
        && tree[first].parent == 0
        && !matches!(&*read.label, "self" | "cls");
    (read.kind == Kind::Read && read.label == tree[argument].label && is_parameter).then_some(first)
}

/// Where among the positional arguments `name` would go: where the callee takes it, or else last.
fn position(function: &Function, call: NodeId, name: &str) -> Option<usize> {
    let count = function.tree().positional_arguments(call).count();
    let Some(callee) = &function.name_facts(call).signature else {
        return Some(count);
    };
    match callee
        .positional
        .iter()
        .position(|parameter| stems(parameter) == stems(name))
    {
        Some(place) => (place <= count).then_some(place),
        None => (count < callee.positional.len()).then_some(count),
    }
}

/// The edit spans a neighbouring argument, or else the closing parenthesis, so that there is code to point at.
fn with_argument(function: &Function, call: NodeId, place: usize, argument: &str) -> Edit {
    let tree = function.tree();
    let arguments = Vec::from_iter(tree.children_in(call, Role::Argument).map(|id| tree[id].outer));
    let end = tree[call].span.end;
    let (span, replacement) = match (arguments[..place].last(), arguments.get(place)) {
        (Some(&before), _) => (before, format!("{}, {argument}", &function.source()[before])),
        (None, Some(&after)) => (after, format!("{argument}, {}", &function.source()[after])),
        (None, None) => (Span::new(end - 1, end), format!("{argument})")),
    };
    Edit { span, replacement }
}

fn without_argument(tree: &Tree, argument: NodeId) -> Edit {
    let call = tree[argument].parent;
    let own = tree[argument].outer;
    let others = || tree.children_in(call, Role::Argument).map(|id| tree[id].outer);
    let span = match (
        others().find(|other| other.start > own.start),
        others().take_while(|&other| other != own).last(),
    ) {
        (Some(next), _) => Span::new(own.start, next.start),
        (None, Some(previous)) => Span::new(previous.end, own.end),
        (None, None) => Span::new(own.start, tree[call].span.end - 1),
    };
    Edit {
        span,
        replacement: String::new(),
    }
}
