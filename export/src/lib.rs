//! Freezes a checkpoint into an ONNX bundle, with neither libtorch nor Python.

pub mod infiller;
mod recorder;

use anyhow::{Context, Result, ensure};
use prost::Message;
use tocopo_inference::{Device, Runtime, Sessions};
use tocopo_models::bundle::{Bundle, LOGITS};
use tocopo_models::checkpoint::Checkpoint;
use tocopo_models::network::{KeysAndValues, Memory, Network};
use tocopo_models::probe::{self, Probe};
use tocopo_models::{Weights, check_weights, onnx, parameters};

use self::recorder::OnnxRecorder;

/// The most that a logit may differ between libtorch and ONNX Runtime.
pub const TOLERANCE: f32 = 2e-3;
/// The tolerance with our fused operators. It is wider, because their products round to 16 bits.
pub const FUSED_TOLERANCE: f32 = 3e-2;

/// Records the network with the checkpoint's weights. Batch and length stay dynamic.
pub fn freeze(checkpoint: &Checkpoint) -> Result<Bundle> {
    let Checkpoint { header, weights, .. } = checkpoint;
    let network = Network::new(header.description.architecture, &header.vocabulary);
    check_weights(&parameters(&network), weights).map_err(anyhow::Error::msg)?;

    let mut encoder = OnnxRecorder::new(weights);
    let mut decoder = OnnxRecorder::new(weights);
    let encoded = network.encode(&mut encoder);
    let mut hand_over = |value: &str, name: &str, axes: &[&str]| {
        encoder.output(value, name, axes);
        decoder.float_input(name, axes)
    };
    let nodes = hand_over(&encoded.nodes, "memory", &["batch", "nodes", "width"]);
    let layers = encoded
        .layers
        .iter()
        .enumerate()
        .map(|(layer, encoded)| KeysAndValues {
            keys: hand_over(
                &encoded.keys,
                &format!("keys.{layer}"),
                &["batch", "heads", "head_width", "nodes"],
            ),
            values: hand_over(
                &encoded.values,
                &format!("values.{layer}"),
                &["batch", "heads", "nodes", "head_width"],
            ),
        });
    let memory = Memory {
        nodes,
        layers: layers.collect(),
    };
    let logits = network.decode(&mut decoder, &memory);
    decoder.output(&logits, LOGITS, &["batch", "steps", "choices"]);
    let mut bundle = Bundle::new(
        header.description.clone(),
        header.vocabulary.clone(),
        encoder.finish("encoder"),
        decoder.finish("decoder"),
    );
    bundle.manifest.prior = header.prior;
    Ok(bundle)
}

/// Checks that ONNX Runtime computes what the trainer did, in a padded batch and one graph at a time,
/// with our fused operators and without. Gives the largest difference.
pub fn verify(bundle: &Bundle, probe: &Probe, runtime: &Runtime) -> Result<f32> {
    ensure!(
        !probe.graphs.is_empty(),
        "the checkpoint has nothing to verify the bundle against"
    );
    let mut largest = 0f32;
    for (device, tolerance) in [(Device::CpuUnfused, TOLERANCE), (Device::Cpu, FUSED_TOLERANCE)] {
        let mut sessions = Sessions::new(runtime, bundle, device)?;
        for size in [probe.graphs.len(), 1] {
            let batches = probe
                .graphs
                .chunks(size)
                .map(|graphs| probe::logits(&mut sessions, graphs));
            let difference =
                probe::difference(&batches.collect::<Result<Vec<_>, _>>()?.concat(), &probe.logits);
            ensure!(
                difference <= tolerance,
                "ONNX Runtime's logits differ from the trainer's by {difference}, which is over {tolerance}"
            );
            largest = largest.max(difference);
        }
    }
    Ok(largest)
}

/// Reads a bundle's weights back, to go on training from them.
pub fn weights(bundle: &Bundle) -> Result<Weights> {
    weights_in(&[&bundle.encoder, &bundle.decoder])
}

fn weights_in(files: &[&[u8]]) -> Result<Weights> {
    let mut weights = Weights::new();
    for &file in files {
        let graph = onnx::OnnxModel::decode(file)?
            .graph
            .context("an ONNX file has no graph")?;
        for tensor in graph
            .initializers
            .iter()
            .filter(|tensor| tensor.data_type == onnx::FLOAT16)
        {
            weights.insert(tensor.name.clone(), tensor.to_array());
        }
    }
    Ok(weights)
}
