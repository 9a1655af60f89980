//! The small infilling model: trained, fine-tuned for a longer context, exported and served.

use serde_json::json;
use tocopo_tests::{Server, binary, succeed};

use crate::pipeline::{trainer, workspace};

const RECIPE: &str = "
format = 1
name = 'tiny'
licence = 'Apache-2.0'
seed = 1
shape = { width = 32, heads = 2, feed_forward = 64, layers = 2 }
pieces = 100
context = 48
rope_base = 100.0
objectives = { left_to_right = 1, causal_masking = 1, psm = 1, spm = 1, span_loss = 2 }
batches = 2
rows = 4
schedule = { steps = 5, warm_up = 2, decay_share = 0.5 }
optimizer = { matrix_rate = 0.02, table_rate = 0.02, vector_rate = 0.005, weight_decay = 0.0 }
checkpoint_every = 1000
";

#[test]
fn a_tiny_infiller_learns_a_text_and_fills_its_holes() {
    let workspace = workspace();
    let folder = workspace.path();
    let text = "def f(self):\n    return self\n";
    std::fs::write(folder.join("infiller.toml"), RECIPE).unwrap();
    std::fs::write(
        folder.join("texts"),
        json!({"format": 1, "text": text}).to_string(),
    )
    .unwrap();
    let longer = "--from first --texts texts --set context=64 --set rope_base=1e4 --set schedule.steps=400";
    for (name, arguments) in [("first", "--set seed=2"), ("second", longer)] {
        succeed(&mut trainer(
            folder,
            &format!("infiller infiller.toml --out runs/{name} {arguments}"),
        ));
        let checkpoint = format!("runs/{name}/last.safetensors");
        succeed(
            binary("tocopo-export")
                .current_dir(folder)
                .args([&checkpoint, "--out", name]),
        );
    }

    let server = Server::start(&["--generator", folder.join("second").to_str().unwrap()]);
    for mut request in [
        json!({"format": "masks"}),
        json!({"format": "psm"}),
        json!({"format": "spm"}),
        json!({"strategy": "left-to-right"}),
        json!({"strategy": "reranking"}),
    ] {
        request["source"] = json!("def f(self):\n__HOLE__\n");
        request["max_lines"] = json!(1);
        request["max_tokens"] = json!(12);
        let reply = server.post("/v1/infill", request.clone()).json();
        // So small a model may end its fill early.
        let filled = reply["results"][0]["source"].as_str().unwrap();
        assert!(
            filled.starts_with("def f(self):\n    return"),
            "{request} {reply}"
        );
        assert!(reply["generator"].as_str().unwrap().ends_with("base 10000"));
    }
}
