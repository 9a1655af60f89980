//! `/v1/review` on the embedded model.

use serde_json::{Value, json};
use tocopo_tests::Server;

use crate::BUGGY;

fn review(server: &Server, mut file: Value) -> Value {
    file.as_object_mut()
        .unwrap()
        .entry("path")
        .or_insert("a.py".into());
    server
        .post("/v1/review", json!({"min_confidence": 0.5, "files": [file]}))
        .json()["files"][0]
        .clone()
}

fn findings(server: &Server, file: Value) -> Vec<Value> {
    review(server, file)["findings"].as_array().unwrap().clone()
}

#[test]
fn a_finding_keeps_its_fingerprint_and_its_cache_entry_when_it_moves() {
    let server = Server::start(&[]);
    let first = findings(&server, json!({"source": BUGGY})).remove(0);
    assert_eq!(
        (&first["function"], &first["line"], &first["replacement"]),
        (&json!("resize"), &json!(3), &json!("height"))
    );
    // Baselines store this, so it must never change.
    assert_eq!(first["fingerprint"], "5c01bbfafc15e46cb0d287d2b110c4c9");

    let moved = findings(&server, json!({"source": format!("# Sizes.\n\n{BUGGY}")})).remove(0);
    assert_eq!(
        (&moved["line"], &moved["confidence"], &moved["fingerprint"]),
        (&json!(5), &first["confidence"], &first["fingerprint"])
    );
    assert_eq!(server.metric("tocopo_cache_lookups_total{result=\"hit\"}"), 1.0);

    let reformatted = findings(
        &server,
        json!({"source": BUGGY.replace(" = ", "=\\\n  ").replace('\n', "\r\n")}),
    )
    .remove(0);
    assert_eq!(reformatted["fingerprint"], first["fingerprint"]);
    let twice = findings(&server, json!({"source": BUGGY.repeat(2)}));
    assert!(
        twice[0]["fingerprint"] == first["fingerprint"] && twice[1]["fingerprint"] != first["fingerprint"]
    );
}

#[test]
fn positions_count_code_points_and_cells() {
    let server = Server::start(&[]);
    let place = |file| {
        ["cell", "line", "column", "end_column"]
            .map(|field| findings(&server, Value::clone(file))[0][field].as_u64())
    };
    let wide = json!({"source": "\u{feff}def resize(self, width, height): '日本😀'; self.width = width; self.height = width"});
    assert_eq!(place(&wide), [None, Some(1), Some(75), Some(80)]);
    let cells = json!({"cells": [{"cell_type": "markdown", "source": ""}, {"cell_type": "code", "source": format!("%time x\n{BUGGY}")}]});
    let notebook = json!({"path": "a.ipynb", "source": cells.to_string()});
    assert_eq!(place(&notebook), [Some(2), Some(4), Some(19), Some(24)]);
}

#[test]
fn every_function_is_analysed_or_skipped() {
    let server = Server::start(&[]);
    let source = format!("class A:\n    def broken(self):\n        x = = 1\n{BUGGY}de f():\n    pass\n");
    let file = review(&server, json!({"source": source}));
    assert_eq!(
        (&file["functions"], file["findings"].as_array().unwrap().len()),
        (&json!(1), 1)
    );
    assert_eq!(
        file["skipped"],
        json!([
            {"line": 2, "function": "A.broken", "code": "syntax-error", "message": "syntax error: invalid syntax (line 3)"},
            {"line": 7, "code": "syntax-error", "message": "syntax error: invalid syntax (line 7)"},
        ])
    );
}

