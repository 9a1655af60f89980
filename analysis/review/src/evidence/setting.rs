//! Where the code stands. Tests say odd things on purpose, and bugs last longest where code rarely runs.

use tocopo_graph::subwords;
use tocopo_python::{Kind, Role, naming_node};

use super::signature::overlap;
use super::{Evidence, Suspect};

pub(super) fn gather(suspect: &Suspect, evidence: &mut Evidence) {
    let function = suspect.now;
    let tree = function.tree();
    let site = suspect.change.site;
    let is_test =
        |name: &str| subwords(name).any(|word| matches!(&*word, "test" | "tests" | "testing" | "conftest"));
    evidence.flag("test file", is_test(suspect.file.path));
    evidence.flag("test function", is_test(&suspect.subject.definition.name));
    evidence.flag("constructor", function.name() == "__init__");
    evidence.flag(
        "special method",
        function.name().starts_with("__") && function.name().ends_with("__"),
    );
    evidence.flag(
        "decorated",
        tree.children(0).any(|id| tree[id].kind == Kind::Decorator),
    );

    let mut around: Vec<&str> = Vec::new();
    for id in tree.ancestry(site).skip(1).filter(|&id| id != 0) {
        around.push(tree[id].kind.into());
        let heads = tree
            .children_in(id, Role::Value)
            .filter(|_| tree[id].kind == Kind::With);
        let calls = heads.chain([id]).filter(|&id| tree[id].kind == Kind::Call);
        around.extend(
            calls
                .flat_map(|call| subwords(&tree[call].label))
                .filter_map(|word| match &*word {
                    "assert" | "check" | "expect" => Some("a check"),
                    "raises" | "warns" | "fails" => Some("an expected failure"),
                    "debug" | "info" | "warn" | "warning" | "error" | "exception" | "print" | "format"
                    | "log" => Some("a message"),
                    _ => None,
                }),
        );
    }
    evidence.count("depth", tree.ancestry(tree.statement(site)).count());
    around.sort_unstable();
    around.dedup();
    around
        .iter()
        .for_each(|what| evidence.flag(&format!("in {what}"), true));

    // The name that the place gives its value: a keyword, a target, or a string beside it.
    if let Some(naming) =
        naming_node(tree, site).filter(|_| suspect.repaired.is_variable(site) && function.is_variable(site))
    {
        let fit = suspect.both(|function| overlap(&function.tree()[site].label, &tree[naming].label));
        evidence.compare("name fit", fit);
        if fit[1] == 1.0 && fit[0] < 1.0 && matches!(tree[naming].kind, Kind::Keyword | Kind::Attribute) {
            evidence.reason(
                format!("the name `{}` stands beside it", tree[naming].label),
                None,
            );
        }
    }
    let comments = function
        .source()
        .lines()
        .filter(|line| line.trim_start().starts_with('#'))
        .count();
    evidence.add("comments", (comments as f32).ln_1p());
}
