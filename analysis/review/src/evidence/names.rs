//! What the file and the project know of the name at the site. It holds only for a widened function.

use tocopo_python::{Function, Kind, NodeId, Usage};

use super::{Evidence, Suspect};

pub(super) fn gather(suspect: &Suspect, evidence: &mut Evidence) {
    let Suspect { now, change, .. } = suspect;
    if !now.is_widened() {
        return;
    }
    let site = change.site;
    let name = &now.tree()[site].label;
    let facts = now.name_facts(site);
    let member =
        suspect.both(|function| has_usage(function, site, function.name_facts(site).as_member.as_deref()));
    let in_file =
        suspect.both(|function| has_usage(function, site, Some(&function.name_facts(site).in_file)));
    evidence.compare("member", member);
    evidence.compare("in the file", in_file);
    if member[0] < 0.0 && member[1] > 0.0 {
        let is_method = facts
            .as_member
            .iter()
            .flatten()
            .any(|&usage| usage == Usage::Method);
        let clause = if is_method {
            format!("`{name}` is a method")
        } else {
            format!("its class or module has no `{name}` of that kind")
        };
        evidence.reason(clause, None);
    }
    if let Some(sibling) = facts
        .siblings
        .iter()
        .find(|sibling| sibling.name == change.candidate.text())
    {
        evidence.flag(sibling.kinship.into(), true);
    }

    let is_awaited = suspect.repaired.tree()[site].kind == Kind::Await;
    if facts
        .signature
        .as_ref()
        .is_some_and(|callee| callee.is_async && is_awaited)
    {
        evidence.flag("awaits a coroutine", true);
        evidence.reason(format!("`{name}` is asynchronous"), None);
    }
    let is_statement = |function: &Function| {
        function.tree().statement(site) == site && function.tree()[site].kind != Kind::Call
    };
    if now.tree()[site].kind == Kind::Attribute && suspect.both(is_statement) == [true, false] {
        evidence.flag("has no effect", true);
        evidence.reason("the statement does nothing as it is".into(), None);
    }
}

/// 1 if `usages` has that of the node, -1 if not, and 0 if either is not known.
fn has_usage(function: &Function, site: NodeId, usages: Option<&[Usage]>) -> f32 {
    let known = function
        .usage(site)
        .filter(|_| !function.is_variable(site))
        .zip(usages);
    known.map_or(
        0.0,
        |(own, usages)| if usages.contains(&own) { 1.0 } else { -1.0 },
    )
}
