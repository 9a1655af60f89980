//! `/v1/predict` on the embedded model.

use serde_json::{Value, json};
use tocopo_tests::{Server, binary, public_data, succeed};

use crate::BUGGY;

fn predict(server: &Server, task: &str, input: Value) -> Value {
    server
        .post("/v1/predict", json!({"task": task, "inputs": [input]}))
        .json()["results"][0]
        .clone()
}

#[test]
fn points_at_the_bug_and_repairs_it() {
    let server = Server::start(&[]);
    for task in ["variable-misuse-repair", "repair"] {
        let result = predict(&server, task, json!({"source": BUGGY}));
        assert_eq!(
            (&result["label"], &result["alternatives"][0]["label"]),
            (&json!("buggy"), &json!("correct"))
        );
        let mut best = result["repairs"][0].clone();
        assert!(best["confidence"].take().as_f64() > Some(0.5));
        let message = "`width` may be the wrong variable; did you mean `height`?";
        assert_eq!(
            best,
            json!({"rule": "variable-misuse", "message": message, "confidence": null, "line": 3, "column": 19,
                                "end_line": 3, "end_column": 24, "original": "width", "replacement": "height"})
        );
    }
}

#[test]
fn answers_every_task() {
    let server = Server::start(&[]);
    let adds = "    def add_user(self, user):\n        self.users.append(user)\n";
    for (task, input, label) in [
        ("variable-misuse", json!({"source": BUGGY}), "buggy"),
        ("variable-misuse", json!({"source": adds}), "correct"),
        (
            "wrong-operator",
            json!({"source": "def f(x):\n    if x <= None:\n        return 0\n    return x"}),
            "buggy",
        ),
        (
            "swapped-operands",
            json!({"source": "def f(self, key):\n    return self.items in key"}),
            "buggy",
        ),
        (
            "docstring-mismatch",
            json!({"source": adds, "docstring": "Add a user to the list of users."}),
            "correct",
        ),
        (
            "docstring-mismatch",
            json!({"source": adds, "docstring": "Compute the eigenvalues of a sparse matrix."}),
            "buggy",
        ),
        (
            "exception-type",
            json!({"source": "def f():\n    try:\n        import yaml\n    except __HOLE__:\n        return None"}),
            "ImportError",
        ),
    ] {
        assert_eq!(
            predict(&server, task, input.clone())["label"],
            label,
            "{task} {input}"
        );
    }
    assert_eq!(
        predict(
            &server,
            "function-name",
            json!({"source": "def f(self):\n    self.socket.close()"})
        )["label"],
        "close"
    );
}

#[test]
fn top_k_caps_lists_that_come_best_first() {
    let server = Server::start(&[]);
    for (task, list, top_k) in [
        ("repair", "repairs", 1),
        ("repair", "repairs", 6),
        ("function-name", "alternatives", 7),
    ] {
        let result = &server
            .post(
                "/v1/predict",
                json!({"task": task, "top_k": top_k, "inputs": [{"source": BUGGY}]}),
            )
            .json()["results"][0];
        let confidences: Vec<f64> = result[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["confidence"].as_f64().unwrap())
            .collect();
        assert_eq!(confidences.len(), top_k);
        assert!(
            confidences.is_sorted_by(|a, b| a >= b) && confidences.iter().sum::<f64>() <= 1.0,
            "{confidences:?}"
        );
    }
}

#[test]
fn a_bad_input_spoils_no_other() {
    let server = Server::start(&["--max-file-bytes", "20000"]);
    let cases = [
        (json!({"source": "def f(:\n    pass"}), "syntax-error"),
        (json!({"source": "x = 1"}), "no-function"),
        (
            json!({"source": "def f(): pass\ndef g(): pass"}),
            "several-functions",
        ),
        (
            json!({"source": format!("def f(x):{}", "\n x = x + 1".repeat(500))}),
            "function-too-large",
        ),
        (
            json!({"source": format!("def f(x): return {}x", "-".repeat(5000))}),
            "too-deep",
        ),
        (json!({"source": "#".repeat(20001)}), "file-too-large"),
        (json!({"source": "\0"}), "binary-file"),
        (json!({"source": "LONE SURROGATE"}), "invalid-input"),
        (json!({"code": "def f(): pass"}), "invalid-input"),
    ];
    let inputs: Vec<Value> = cases
        .iter()
        .flat_map(|(input, _)| [input.clone(), json!({"source": BUGGY})])
        .collect();
    let body = json!({"task": "repair", "inputs": inputs})
        .to_string()
        .replace("LONE SURROGATE", "\\udce9");
    let results = server.post("/v1/predict", body).json()["results"].clone();
    for (index, (_, code)) in cases.iter().enumerate() {
        assert_eq!(
            (
                &results[2 * index]["error"]["code"],
                &results[2 * index + 1]["label"]
            ),
            (&json!(code), &json!("buggy"))
        );
    }
    assert_eq!(
        predict(&server, "exception-type", json!({"source": BUGGY}))["error"]["code"],
        "invalid-hole"
    );
    assert_eq!(
        predict(&server, "docstring-mismatch", json!({"source": BUGGY}))["error"]["code"],
        "no-docstring"
    );
}

#[test]
fn an_answer_does_not_depend_on_batch_mates() {
    let server = Server::start(&["--cache-bytes", "0", "--workers", "1"]);
    let inputs: Vec<Value> = (0..24)
        .map(|n| json!({"source": format!("{BUGGY}{}", "    log(width)\n".repeat(n))}))
        .collect();
    let together = server
        .post("/v1/predict", json!({"task": "repair", "inputs": inputs}))
        .json();
    assert!(
        server.metric("tocopo_batch_functions_count") < 12.0
            && server.metric("tocopo_batch_nodes_total{kind=\"padding\"}") > 0.0
    );
    for (input, together) in inputs.into_iter().zip(together["results"].as_array().unwrap()) {
        let [mut alone, mut together] =
            [predict(&server, "repair", input), together.clone()].map(|result| result["repairs"][0].clone());
        assert!(
            (alone["confidence"].take().as_f64().unwrap() - together["confidence"].take().as_f64().unwrap())
                .abs()
                < 1e-4
        );
        assert_eq!(alone, together);
    }
}

#[test]
fn meets_its_targets_on_great_where_that_is_present() {
    let Some(great) = public_data("great/dev.jsonl.gz") else {
        return;
    };
    let server = Server::start(&[]);
    let scores = tempfile::NamedTempFile::new().unwrap();
    succeed(
        binary("tocopo-train")
            .args(["eval", &server.url, "--examples", "0", "--great"])
            .arg(great)
            .arg("--json")
            .arg(scores.path()),
    );
    let rows: Value = serde_json::from_reader(scores).unwrap();
    for (row, metric, count, target) in [
        (&rows[0], "bugs located and repaired", 574, 0.6),
        (&rows[1], "clean functions passed", 519, 0.8),
    ] {
        assert!(
            row["metric"] == metric && row["count"] == count && row["value"].as_f64() >= Some(target),
            "{row}"
        );
    }
}
