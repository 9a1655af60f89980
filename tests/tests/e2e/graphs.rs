//! Tasks on graphs of one's own: from files, through each encoder, to a server.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use tocopo_tests::{Server, binary, run, succeed};

use crate::BUGGY;
use crate::pipeline::trainer;

const RECIPE: &str = "
format = 1
name = 'own'
licence = 'Apache-2.0'
seed = 1
architecture = { encoder = 'great', width = 32, heads = 2, feed_forward = 64, encoder_layers = 2, decoder_layers = 1 }
vocabulary = { examples = 300, pieces = 30, limits = { subwords = 50, hashed_subwords = 10, open_tokens = 0 } }
tasks = { follow = { data = 'data', max_nodes = 20 } }
batches = { per_step = 2, nodes = 150 }
schedule = { steps = 200, warm_up = 10, decay_share = 0.5 }
optimizer = { matrix_rate = 0.02, table_rate = 0.02, vector_rate = 0.005, weight_decay = 0.0 }
validation = { every = 100, examples = 30, checkpoint_every = 100 }
";

/// One node is marked, and one edge leaves it. The output points at the marked node, copies its label,
/// and gives the type of the node that the edge leads to. So only that last needs the edge.
fn example(number: usize, nodes: usize) -> Value {
    let hash = |salt: usize| {
        (number * 31 + salt)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(21)
            / 7
    };
    let marked = hash(0) % nodes;
    let target = (marked + 1 + hash(1) % (nodes - 1)) % nodes;
    let kind = |id: usize| {
        if id == marked {
            "marked"
        } else {
            ["red", "blue"][hash(2 + id) % 2]
        }
    };
    let label = |id: usize| format!("n{}\\t", hash(20 + id) % 9973);
    json!({
        "nodes": Vec::from_iter((0..nodes).map(|id| json!({"id": id, "type": kind(id), "label": label(id)}))),
        "edges": [{"src": marked, "dst": target, "type": "leads"}],
        "output": [{"pointer": marked}, {"token": label(marked)}, {"class": kind(target)}],
    })
}

/// A folder with a data set and a recipe. One example of each split is too large.
fn workspace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (split, numbers) in [("train", 1000..3000), ("validation", 0..50), ("test", 100..199)] {
        let examples = numbers
            .map(|number| example(number, 7 + number % 3))
            .chain([example(0, 21)]);
        let lines = String::from_iter(examples.map(|example| format!("{example}\n")));
        std::fs::write(folder.path().join(split), lines).unwrap();
    }
    let convert =
        "convert unified --metric exact-match --out data --train train --validation validation --test test";
    succeed(&mut trainer(folder.path(), convert));
    std::fs::write(folder.path().join("own.toml"), RECIPE).unwrap();
    folder
}

fn train_and_export(folder: &Path, name: &str, arguments: &str) -> String {
    let log = succeed(&mut trainer(
        folder,
        &format!("train own.toml --out runs/{name} --set name={name} {arguments}"),
    ));
    succeed(binary("tocopo-export").current_dir(folder).args([
        &format!("runs/{name}/best.safetensors"),
        "--out",
        name,
    ]));
    log.stderr + &log.stdout
}

fn score(folder: &Path, model: &str) -> Value {
    succeed(&mut trainer(
        folder,
        &format!("eval {model} --data data --task follow --json scores.json"),
    ));
    serde_json::from_slice::<Value>(&std::fs::read(folder.join("scores.json")).unwrap()).unwrap()[0].take()
}

#[test]
fn each_encoder_learns_what_it_can_see_and_is_served() {
    let workspace = workspace();
    let folder = workspace.path();
    for (encoder, range) in [
        ("great", 0.9..0.995),
        ("ggnn", 0.9..0.995),
        ("transformer", 0.3..0.8),
    ] {
        let log = train_and_export(folder, encoder, &format!("--set architecture.encoder={encoder}"));
        assert!(
            log.contains("1 of 2001 training examples cannot be encoded; 1 with too many nodes"),
            "{log}"
        );
        let server = Server::start(&["--model", folder.join(encoder).to_str().unwrap()]);
        let served = score(folder, &server.url);
        assert!(
            range.contains(&served["value"].as_f64().unwrap()),
            "{encoder}: {served}"
        );
        assert_eq!(
            (&served["count"], &served["unanswered"]),
            (&json!(100), &json!(1))
        );
        assert_eq!(score(folder, encoder), served);
    }
}

