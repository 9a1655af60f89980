//! Each rule's candidates and documentation. In each case `§` marks the site.

use tocopo_python::{Context, Function, NodeId};
use tocopo_rules::{Documentation, Rule, Task};

fn marked(source: &str) -> (Function, NodeId) {
    let function = Function::parse(&source.replace('§', "")).unwrap();
    let site = function
        .tree()
        .ids()
        .rfind(|&id| Some(function.tree()[id].token.start) == source.find('§'))
        .unwrap();
    (function, site)
}

/// The text that each change at the mark puts in.
#[track_caller]
fn check_edits(rule: &str, source: &str, expected: &[&str]) {
    let (function, site) = marked(source);
    let edits: Vec<String> = rule
        .parse::<Rule>()
        .unwrap()
        .repairs(&function, site)
        .map(|change| change.edit(&function).replacement)
        .collect();
    assert_eq!(edits, expected, "{source}");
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
        (
            "def f(a):\n class C:\n  k = 1\n  def m(s): return §s",
            &["a", "C"],
        ),
        ("def f(a):\n try: g()\n except E as e: return §a", &["e"]),
        (
            "def f(a):\n match a:\n  case P(k=[x, *y]) as z: return §a",
            &["x", "y", "z"],
        ),
        ("def f(a, b):\n return f'{§a!r:>4}'", &["b"]),
        ("def f(a, b):\n return b.§a", &[]),
        ("def f(a, b):\n return g(§a=b)", &[]),
        ("def f(a, b):\n return §len", &[]),
        ("def f(a, b, _):\n match a:\n  case §b(): pass", &["a"]),
        ("def f(\u{b5}, b):\n return §b", &["\u{b5}"]),
    ] {
        check_edits("variable-misuse", source, expected);
    }
}

#[test]
fn an_operator_stays_in_its_class_and_apart_from_its_operands() {
    check_edits(
        "wrong-operator",
        "def f(a): a §+= 1",
        &["-=", "*=", "/=", "//=", "%="],
    );
    check_edits("wrong-operator", "def f(a): return 1 §not  in a", &["in"]);
    check_edits(
        "wrong-operator",
        "def f(a): return 0 < a§<a",
        &["==", "!=", " is ", " is not ", "<=", ">", ">="],
    );
    check_edits("wrong-operator", "def f(a): return a §@ a", &[]);
}

#[test]
fn a_swap_keeps_the_grouping_and_must_change_something() {
    check_edits(
        "swapped-operands",
        "def f(a, b): return a - b §- 1",
        &["1 - (a - b)"],
    );
    check_edits("swapped-operands", "def f(a, b): return a §** -b", &["(-b) ** a"]);
    check_edits("swapped-operands", "def f(a, b): return(a)§in b", &[" b in (a)"]);
    check_edits("swapped-operands", "def f(a, b): return a §* b", &[]);
    check_edits("swapped-operands", "def f(a, b): return a.x §- (a .x)", &[]);
    check_edits("swapped-arguments", "def f(a, b): print §>>a, b", &[]);
    check_edits(
        "swapped-arguments",
        "def f(a, b): g(§a, b + 1, a, *b, k=1)",
        &["b + 1, a"],
    );
}

#[test]
fn each_rule_can_repair_and_inject_its_own_example() {
    for rule in Rule::ALL {
        let Documentation {
            example, corrected, ..
        } = rule.documentation();
        let [buggy, right] =
            [example, corrected].map(|source| Function::parse(source).unwrap().widened(&Context::default()));
        let mut repairs = buggy.tree().ids().flat_map(|site| rule.repairs(&buggy, site));
        assert!(
            repairs.any(|repair| repair.edit(&buggy).apply(example) == corrected),
            "{rule:?}"
        );
        let mut mutations = right.tree().ids().flat_map(|site| rule.mutations(&right, site));
        assert!(
            mutations.any(|mutation| mutation.edit(&right).apply(corrected) == example),
            "{rule:?}"
        );
    }
}

#[test]
fn cuberts_tasks_have_the_rules_of_their_names() {
    for task in [Task::VariableMisuse, Task::WrongOperator, Task::SwappedOperands] {
        assert_eq!(task.rules(), [task.name().parse().unwrap()]);
    }
}
