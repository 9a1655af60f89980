//! Freezes and verifies the infilling model, as the crate's root does for the graph network.

use anyhow::{Result, ensure};
use tocopo_inference::{InfillerSession, Past, Runtime};
use tocopo_models::bundle::LOGITS;
use tocopo_models::checkpoint::Checkpoint;
use tocopo_models::infiller::{InfillerBundle, InfillerHeader, cache_names};
use tocopo_models::{Weights, check_weights, probe};

use crate::TOLERANCE;
use crate::recorder::OnnxRecorder;

pub fn freeze(Checkpoint { header, weights, .. }: &Checkpoint<InfillerHeader>) -> Result<InfillerBundle> {
    let network = header.description.network();
    check_weights(&network.parameters(), weights).map_err(anyhow::Error::msg)?;
    let mut recorder = OnnxRecorder::new(weights);
    let past = Vec::from_iter((0..network.shape.layers).map(|layer| {
        cache_names("past", layer)
            .map(|name| recorder.float_input(&name, &["batch", "heads", "head_width", "past"]))
    }));
    let (logits, present) = network.run(&mut recorder, &past);
    recorder.output(&logits, LOGITS, &["batch", "new", "vocabulary"]);
    for (layer, values) in present.iter().enumerate() {
        for (value, name) in values.iter().zip(cache_names("present", layer)) {
            recorder.output(value, &name, &["batch", "heads", "head_width", "all"]);
        }
    }
    Ok(InfillerBundle {
        description: header.description.clone(),
        onnx: recorder.finish("infiller"),
    })
}

/// Checks that ONNX Runtime computes what the trainer did, on all tokens at once and a few at a time.
/// Gives the largest difference.
pub fn verify(
    bundle: &InfillerBundle,
    (tokens, expected): &(Vec<u32>, Vec<f32>),
    runtime: &Runtime,
) -> Result<f32> {
    ensure!(
        !tokens.is_empty(),
        "the checkpoint has nothing to verify the bundle against"
    );
    let mut session = InfillerSession::new(runtime, bundle, bundle.description.rope_base)?;
    let mut difference = 0f32;
    for size in [tokens.len(), 3, 1] {
        let mut logits = Vec::new();
        let mut past = Past::default();
        for tokens in tokens.chunks(size) {
            (logits, past) = session.read(&past, tokens)?;
        }
        let last = logits.split_off(logits.len() - bundle.description.tokenizer.count());
        difference = difference.max(probe::difference(&[last], std::slice::from_ref(expected)));
    }
    ensure!(
        difference <= TOLERANCE,
        "ONNX Runtime's logits differ from the trainer's by {difference}, which is over {TOLERANCE}"
    );
    Ok(difference)
}

pub fn weights(bundle: &InfillerBundle) -> Result<Weights> {
    crate::weights_in(&[&bundle.onnx])
}
