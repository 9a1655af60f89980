//! A trained model grows, learns the `review` task, and then reviews with every rule.

use serde_json::{Value, json};
use tocopo_python::{Function, Module};
use tocopo_tests::{Server, binary, run, standard_library, succeed};

use crate::pipeline::{trainer, workspace};

#[test]
fn a_model_grows_to_learn_every_rule() {
    let workspace = workspace();
    let folder = workspace.path();
    let train = |name: &str, options: &str| {
        let ran = succeed(&mut trainer(
            folder,
            &format!("train tiny.toml --out runs/{name} {options}"),
        ));
        let checkpoint = format!("runs/{name}/last.safetensors");
        succeed(
            binary("tocopo-export")
                .current_dir(folder)
                .args([&checkpoint, "--out", name]),
        );
        ran
    };
    train("narrow", "--set schedule.steps=2");
    let tasks = "--set tasks={review={},repair={weight=0.1}}";
    let resumed = run(&mut trainer(
        folder,
        &format!("train tiny.toml --out runs/narrow {tasks}"),
    ));
    assert!(
        resumed.code != 0 && resumed.stderr.contains("the model lacks the token"),
        "{}",
        resumed.stderr
    );
    train("wide", &format!("{tasks} --from narrow --set schedule.steps=200"));

    let server = Server::start(&["--model", folder.join("wide").to_str().unwrap()]);
    let rules = |answers: &[&Value]| {
        let mut rules = Vec::from_iter(
            answers
                .iter()
                .map(|repair| repair["rule"].as_str().unwrap().to_owned()),
        );
        rules.sort();
        rules.dedup();
        rules
    };
    let repairs = |task: &str| {
        let request = json!({"task": task, "top_k": 100, "inputs": [{"source": "def f(a, b):\n    if a: return min(a)"}]});
        let reply = server.post("/v1/predict", request).json();
        rules(&Vec::from_iter(
            reply["results"][0]["repairs"].as_array().unwrap(),
        ))
    };
    assert_eq!(repairs("repair"), ["variable-misuse"]);
    assert!(repairs("review").contains(&"wrong-function".into()));

    // Each rule's best guess for every function, wherever it leads, leaves a valid file.
    let source = std::fs::read_to_string(standard_library().join("logging/handlers.py")).unwrap();
    let source = source + "\ndef span(a):\n    return g(start=a) - g(stop=a)\n";
    let locator = tocopo_api::Locator::of_text(&source);
    for rule in tocopo_rules::Rule::ALL.map(tocopo_rules::Rule::name) {
        let request =
            json!({"files": [{"path": "a.py", "source": source}], "rules": [rule], "min_confidence": 0});
        let findings = server.post("/v1/review", request).json()["files"][0]["findings"].take();
        let findings: Vec<tocopo_api::Finding> = serde_json::from_value(findings).unwrap();
        assert!(
            !findings.is_empty() && findings.iter().all(|finding| finding.repair.rule == rule),
            "{rule}"
        );
        let edits = findings
            .iter()
            .rev()
            .map(|finding| locator.edit(&finding.repair).unwrap());
        let repaired = edits.fold(source.clone(), |text, edit| edit.apply(&text));
        let module = Module::split(&repaired);
        module.check_outside(tocopo_python::Deadline::NEVER).unwrap();
        assert!(
            module
                .definitions
                .iter()
                .all(|definition| Function::parse(&repaired[definition.span.range()]).is_ok()),
            "{rule}"
        );
    }
}
