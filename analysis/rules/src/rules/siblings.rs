//! What the rules share that put one name in the place of another.

use tocopo_python::{Edit, Function, NodeId, Sibling, Usage, likeness};

use super::{RuleDefinition, RuleWeights};
use crate::mutation::{FunctionFacts, MutationFeatures, magnitude};
use crate::{Candidate, Documentation};

/// A rule that does nothing else.
pub(super) struct SiblingRule {
    pub usages: &'static [Usage],
    /// What messages call such a name.
    pub what: &'static str,
    pub documentation: Documentation,
    pub weights: RuleWeights,
}

impl RuleDefinition for SiblingRule {
    fn documentation(&self) -> Documentation {
        self.documentation
    }

    fn weights(&self) -> RuleWeights {
        self.weights
    }

    fn candidates(&self, function: &Function, site: NodeId) -> Vec<Candidate> {
        candidates(function, site, self.usages)
    }

    fn copy_sources(&self, function: &Function, site: NodeId) -> Vec<NodeId> {
        copy_sources(function, site, self.usages)
    }

    fn edit(&self, function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
        edit(function, site, candidate)
    }

    fn message(&self, function: &Function, site: NodeId, candidate: &Candidate) -> String {
        message(function, site, candidate, self.what)
    }

    fn describe_mutation(
        &self,
        facts: &FunctionFacts,
        site: NodeId,
        candidate: &Candidate,
        features: &mut MutationFeatures,
    ) {
        describe_mutation(facts, site, candidate, features);
    }
}

fn of(function: &Function, site: NodeId, usages: &[Usage]) -> impl Iterator<Item = Sibling> {
    let siblings = &function.name_facts(site).siblings;
    let is_wanted = !siblings.is_empty() && function.usage(site).is_some_and(|usage| usages.contains(&usage));
    siblings.iter().filter(move |_| is_wanted).cloned()
}

/// The siblings of the name at `site`, if it has one of `usages`.
pub(super) fn candidates(function: &Function, site: NodeId, usages: &[Usage]) -> Vec<Candidate> {
    of(function, site, usages)
        .map(|sibling| Candidate::Copy(sibling.name))
        .collect()
}

pub(super) fn copy_sources(function: &Function, site: NodeId, usages: &[Usage]) -> Vec<NodeId> {
    of(function, site, usages).map(|sibling| sibling.node).collect()
}

pub(super) fn edit(function: &Function, site: NodeId, candidate: &Candidate) -> Edit {
    Edit {
        span: function.name_span(site),
        replacement: candidate.text().into(),
    }
}

/// `what` the name is, such as an attribute.
pub(super) fn message(function: &Function, site: NodeId, candidate: &Candidate, what: &str) -> String {
    format!(
        "`{}` may be the wrong {what}; did you mean `{}`?",
        function.tree()[site].label,
        candidate.text()
    )
}

pub(super) fn describe_mutation(
    facts: &FunctionFacts,
    site: NodeId,
    candidate: &Candidate,
    features: &mut MutationFeatures,
) {
    let function = facts.function;
    let tree = function.tree();
    let node = &tree[site];
    let wrong = candidate.text();
    let siblings = &function.name_facts(site).siblings;
    let Some(rank) = siblings.iter().position(|sibling| sibling.name == wrong) else {
        return;
    };
    let Sibling {
        kinship,
        node: mention,
        ..
    } = siblings[rank];
    let mention = Some(mention).filter(|mention| tree.ids().contains(mention));
    let likeness = (6.0 * likeness(&node.label, wrong)) as u8;

    features.add("sibling", function.is_variable(site));
    features.add("kinship", (kinship, likeness));
    features.add("likeness", likeness);
    features.add("rank", rank.min(3));
    features.add("siblings", magnitude(siblings.len()));
    features.add("place", (tree[node.parent].kind, node.role));
    features.add("statement", tree[tree.statement(site)].kind);
    features.add(
        "mention",
        mention.map(|mention| (mention < site, magnitude(mention.abs_diff(site)))),
    );
    features.add(
        "on self",
        function.object(site).map(|object| tree[object].label == "self"),
    );
    features.add(
        "capitals",
        [&*node.label, wrong].map(|name| name.starts_with(char::is_uppercase)),
    );
    features.add(
        "original",
        facts.earlier_twins[site].map(|twin| tree[twin].label == wrong),
    );
}
