//! The candidates of the rules in a widened function, which has its file and its project around it.

use std::sync::Arc;

use tocopo_index::{Breadth, Index, Summary};
use tocopo_python::{Context, Deadline, Function, Module};
use tocopo_rules::{Rule, Task, TaskOptions};

const COLOURS: &str = "class Colour:\n    DARK_RED = 1\n    DARK_BLUE = 2\n\
                       async def load(path, mode='r', *, retries=0): pass\n";

/// The last function of a file that imports from [`COLOURS`], and its context.
fn last_function(text: &str) -> (Function, Context) {
    let text = format!("from colours import Colour, load\n{text}");
    let summary = |path: &str, text| {
        (
            path.into(),
            Arc::new(Summary::of(path, text, None, Deadline::NEVER)),
        )
    };
    let facts = Index::new(vec![summary("a.py", &text), summary("colours.py", COLOURS)])
        .facts("a.py", Breadth::Wide)
        .unwrap();
    let definition = Module::split(&text).definitions.pop().unwrap();
    let context = facts.wide_context(facts.functions.last().unwrap(), &definition);
    (Function::parse(&text[definition.span.range()]).unwrap(), context)
}

/// What the last line becomes under each of the rule's repairs there.
#[track_caller]
fn check(rule: &str, text: &str, expected: &[&str]) {
    let (function, context) = last_function(text);
    let function = function.widened(&context);
    let last_line = function.source().rfind('\n').unwrap();
    let repairs = function
        .tree()
        .ids()
        .flat_map(|site| rule.parse::<Rule>().unwrap().repairs(&function, site));
    let edits = repairs
        .map(|repair| repair.edit(&function))
        .filter(|edit| edit.span.start > last_line);
    let lines =
        Vec::from_iter(edits.map(|edit| edit.apply(function.source())[last_line..].trim().to_owned()));
    assert_eq!(lines, expected, "{text}");
}

#[test]
fn an_attribute_has_siblings_in_its_class_and_in_other_files() {
    let class =
        "class A:\n def __init__(self):\n  self.min_x = self.min_y = self.name = 0\n def f(self):\n  ";
    check(
        "wrong-attribute",
        &format!("{class}g(self.min_x)"),
        &["g(self.min_y)"],
    );
    check("wrong-attribute", &format!("{class}g(name)"), &["g(self.name)"]);
    check(
        "wrong-attribute",
        "def f(self, size):\n g(self.size)",
        &["g(size)"],
    );
    check(
        "wrong-attribute",
        "def f():\n g(Colour.DARK_RED)",
        &["g(Colour.DARK_BLUE)"],
    );
    check(
        "wrong-attribute",
        "def f(a):\n match a:\n  case Colour.DARK_RED: pass",
        &[],
    );
}

#[test]
fn a_function_has_siblings_in_its_file_and_in_the_library() {
    check(
        "wrong-function",
        "def decode_key(): pass\ndef f(a):\n encode_key(a)",
        &["decode_key(a)"],
    );
    check(
        "wrong-function",
        "def f(a):\n a.lstrip()",
        &["a.strip()", "a.rstrip()"],
    );
    check("wrong-function", "def f(a):\n min(a)", &["max(a)"]);
    check("wrong-function", "def f(max):\n min(max)", &[]);
}

#[test]
fn a_negation_keeps_the_grouping() {
    check(
        "wrong-condition",
        "def f(a, b):\n if a or not b: pass",
        &[
            "if not (a or not b): pass",
            "if not a or not b: pass",
            "if a or b: pass",
        ],
    );
    check(
        "wrong-condition",
        "def f(a, b):\n while not(a < b): pass",
        &["while (a < b): pass"],
    );
    check("wrong-condition", "def f(a, b):\n g(a and b)", &[]);
}

#[test]
fn a_literal_moves_by_one_or_becomes_its_sibling() {
    check("wrong-literal", "def f():\n return True", &["return False"]);
    check(
        "wrong-literal",
        "def f(a):\n a[-1] = 0",
        &["a[0] = 0", "a[-2] = 0"],
    );
    check("wrong-literal", "def f(a):\n a + 1", &["a"]);
    check("wrong-literal", "def f(a):\n g(a)", &["g(a + 1)", "g(a - 1)"]);
    check(
        "wrong-literal",
        "def f(a):\n g(a['id'])\n a['name'] = 0",
        &["a['id'] = 0"],
    );
    check("wrong-literal", "def f():\n {'min': 0, 'max': 1}", &[]);
}

