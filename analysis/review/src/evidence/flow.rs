//! Values that are never read, reads that have no value, and things that are compared with themselves.

use tocopo_graph::Text;
use tocopo_index::Inheritance;
use tocopo_python::{Function, Kind, NodeId, Role, Variable, origin};

use super::{Evidence, Suspect};

pub(super) fn gather(suspect: &Suspect, evidence: &mut Evidence) {
    let tree = suspect.now.tree();
    let [unread_now, unread_repaired] = suspect.both(unread_writes);
    evidence.count("unread", unread_now.len());
    if let Some(write) = only_in(&unread_now, &unread_repaired) {
        describe_unread(suspect, write, evidence);
    }
    if let Some(write) = only_in(&unread_repaired, &unread_now) {
        evidence.flag("leaves unread", true);
        evidence.flag(
            &format!("leaves unread {}", origin(suspect.repaired.tree(), write)),
            true,
        );
    }

    let [unbound_now, unbound_repaired] = suspect.both(|function| {
        let reads = function.tree().ids().filter(|&id| function.is_variable(id));
        reads.filter(|&id| function.flow_facts(id).maybe_unbound).count() as f32
    });
    evidence.add("unbound gain", unbound_repaired - unbound_now);
    let site = suspect.change.site;
    if let Some(variable) = suspect
        .now
        .variable_at(site)
        .filter(|_| unbound_repaired < unbound_now)
    {
        let is_certain = !suspect.now.may_be_bound(variable, site);
        evidence.flag("never bound", is_certain);
        let has = if is_certain { "has no" } else { "may have no" };
        evidence.reason(format!("`{}` {has} value here", tree[site].label), None);
    }
    if suspect.repaired.is_variable(site) && !suspect.change.candidate.text().is_empty() {
        evidence.compare(
            "left loop",
            suspect.both(|function| u8::from(has_left_loop(function, site)).into()),
        );
    }

    let statement = tree.statement(site);
    let [repeats_now, repeats_repaired] = suspect.both(|function| repeats(function, statement) as f32);
    evidence.compare("repeats", [repeats_now, repeats_repaired]);
    if repeats_repaired < repeats_now {
        evidence.reason("the statement has the same expression twice".into(), None);
    }
}

/// A write's node, and what tells it in another version of the function: its name, and its number among that name's.
type Write = (NodeId, (Text, usize));

fn only_in(ours: &[Write], theirs: &[Write]) -> Option<NodeId> {
    let missing = ours
        .iter()
        .find(|(_, own)| theirs.iter().all(|(_, other)| other != own));
    missing.map(|&(node, _)| node)
}

/// `locals()` reads them all.
fn unread_writes(function: &Function) -> Vec<Write> {
    let tree = function.tree();
    if tree
        .nodes()
        .iter()
        .any(|node| node.kind == Kind::Call && matches!(&*node.label, "locals" | "vars"))
    {
        return Vec::new();
    }
    let mut unread = Vec::new();
    for Variable {
        name, occurrences, ..
    } in function.variables()
    {
        let writes = occurrences
            .iter()
            .filter(|&&id| tree[id].kind.assigns())
            .enumerate();
        let writes = writes.filter(|&(_, &id)| function.flow_facts(id).readers == 0);
        unread.extend(writes.map(|(number, &id)| (id, (name.clone(), number))));
    }
    unread.sort_unstable();
    unread
}

/// A value that only the repair reads, and what else could explain that.
fn describe_unread(suspect: &Suspect, write: NodeId, evidence: &mut Evidence) {
    let (now, facts) = (suspect.now, suspect.subject.facts);
    let tree = now.tree();
    let name = &tree[write].label;
    evidence.flag("reads unread", true);
    evidence.flag(&format!("reads unread {}", origin(tree, write)), true);
    evidence.flag(
        "reads unpacked",
        tree[tree[write].parent].kind == Kind::Collection,
    );
    evidence.flag("reads ignored", name.starts_with('_'));
    evidence.flag("reads self", name == "self" || name == "cls");
    if tree[write].kind == Kind::Parameter {
        evidence.flag("parameter nested", tree[write].parent != 0);
        evidence.flag("parameter default", tree.child(write, Role::Default).is_some());
        evidence.flag("parameter overrides", facts.inheritance == Inheritance::Overrides);
        evidence.flag(
            "parameter may override",
            facts.inheritance == Inheritance::Unknown,
        );
    }
    let occurrences = now
        .variable_at(write)
        .map_or(0, |variable| now.variables()[variable].occurrences.len());
    evidence.flag("reads unused", occurrences == 1);
    let related = suspect.related_node(write, &format!("`{name}` gets its value here."));
    let clause = match occurrences {
        1 => format!("`{name}` is never read"),
        _ => format!(
            "the value that line {} gives `{name}` is never read",
            related.line
        ),
    };
    evidence.reason(clause, Some(related));
}

/// Whether the read at `site` can see the variable of a loop that has ended.
fn has_left_loop(function: &Function, site: NodeId) -> bool {
    let tree = function.tree();
    function.flow_facts(site).writes.iter().any(|&write| {
        let statement = tree.statement(write);
        tree[statement].kind == Kind::For && !tree.subtree(statement).contains(&site)
    })
}

/// How many nodes of a statement have an equal sibling just before them, as in `a == a` or `f(x, x)`.
fn repeats(function: &Function, statement: NodeId) -> usize {
    let tree = function.tree();
    let is_repeat = |&(first, second): &(NodeId, NodeId)| {
        tree.subtree(first).any(|id| function.is_variable(id)) && tree.same_code(first, second)
    };
    let nodes = tree
        .ids()
        .skip(statement)
        .take_while(|&id| tree.statement(id) == statement);
    nodes
        .flat_map(|parent| tree.children(parent).zip(tree.children(parent).skip(1)))
        .filter(is_repeat)
        .count()
}
