//! Whether a variable has the attribute that is read from it.

use tocopo_python::{Function, Kind, NodeId, Role};

use super::{Evidence, Suspect};

pub(super) fn gather(suspect: &Suspect, evidence: &mut Evidence) {
    let tree = suspect.now.tree();
    let site = suspect.change.site;
    let access = &tree[tree[site].parent];
    if tree[site].role != Role::Object || access.kind == Kind::Subscript || !suspect.now.is_variable(site) {
        return;
    }
    // 1 if its class has the attribute, -1 if not, and 0 if that is not known.
    let has_it = suspect.both(|function| {
        let mut known = suspect.subject.facts.attributes.iter();
        let found = known
            .find(|(variable, name, _)| *variable == function.tree()[site].label && *name == access.label);
        found.map_or(0.0, |&(.., has_it)| if has_it { 1.0 } else { -1.0 })
    });
    evidence.compare("class has it", has_it);
    evidence.compare(
        "other attributes",
        suspect.both(|function| other_attributes(function, site).ln_1p()),
    );
    if has_it[0] < 0.0 && has_it[1] >= 0.0 && access.role != Role::Target {
        let clause = format!(
            "the class of `{}` defines no `{}`",
            tree[site].label, access.label
        );
        evidence.reason(clause, None);
    }
}

/// How many other places take an attribute from the variable at `site`.
fn other_attributes(function: &Function, site: NodeId) -> f32 {
    let tree = function.tree();
    let occurrences = function
        .variable_at(site)
        .into_iter()
        .flat_map(|id| &function.variables()[id].occurrences);
    let is_access = |&&id: &&NodeId| {
        id != site && tree[id].role == Role::Object && tree[tree[id].parent].kind != Kind::Subscript
    };
    occurrences.filter(is_access).count() as f32
}
