//! Scopes, flow and edits. In each case `§` marks the node in question.

use tocopo_graph::{Function, LineIndex, NodeId, Rule};

fn marked(source: &str) -> (Function, NodeId) {
    let function = Function::parse(&source.replace('§', "")).unwrap();
    let site =
        function.tree().ids().rfind(|&id| Some(function.tree()[id].token.start) == source.find('§')).unwrap();
    (function, site)
}

/// The text that each change at the mark puts in.
#[track_caller]
fn check_edits(rule: Rule, source: &str, expected: &[&str]) {
    let (function, site) = marked(source);
    let edits: Vec<String> =
        function.changes(site, rule).iter().map(|change| function.edit(site, change).replacement).collect();
    assert_eq!(edits, expected, "{source}");
}

/// The lines that edges of one type lead to from the mark.
#[track_caller]
fn check_edges(kind: &str, source: &str, expected: &[u32]) {
    let (function, site) = marked(source);
    let (graph, lines) = (function.graph(), LineIndex::new(function.source()));
    let edges = graph.edges.iter().filter(|edge| edge.kind == kind && edge.src as usize == site);
    let mut found: Vec<u32> =
        edges.map(|edge| lines.line(function.tree()[edge.dst as usize].span.start)).collect();
    found.sort_unstable();
    assert_eq!(found, expected, "{source}");
}

#[test]
fn a_repair_reads_a_variable_that_is_in_scope_and_bound() {
    for (source, expected) in [
        ("def f(a, b):\n c = §a\n d = 1", &["b"][..]),
        ("def f(a):\n for i in a:\n  g(§i)\n  later = 1", &["a", "later"]),
        ("def f(a, b):\n [x for x in a]\n return §a", &["b"]),
        ("def f(a, b):\n return [x for x in §a]", &["b"]),
        ("def f(a):\n return [§a for x in a]", &["x"]),
        ("def f(a):\n [(y := x) for x in a]\n return §a", &["y"]),
        ("def f(a):\n g = lambda p: §p\n z = 1", &["a", "g", "z"]),
        ("def f(a):\n global g\n g = 1\n return §a", &[]),
        ("def f(a, b):\n def g():\n  nonlocal a\n  a = §b", &["a", "g"]),
        ("def f(a):\n class C:\n  k = 1\n  def m(s): return §s", &["a", "C"]),
        ("def f(a):\n try: g()\n except E as e: return §a", &["e"]),
        ("def f(a):\n match a:\n  case P(k=[x, *y]) as z: return §a", &["x", "y", "z"]),
        ("def f(a, b):\n return f'{§a!r:>4}'", &["b"]),
        ("def f(a, b):\n return b.§a", &[]),
        ("def f(a, b):\n return g(§a=b)", &[]),
        ("def f(a, b):\n return §len", &[]),
        ("def f(a, b, _):\n match a:\n  case §b(): pass", &["a"]),
        ("def f(\u{b5}, b):\n return §b", &["\u{b5}"]),
    ] {
        check_edits(Rule::VariableMisuse, source, expected);
    }
}

#[test]
fn an_operator_stays_in_its_class_and_apart_from_its_operands() {
    check_edits(Rule::WrongOperator, "def f(a): a §+= 1", &["-=", "*=", "/=", "//=", "%="]);
    check_edits(Rule::WrongOperator, "def f(a): return 1 §not  in a", &["in"]);
    check_edits(
        Rule::WrongOperator,
        "def f(a): return 0 < a§<a",
        &["==", "!=", " is ", " is not ", "<=", ">", ">="],
    );
    check_edits(Rule::WrongOperator, "def f(a): return a §@ a", &[]);
}

#[test]
fn a_swap_keeps_the_grouping_and_must_change_something() {
    check_edits(Rule::SwappedOperands, "def f(a, b): return a - b §- 1", &["1 - (a - b)"]);
    check_edits(Rule::SwappedOperands, "def f(a, b): return a §** -b", &["(-b) ** a"]);
    check_edits(Rule::SwappedOperands, "def f(a, b): return(a)§in b", &[" b in (a)"]);
    check_edits(Rule::SwappedOperands, "def f(a, b): return a §* b", &[]);
    check_edits(Rule::SwappedOperands, "def f(a, b): return a.x §- (a .x)", &[]);
    check_edits(Rule::SwappedArguments, "def f(a, b): print §>>a, b", &[]);
    check_edits(Rule::SwappedArguments, "def f(a, b): g(§a, b + 1, a, *b, k=1)", &["b + 1, a"]);
}

#[test]
fn reads_are_linked_to_the_writes_that_reach_them() {
    for (source, expected) in [
        ("def f(x):\n x = 1\n return §x", &[2][..]),
        ("def f(x):\n if g():\n  x = 1\n return §x", &[1, 3]),
        ("def f(x):\n if g():\n  x = 1\n  return\n return §x", &[1]),
        ("def f(x):\n while g():\n  h(§x)\n  x = 1", &[1, 4]),
        ("def f(x):\n while True:\n  x = 1\n  if g(): break\n return §x", &[3]),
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
    check_edges("control-flow", "def f(x):\n for i in x:\n  a = 1\n  §continue\n b = 2", &[3, 5]);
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
    check_edges("successor", "def f(a):\n    b = g(a)\n    a = 1\n    return §a", &[]);
}
