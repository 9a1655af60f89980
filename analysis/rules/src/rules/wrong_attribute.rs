//! `wrong-attribute`: one attribute stands where a sibling was meant, or `self.` is missing or too much.

use tocopo_python::{Edit, Function, Kind, NodeId, Role, Span, Usage};

use super::{RuleDefinition, RuleWeights, places, siblings};
use crate::mutation::{FunctionFacts, MutationFeatures};
use crate::{Candidate, Documentation};

pub(super) const DEFINITION: &dyn RuleDefinition = &WrongAttribute;

const ADD_SELF: &str = "<add-self>";
const DROP_SELF: &str = "<drop-self>";

struct WrongAttribute;

impl RuleDefinition for WrongAttribute {
    fn documentation(&self) -> Documentation {
        Documentation {
            name: "wrong-attribute",
            summary: "Another attribute fits here better, or the name needs or does not need `self.`.",
            details: "The repair is another attribute of the same object, or one with a like name that its class or the file has.\n\
                      Enum members and a module's constants count as attributes.",
            example: "def corner(self):\n    self.check(self.min_x, self.min_y)\n    return Point(x=self.min_x, y=self.min_x)",
            corrected: "def corner(self):\n    self.check(self.min_x, self.min_y)\n    return Point(x=self.min_x, y=self.min_y)",
        }
    }

    fn weights(&self) -> RuleWeights {
        RuleWeights {
            injection: 0.3,
            dense_injection: 1.0,
            false_alarms: 0.2,
        }
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let has_bare_name = |site: NodeId| {
            let variable = function.resolve(&function.tree()[site].label, site);
            let is_global = function.name_facts(site).in_file.contains(&Usage::Name);
            // Data flow knows only names, and `self` is the next node.
            variable.map_or(is_global, |variable| function.may_be_bound(variable, site + 1))
        };
        let mut candidates = siblings::candidates(function, site, &[Usage::Attribute]);
        candidates.extend(can_take_self(function, site).then_some(Candidate::Token(ADD_SELF)));
        let can_drop =
            is_on_self(function, site) && places::is_load(function.tree(), site) && has_bare_name(site);
        candidates.extend(can_drop.then_some(Candidate::Token(DROP_SELF)));
        candidates
    }

    fn wide_tokens(&self) -> Vec<&'static str> {
        vec![ADD_SELF, DROP_SELF]
    }

    fn copy_sources(&self, function: &Function, site: NodeId) -> Vec<NodeId> {
        siblings::copy_sources(function, site, &[Usage::Attribute])
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        let node = &function.tree()[site];
        let with_self = Span::new(node.span.start, node.token.end);
        match candidate.text() {
            ADD_SELF => Edit::of_code(function.source(), node.token, &[&format!("self.{}", node.label)]),
            DROP_SELF => Edit::of_code(function.source(), with_self, &[&node.label]),
            _ => siblings::edit(function, site, candidate),
        }
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        let name = &function.tree()[site].label;
        match candidate.text() {
            ADD_SELF => format!("`{name}` may lack its object; did you mean `self.{name}`?"),
            DROP_SELF => format!("`self.{name}` may be wrong here; did you mean `{name}`?"),
            _ => siblings::message(function, site, candidate, "attribute"),
        }
    }

    /// A mistake, unlike a repair, may leave a name that has no value.
    fn mutations(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        let mut mutations = self.candidates(function, site);
        let drop = Candidate::Token(DROP_SELF);
        mutations.extend((is_on_self(function, site) && !mutations.contains(&drop)).then_some(drop));
        mutations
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
        let node = &facts.function.tree()[site];
        let variable = facts.function.resolve(&node.label, site);
        features.add("self", token);
        features.add(
            "self and name",
            (token, node.kind, node.role == Role::Target, variable.is_some()),
        );
    }
}

/// Whether it is a bare name that `self` also has.
fn can_take_self(function: &Function, site: NodeId) -> bool {
    let tree = function.tree();
    let is_bare = tree[site].kind != Kind::Write || tree[tree[site].parent].kind == Kind::Assign;
    let has_self =
        || function.resolve(&"self".into(), site).is_some() && places::body_around(tree, site).is_some();
    !function.name_facts(site).on_self.is_empty() && is_bare && has_self()
}

fn is_on_self(function: &Function, site: NodeId) -> bool {
    let is_member = matches!(function.usage(site), Some(Usage::Attribute | Usage::Method));
    is_member
        && function.source()[function.tree()[site].span].starts_with("self.")
        && function.tree()[site + 1].kind == Kind::Read
}
