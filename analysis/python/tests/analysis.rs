//! Scopes and flow. In each case `§` marks the node in question.

use tocopo_python::{Function, LineIndex, NodeId};

fn marked(source: &str) -> (Function, NodeId) {
    let function = Function::parse(&source.replace('§', "")).unwrap();
    let site = function
        .tree()
        .ids()
        .rfind(|&id| Some(function.tree()[id].token.start) == source.find('§'))
        .unwrap();
    (function, site)
}

/// The lines that edges of one type lead to from the mark.
#[track_caller]
fn check_edges(kind: &str, source: &str, expected: &[u32]) {
    let (function, site) = marked(source);
    let graph = function.graph();
    let lines = LineIndex::new(function.source());
    let edges = graph
        .edges
        .iter()
        .filter(|edge| edge.kind == kind && edge.src as usize == site);
    let mut found: Vec<u32> = edges
        .map(|edge| lines.line(function.tree()[edge.dst as usize].span.start))
        .collect();
    found.sort_unstable();
    assert_eq!(found, expected, "{source}");
}

#[test]
fn reads_are_linked_to_the_writes_that_reach_them() {
    for (source, expected) in [
        ("def f(x):\n x = 1\n return §x", &[2][..]),
        ("def f(x):\n if g():\n  x = 1\n return §x", &[1, 3]),
        ("def f(x):\n if g():\n  x = 1\n  return\n return §x", &[1]),
        ("def f(x):\n while g():\n  h(§x)\n  x = 1", &[1, 4]),
        (
            "def f(x):\n while True:\n  x = 1\n  if g(): break\n return §x",
            &[3],
        ),
        ("def f(x):\n try:\n  x = g()\n except E:\n  return §x", &[1, 3]),
        ("def f(x):\n x = [\n  §x]", &[1]),
        ("def f(x):\n g = lambda: §x\n x = 1", &[1, 3]),
    ] {
        check_edges("last-write", source, expected);
    }
}

#[test]
fn statements_are_linked_to_those_that_can_follow() {
    check_edges("control-flow", "def f(x):\n §if x:\n  a = 1\n b = 2", &[3, 4]);
    check_edges(
        "control-flow",
        "def f(x):\n for i in x:\n  a = 1\n  §continue\n b = 2",
        &[3, 5],
    );
    check_edges("control-flow", "def f(x):\n §return x\n b = 2", &[]);
}

#[test]
fn a_copied_line_is_linked_to_its_original() {
    check_edges("twin", "def f(a, b):\n    x = g(a.x)\n    y = g(§b.y)", &[2]);
    check_edges("twin", "def f(a, b):\n    x = g(a.x)\n    y = g(§b)", &[]);
}

#[test]
fn a_read_is_linked_to_what_was_computed_from_it() {
    check_edges("successor", "def f(a):\n    b = g(a)\n    return §a", &[2]);
    check_edges(
        "successor",
        "def f(a):\n    b = g(a)\n    a = 1\n    return §a",
        &[],
    );
}