#[test]
fn tasks_are_routed_and_graphs_get_tokens_copies_and_pointers() {
    let workspace = workspace();
    let folder = workspace.path();
    train_and_export(
        folder,
        "weak",
        "--set schedule.steps=1 --set decoder.pointers=false --set decoder.copies=false",
    );
    let log = train_and_export(folder, "own", "--set sweep.schedule.steps=[1,200]");
    // The example that is too large counts as wrong.
    assert!(
        log.lines()
            .any(|line| line.starts_with("0.9") && line.ends_with("steps=200")),
        "{log}"
    );

    let shipped = concat!(env!("CARGO_MANIFEST_DIR"), "/../models/cubert-mt");
    let models = format!("{shipped},{0}/weak,{0}/own", folder.display());
    let server = Server::start(&["--model", &models, "--route", "follow=own"]);
    let predict = |task: &str, model: Option<&str>, inputs: Value| {
        server
            .post(
                "/v1/predict",
                json!({"task": task, "model": model, "top_k": 2, "inputs": inputs}),
            )
            .json()
    };
    let graph = example(500, 8);
    let inputs =
        json!([{"graph": graph}, {"graph": example(1, 21)}, {"graph": {"nodes": []}}, {"source": BUGGY}]);
    let reply = predict("follow", None, inputs.clone());
    assert_eq!(reply["model"]["name"], "own");
    let result = &reply["results"][0];
    let expected = &graph["output"];
    let output = &result["output"];
    assert_eq!(
        json!([
            output[0]["pointer"],
            output[1]["copy"],
            output[1]["token"],
            output[2]["class"]
        ]),
        json!([
            expected[0]["pointer"],
            expected[0]["pointer"],
            expected[1]["token"],
            expected[2]["class"]
        ])
    );
    let product: f64 = (0..3)
        .map(|step| output[step]["probability"].as_f64().unwrap())
        .product();
    assert!(
        (product - result["confidence"].as_f64().unwrap()).abs() < 0.05,
        "{result}"
    );
    assert_eq!(result["alternatives"].as_array().unwrap().len(), 2);
    let codes = [1, 2, 3].map(|input| reply["results"][input]["error"]["code"].clone());
    assert_eq!(codes, ["graph-too-large", "invalid-graph", "invalid-input"]);

    assert_eq!(
        predict("follow", Some("weak"), inputs.clone())["model"]["name"],
        "weak"
    );
    assert_eq!(
        predict("follow", Some("cubert-mt"), inputs.clone())["error"]["code"],
        "unsupported-task"
    );
    let python = predict("repair", None, inputs);
    assert_eq!(
        (
            &python["results"][0]["error"]["code"],
            &python["results"][3]["label"]
        ),
        (&json!("invalid-input"), &json!("buggy"))
    );

    let tensor = json!({"name": "graph", "datatype": "BYTES", "shape": [1], "data": [graph.to_string()]});
    let outputs = server
        .post("/v2/models/own/infer", json!({"inputs": [tensor]}))
        .json()["outputs"]
        .take();
    assert_eq!(outputs[0]["data"][0], result["label"]);

    std::fs::copy(
        folder.join("weak/manifest.json"),
        folder.join("own/manifest.json"),
    )
    .unwrap();
    for file in ["vocabulary.json", "encoder.onnx", "decoder.onnx"] {
        std::fs::copy(folder.join("weak").join(file), folder.join("own").join(file)).unwrap();
    }
    assert!(server.post("/v1/models/reload", "").text.contains("is routed to"));
    let ran = run(binary("tocopo").args(["serve", "--port", "0", "--route", "follow=cubert-mt"]));
    assert!(
        ran.code == 2 && ran.stderr.contains("no model of that name has that task"),
        "{}",
        ran.stderr
    );
}

#[test]
fn plain_mixing_follows_the_sizes_and_each_task_keeps_its_best_checkpoint() {
    let workspace = workspace();
    let folder = workspace.path();
    std::fs::write(folder.join("one"), example(1, 7).to_string()).unwrap();
    succeed(&mut trainer(
        folder,
        "convert unified --metric exact-match --out few --train one --validation one",
    ));
    for (mixing, is_drawn) in [("plain", false), ("rebalanced", true)] {
        let settings =
            "--set tasks.rare.data=few --set schedule.steps=10 --set validation.best_for_each_task=true";
        let log = train_and_export(folder, mixing, &format!("--set mixing={mixing} {settings}"));
        let losses = log.lines().find(|line| line.starts_with("step 10/10")).unwrap();
        assert_eq!(losses.contains("rare"), is_drawn, "{losses}");
        assert!(
            folder
                .join("runs")
                .join(mixing)
                .join("best-rare.safetensors")
                .exists()
        );
    }
}