#[test]
fn a_keyword_is_one_that_the_call_does_not_fill() {
    check(
        "wrong-keyword",
        "def f(a):\n load(a, mode=1)",
        &["load(a, retries=1)"],
    );
    check("wrong-keyword", "def f(a):\n load(a, mode=1, retries=2)", &[]);
}

#[test]
fn an_argument_goes_where_the_callee_takes_it() {
    check(
        "missing-argument",
        "def f(path):\n g(path)\n load('w')",
        &["load('w', path=path)", "load(path, 'w')"],
    );
    check(
        "missing-argument",
        "def f(retries, **more):\n load(**more,)",
        &["load(retries=retries, **more,)", "load(retries, **more,)"],
    );
    check("missing-argument", "def f(a):\n g()", &["g(a=a)", "g(a)"]);
    check("missing-argument", "def f(a):\n h(a)\n g()", &[]);
    check("missing-argument", "def f(a):\n sum(x for x in y)", &[]);
}

#[test]
fn a_step_is_added_only_where_python_allows_it() {
    check(
        "missing-step",
        "def f(a):\n a.close",
        &["a.close()", "return a.close"],
    );
    check(
        "missing-step",
        "async def f(a):\n a.x = load(a).size()",
        &["a.x = await load(a).size()", "a.x = (await load(a)).size()"],
    );
    check("missing-step", "async def f(a):\n a.x = lambda: load(a)", &[]);
    check(
        "missing-step",
        "def f(a):\n yield\n Error(a)",
        &["raise Error(a)"],
    );
    check("missing-step", "def f(a):\n t = '{a}'; t.format(); pass", &[]);
    check("missing-step", "def f(a):\n u = g('{a}', locals())", &[]);
    check(
        "missing-step",
        "def f(a):\n t = '{a}'; a.format(); pass",
        &["t = f'{a}'; a.format(); pass"],
    );
    check("missing-step", "def __main__(a):\n g(a)", &[]);
    check(
        "missing-step",
        "def f(a):\n a = '{a.b!r:>3}'",
        &["a = f'{a.b!r:>3}'"],
    );
    check(
        "missing-step",
        "def f(a):\n a = '{a} {0}', '{b}', '{a}'.format(a=1), '{a} }'",
        &[],
    );
}

#[test]
fn the_first_rules_have_more_candidates() {
    check(
        "variable-misuse",
        "MIN_SIZE = MAX_SIZE = 1\ndef f(a):\n return MIN_SIZE",
        &["return a", "return MAX_SIZE"],
    );
    check(
        "wrong-operator",
        "def f(a):\n a = 1 & 2",
        &["a += 1 & 2", "a |= 1 & 2", "a = 1 | 2", "a = 1 ^ 2"],
    );
    check("wrong-operator", "def f(a):\n b = -a", &["b = a"]);
}

#[test]
fn a_sibling_that_the_function_lacks_is_a_node_of_the_widest_task_alone() {
    let (function, context) = last_function("def f():\n g(Colour.DARK_RED)");
    let options = TaskOptions {
        context,
        ..TaskOptions::default()
    };
    let has_it = |task: Task| {
        let graph = task.build_input(function.clone(), &options).unwrap().graph;
        graph.nodes.iter().any(|node| node.label == "DARK_BLUE")
    };
    assert_eq!([Task::Review, Task::Repair].map(has_it), [true, false]);
}

/// A corpus keeps a context that was made for the right function. It must not give away an injected bug.
#[test]
fn a_stored_context_gives_a_wrong_function_the_graph_that_its_own_file_would() {
    let file = |last: &str| {
        format!(
            "def save_all(a): a.get_y()\ndef load_all(a): a.get_z()\nclass A:\n def f(self):\n  self.min_x = 0\n def g(self, a):\n  {last}"
        )
    };
    for (right, wrong) in [
        ("self.min_y = 1", "self.min_x = 1"),
        ("a.get_x()", "a.get_y()"),
        ("load_all(a)", "save_all(a)"),
    ] {
        let (original, context) = last_function(&file(right));
        let (buggy, own) = last_function(&file(wrong));
        let graph = |context: Context| buggy.clone().widened(&context).graph_in(&context);
        assert_eq!(graph(context.near(&original)), graph(own), "{wrong}");
    }
}