#[test]
fn an_unreadable_file_spoils_no_other() {
    let files = json!([{"path": "a.py", "source": "\0"}, {"path": "b.ipynb", "source": "{"}, {"path": "c.py"},
                       {"path": "d.py", "source": "", "changed_lines": [[3, 2]]}, {"path": "e.py", "source": BUGGY}]);
    let reply = Server::start(&[])
        .post("/v1/review", json!({"files": files}))
        .json();
    let summary: Vec<Value> = reply["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|file| json!([file["path"], file["error"]["code"], file["functions"]]))
        .collect();
    let expected = json!([
        ["a.py", "binary-file", 0],
        ["b.ipynb", "invalid-notebook", 0],
        ["c.py", "invalid-input", 0],
        ["d.py", "invalid-input", 0],
        ["e.py", null, 1]
    ]);
    assert_eq!(json!(summary), expected);
}

#[test]
fn findings_can_be_narrowed() {
    let server = Server::start(&[]);
    let two = format!("{BUGGY}\n{}", BUGGY.replace("resize", "reshape"));
    for (file, expected) in [
        (json!({"source": two}), json!(["resize", "reshape"])),
        (
            json!({"source": two, "changed_lines": [[4, 5]]}),
            json!(["reshape"]),
        ),
        (json!({"source": two, "changed_lines": [[4, 4]]}), json!([])),
        (json!({"source": two, "changed_lines": []}), json!([])),
        (
            json!({"source": two, "base_source": format!("\n\n{BUGGY}")}),
            json!(["reshape"]),
        ),
        (
            json!({"source": BUGGY, "base_source": BUGGY.replace("t = width", "t = height")}),
            json!(["resize"]),
        ),
        (
            json!({"source": two.replacen("t = width", "t = width  # tocopo: ignore[variable-misuse]", 1)}),
            json!(["reshape"]),
        ),
        (
            json!({"source": two.replacen("):", "):  # tocopo: ignore", 1)}),
            json!(["reshape"]),
        ),
    ] {
        assert_eq!(
            json!(
                findings(&server, file.clone())
                    .iter()
                    .map(|finding| &finding["function"])
                    .collect::<Vec<_>>()
            ),
            expected,
            "{file}"
        );
    }
}

#[test]
fn the_best_repair_is_among_the_selected_rules() {
    let server = Server::start(&[]);
    let files = json!([{"path": "a.py", "source": format!("{BUGGY}    return width * 2")}]);
    let found = |request: Value| server.post("/v1/review", request).json()["files"][0]["findings"].clone();
    assert_eq!(
        found(json!({"files": files, "min_confidence": 0}))[0]["rule"],
        "variable-misuse"
    );
    assert_eq!(
        found(json!({"files": files, "min_confidence": 0, "rules": ["wrong-operator"]}))[0]["original"],
        "*"
    );
    assert_eq!(
        found(json!({"files": files, "rules": ["wrong-operator"]})),
        json!([])
    );
    assert_eq!(found(json!({"files": files, "min_confidence": 1})), json!([]));
}

#[test]
fn a_callee_in_the_file_counts_as_it_does_in_a_snippets_context() {
    let server = Server::start(&[]);
    let caller = "def lay(first, second):\n    return place(second, first)\n";
    let reviewed = |header: &str| {
        let file = json!({"path": "a.py", "source": format!("{caller}def place({header}): pass\n")});
        let reply = server
            .post("/v1/review", json!({"min_confidence": 0, "files": [file]}))
            .json();
        reply["files"][0]["findings"][0].clone()
    };
    let swapped = reviewed("first, second");
    let fitting = reviewed("second, first");
    assert_eq!(swapped["replacement"], "first, second");
    assert!(swapped["confidence"].as_f64() > fitting["confidence"].as_f64());

    let predicted = |parameters: [&str; 2]| {
        let input = json!({"source": caller, "context": {"callees": {"place": parameters}}});
        let reply = server
            .post("/v1/predict", json!({"task": "repair", "inputs": [input]}))
            .json();
        reply["results"][0]["repairs"][0].clone()
    };
    let [swapped, fitting] = [["first", "second"], ["second", "first"]].map(predicted);
    assert_eq!(swapped["replacement"], "first, second");
    assert!(swapped["confidence"].as_f64() > fitting["confidence"].as_f64());
}
