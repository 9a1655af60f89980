//! A fixed run through every part of the network, for comparing two backends.

use serde::{Deserialize, Serialize};
use tocopo_graph::{Element, Graph};

use crate::feed::{Batch, DecoderStep};
use crate::{Backend, Choice, Encoded};

/// Graphs, and what the trainer computed for them with its weights rounded as a bundle stores them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub graphs: Vec<Graph>,
    pub logits: Vec<Vec<f32>>,
}

/// Runs `graphs` as one batch. Gives each one's logits at the start, after a pointer and after a copy.
pub fn logits<B: Backend>(backend: &mut B, graphs: &[Graph]) -> Result<Vec<Vec<f32>>, B::Error> {
    let vocabulary = backend.vocabulary();
    let encoded: Vec<Encoded> = graphs.iter().map(|graph| vocabulary.encode(graph)).collect();
    let steps_of = |graph: &Encoded| {
        let nodes = graph.nodes() as u32;
        let tokens = (0..vocabulary.tokens().min(16) as u32).map(Choice::Token);
        let choices: Vec<Choice> = tokens
            .chain((0..nodes).flat_map(|node| [Choice::Copy(node), Choice::Pointer(node)]))
            .collect();
        let previous_elements = [
            None,
            Some((0, Element::Pointer(nodes / 2))),
            Some((1, vocabulary.element(graph, Choice::Copy(nodes / 3)))),
        ];
        previous_elements
            .map(|after| DecoderStep {
                after,
                choices: choices.clone(),
            })
            .to_vec()
    };
    let steps: Vec<Vec<DecoderStep>> = encoded.iter().map(steps_of).collect();
    let batch = Batch::new(encoded.iter().collect(), &vocabulary, backend.architecture());
    let memory = backend.encode(&batch.encoder_feed())?;
    let (feed, index) = batch.decoder_feed(&steps);
    let all = backend.decode(&memory, &feed)?;
    let logits_of = |(graph, steps): (usize, &Vec<DecoderStep>)| {
        let cells = steps
            .iter()
            .enumerate()
            .flat_map(|(t, step)| step.choices.iter().map(move |&choice| (t, choice)));
        cells.map(|(t, choice)| all[index.of(graph, t, choice)]).collect()
    };
    Ok(steps.iter().enumerate().map(logits_of).collect())
}

/// The largest difference between two sets of logits; infinite if they differ in shape or hold NaN.
pub fn difference(a: &[Vec<f32>], b: &[Vec<f32>]) -> f32 {
    if !a.iter().map(Vec::len).eq(b.iter().map(Vec::len)) {
        return f32::INFINITY;
    }
    let differences = a
        .iter()
        .flatten()
        .zip(b.iter().flatten())
        .map(|(a, b)| (a - b).abs());
    differences.fold(0.0, |most, next| {
        if next.is_nan() {
            f32::INFINITY
        } else {
            most.max(next)
        }
    })
}
