//! Checks functions and variables against CPython's `ast` and `symtable`, over its standard library.
//!
//! `PYTHON` picks the interpreter, and with it the version of the language.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde::Deserialize;
use tocopo_python::{Deadline, Function, Kind, LineIndex, Module, ParseErrorKind, decode};

/// CPython's tests of its own corners, which we read differently: `(x): int` does not make `x`
/// local, and in a class `A`, `global __x` also covers `_A__x`.
const KNOWN_DIFFERENCES: [&str; 2] = [
    "GrammarTests.test_var_annot_basic_semantics",
    "NamedExpressionScopeTest.test_named_expression_scope_mangled_names",
];

#[derive(Deserialize)]
struct File {
    path: String,
    functions: Vec<Found>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Found {
    name: String,
    line: u32,
    /// The variables of each scope that has any.
    scopes: BTreeSet<Vec<String>>,
    /// The names that are read as variables, rather than as globals.
    read: BTreeSet<String>,
}

fn describe(name: &str, line: u32, function: &Function) -> Found {
    let mut scopes: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
    for (variable, scope) in function
        .variables()
        .iter()
        .map(|variable| (variable.name.as_str(), variable.scope))
    {
        scopes.entry(scope).or_default().insert(variable.into());
    }
    let tree = function.tree();
    let reads = tree
        .ids()
        .filter(|&id| tree[id].kind == Kind::Read && function.is_variable(id));
    let read = reads
        .map(|id| tree[id].label.to_string())
        .filter(|name| name != "__class__")
        .collect();
    Found {
        name: name.into(),
        line,
        scopes: scopes.into_values().map(Vec::from_iter).collect(),
        read,
    }
}

#[test]
fn agrees_with_cpython_on_the_standard_library() {
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let output = Command::new(python)
        .arg("tests/cpython_oracle.py")
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let mut compared = 0;
    let mut too_large = 0;
    let mut differences = Vec::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let File { path, functions } = serde_json::from_str(line).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        let text = &*decode(&bytes).unwrap();
        let module = Module::split(text);
        let lines = LineIndex::new(text);
        if let Err(fault) = module.check_outside(Deadline::NEVER) {
            differences.push(format!("{path}:{}: {fault}", lines.line(fault.offset)));
        }
        assert_eq!(module.definitions.len(), functions.len(), "functions in {path}");
        for (definition, expected) in module.definitions.iter().zip(functions) {
            compared += 1;
            match Function::parse(&text[definition.span])
                .map(|function| describe(&definition.name, lines.line(definition.keyword), &function))
            {
                Ok(found) if found == expected => {}
                Err(fault)
                    if matches!(fault.kind, ParseErrorKind::TooManyNodes | ParseErrorKind::TooDeep) =>
                {
                    too_large += 1;
                }
                Ok(found) if KNOWN_DIFFERENCES.contains(&found.name.as_str()) => {}
                other => differences.push(format!("{path}\n  ours    {other:?}\n  CPython {expected:?}")),
            }
        }
    }
    println!("{compared} functions, {too_large} past a limit");
    assert!(
        differences.is_empty(),
        "{} differences:\n{}",
        differences.len(),
        differences.join("\n")
    );
    assert!(compared > 10_000, "only {compared} functions were compared");
    assert!(
        too_large * 1000 <= compared,
        "{too_large} of {compared} functions are past a limit"
    );
}
