//! How well a call's arguments fit the names of its callee's parameters.

use tocopo_graph::Text;
use tocopo_index::Callee;
use tocopo_python::{Function, Kind, NodeId, Role, is_notebook, stems};
use tocopo_rules::{Candidate, Change};

use super::{Evidence, Related, RepairedCall, Suspect};

pub(super) fn gather(suspect: &Suspect, evidence: &mut Evidence) {
    let tree = suspect.now.tree();
    let site = suspect.change.site;
    let call = tree[site].parent;
    let Some(key) = suspect
        .now
        .callee_key(call)
        .filter(|_| tree[site].role == Role::Argument)
    else {
        return;
    };
    let callee = suspect.subject.facts.callees.get(&key);
    evidence.call = Some(RepairedCall {
        cause: cause(suspect, &key, callee),
        callee: key.clone(),
    });
    let Some(callee) = callee else {
        return evidence.flag("unknown", true);
    };
    evidence.flag(
        if callee.place.is_some() {
            "in the project"
        } else {
            "elsewhere"
        },
        true,
    );
    let [now, repaired] = suspect.both(|function| fits(function, call, &callee.parameters));
    let changed =
        Vec::from_iter((0..now.len().min(repaired.len())).filter(|&at| now[at].0 != repaired[at].0));
    let total = |fits: &[(Text, f32)]| changed.iter().map(|&at| fits[at].1).sum();
    let exact = |fits: &[(Text, f32)]| changed.iter().filter(|&&at| fits[at].1 == 1.0).count() as f32;
    evidence.compare("fit", [total(&now), total(&repaired)]);
    evidence.compare("exact", [exact(&now), exact(&repaired)]);

    if total(&repaired) > total(&now) {
        let name = key.trim_start_matches('.');
        let parameters = Vec::from_iter(changed.iter().map(|&at| format!("`{}`", callee.parameters[at])));
        let related = callee
            .place
            .as_ref()
            .filter(|place| !place.path.is_empty() && !place.is_installed() && !is_notebook(&place.path))
            .map(|place| Related {
                path: Some(place.path.clone()).filter(|path| path != suspect.file.path),
                line: place.line,
                message: format!("`{name}` is defined here."),
            });
        evidence.reason(
            format!("`{name}` takes {} there", parameters.join(" and then ")),
            related,
        );
    }
}

/// A hash of the callee and of what the repair does to its call: which positions it swaps, or which name it
/// puts for which. Callees that cannot be resolved are only taken for the same within one file.
fn cause(suspect: &Suspect, key: &str, callee: Option<&Callee>) -> Option<String> {
    let tree = suspect.now.tree();
    let Change {
        rule,
        site,
        candidate,
    } = &suspect.change;
    let position = |id: NodeId| {
        tree.children(tree[id].parent)
            .take_while(|&other| other != id)
            .count()
    };
    let repair = match candidate {
        Candidate::Pointer(other) if tree[*other].role == Role::Argument => position(*other).to_string(),
        Candidate::Pointer(_) => return None,
        // Two wrong names in calls of `len` are two mistakes.
        _ if callee.is_none_or(|callee| callee.place.is_none()) => return None,
        _ => format!("{} {}", tree[*site].label, candidate.text()),
    };
    let home = match callee {
        Some(callee) => format!(
            "{:?}",
            (callee.place.as_ref().map(|place| &place.path), &callee.parameters)
        ),
        None => suspect.file.path.into(),
    };
    let text = format!(
        "{} {home} {} {} {repair}",
        rule.name(),
        key.trim_start_matches('.'),
        position(*site)
    );
    Some(blake3::hash(text.as_bytes()).to_hex()[..16].into())
}

/// Each positional argument's name, and the share of words that it has in common with its parameter's.
fn fits(function: &Function, call: NodeId, parameters: &[Text]) -> Vec<(Text, f32)> {
    let tree = function.tree();
    let fit = |(id, parameter): (NodeId, &Text)| {
        let key = tree
            .child(id, Role::Index)
            .filter(|&key| tree[key].kind == Kind::String);
        let name = &tree[key.unwrap_or(id)].label;
        (name.clone(), overlap(name, parameter))
    };
    tree.positional_arguments(call).zip(parameters).map(fit).collect()
}

/// From 0 for no word in common to 1 for the same words.
pub(super) fn overlap(a: &str, b: &str) -> f32 {
    let [a, b] = [a, b].map(stems);
    let shared = a.iter().filter(|word| b.contains(word)).count();
    shared as f32 / a.len().max(b.len()).max(1) as f32
}
