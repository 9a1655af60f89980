//! Code outside functions, and functions past the node limit, as the windows that the network reads.

use std::collections::BTreeSet;
use std::process::Command;

use tocopo_python::{Deadline, Excerpt, Function, MAX_NODES, Module, outside_functions};

/// Each window of these cells, with the name of its class or module.
fn outside(cells: &[&str]) -> Vec<(String, Excerpt)> {
    let modules = Vec::from_iter(cells.iter().map(|cell| Module::split(cell)));
    let windows = outside_functions(&Vec::from_iter(&modules), Deadline::NEVER)
        .into_iter()
        .flatten();
    windows
        .map(|(definition, window)| (definition.name, window))
        .collect()
}

#[track_caller]
fn check(cells: &[&str], expected: &[(&str, &str)]) {
    let windows = outside(cells);
    assert_eq!(
        Vec::from_iter(windows.iter().map(|(name, window)| (&**name, &*window.source))),
        expected
    );
}

#[test]
fn a_script_is_one_function_without_its_imports_and_definitions() {
    check(
        &[
            "import os\nsize = read()\n\ndef f():\n    return size\n\nif size:\n    def g(): pass\nelse:\n    spare = os.sep\n",
        ],
        &[(
            "<module>",
            "def __main__():\n size = read()\n if size: pass\n else:\n  spare = os.sep\n return size",
        )],
    );
}

#[test]
fn a_class_has_a_window_of_its_own_and_all_its_names_count_as_read() {
    check(
        &[
            "@deco\nclass A(B):\n    x = f()\n    def m(self): pass\n    y = x\n    class Meta:\n        z = g()\n",
        ],
        &[
            ("A", "def __main__():\n x = f()\n y = x\n return x, y"),
            ("A.Meta", "def __main__():\n z = g()\n return z"),
        ],
    );
}

#[test]
fn names_are_carried_from_cell_to_cell() {
    check(
        &["width = 3\nheight = 4", "area = width * width", "print(area)"],
        &[
            (
                "<module>",
                "def __main__(width, height):\n area = width * width\n return area",
            ),
            (
                "<module>",
                "def __main__(width, height, area):\n print(area)\n return width",
            ),
        ],
    );
}

#[test]
fn a_name_that_is_imported_or_defined_has_a_value_when_it_is_rebound() {
    check(
        &["from a import mean\ndef f(): pass\nmean = mean(f)\ndel f\nclass A:\n    g = g"],
        &[
            ("<module>", "def __main__(f, mean):\n mean = mean(f)\n del f"),
            ("A", "def __main__(g):\n g = g\n return g"),
        ],
    );
}

#[test]
fn code_with_nothing_but_literals_has_no_window() {
    check(&["'Docs.'\nimport a\n__all__ = ['a']\nclass A: pass\n"], &[]);
    check(
        &[&format!("TABLE = [{}]", "(1, b'x', None), ".repeat(20_000))],
        &[],
    );
}

#[test]
fn a_long_statement_is_taken_apart() {
    let text = format!("steps = [\n{}]", "    Step(a - b, name='x'),\n".repeat(1000));
    let windows = outside(&[&text]);
    assert!(
        windows
            .iter()
            .all(|(_, window)| Function::parse(&window.source).is_ok())
    );
    let parts = Vec::from_iter(windows.iter().flat_map(|(_, window)| window.own_lines()));
    assert!(
        parts.len() == 1000
            && parts
                .iter()
                .all(|&part| text[part.range()] == *"Step(a - b, name='x')")
    );
}

#[test]
fn a_window_of_a_long_function_takes_the_variables_that_it_needs() {
    let text = format!(
        "async def f(self, early, unused):\n{}    return early",
        "    if self.a:\n        g(1)\n    elif self.b:\n        g(2)\n".repeat(300)
    );
    let module = Module::split(&text);
    let windows = module.windows(&module.definitions[0], Deadline::NEVER).unwrap();
    let first = &windows[0].source;
    assert!(
        first.starts_with("async def f(self, early, unused):\n") && first.ends_with("\n return self, early"),
        "{first}"
    );
    assert!(windows.len() > 5 && windows.last().unwrap().source.contains("\n return early"));

    let short = Module::split("def f(a):\n    return a");
    assert!(short.windows(&short.definitions[0], Deadline::NEVER).is_none());
}

/// Each file is also indented into one function, which has every kind of block at the edge of some window.
#[test]
fn windows_of_real_code_are_valid_and_answer_for_each_line_once() {
    let script = "import ast, argparse, asyncio.base_events, dataclasses, inspect, pydoc, subprocess\n\
                  for m in argparse, asyncio.base_events, dataclasses, pydoc, subprocess:\n    \
                      tree, outer = ast.parse(inspect.getsource(m)), ast.parse('def outer(): pass')\n    \
                      outer.body[0].body = tree.body\n    \
                      print(ast.unparse(tree), ast.unparse(outer), sep='\\0', end='\\0')";
    let output = Command::new("python3")
        .args(["-X", "utf8", "-c", script])
        .output()
        .unwrap()
        .stdout;
    let texts = String::from_utf8(output).unwrap();
    let mut sources = Vec::new();
    for (number, text) in texts.split_terminator('\0').enumerate() {
        let module = Module::split(text);
        let windows = match number % 2 {
            0 => outside(&[text]).into_iter().map(|(_, window)| window).collect(),
            _ => module.windows(&module.definitions[0], Deadline::NEVER).unwrap(),
        };
        let mut seen = BTreeSet::new();
        for window in windows {
            let function = Function::parse(&window.source)
                .unwrap_or_else(|fault| panic!("{fault} in\n{}", window.source));
            assert!(function.tree().nodes().len() < MAX_NODES / 2);
            assert!(window.own_lines().all(|line| seen.insert(line.end)));
            sources.push(window.source);
        }
        let uses = text.match_indices("self.").map(|(offset, _)| offset);
        assert!(
            number % 2 == 0
                || uses.into_iter().all(|offset| {
                    let line_end = seen.range(offset..).next();
                    line_end.is_some_and(|&end| {
                        !text[offset..end].contains('\n') || text[offset..end].contains(['"', '\''])
                    })
                })
        );
    }
    assert!(sources.len() > 50);

    // Our parser lets some faults of structure pass, such as a `try` without a handler.
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, sources.join("\n")).unwrap();
    let parsed = Command::new("python3")
        .args(["-c", "import ast, sys; ast.parse(open(sys.argv[1], 'rb').read())"])
        .arg(file.path())
        .output()
        .unwrap();
    assert!(
        parsed.status.success(),
        "{}",
        String::from_utf8_lossy(&parsed.stderr)
    );
}
