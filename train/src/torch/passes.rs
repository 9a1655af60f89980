//! A batch's forward and backward passes, with the encoder's fused where they can be.

use anyhow::Result;
use tch::{Device, Tensor};
use tocopo_backprop::{Arithmetic, Gradients, SYMBOLS};
use tocopo_models::feed::Batch;
use tocopo_models::network::{KeysAndValues, Memory};
use tocopo_models::{Array, Encoder};

use super::{Gradient, Model, to_array};

/// How the batches of one step go through the encoder.
pub enum Passes {
    Autograd,
    /// It holds the weights as they were when it was made.
    Fused(Box<tocopo_backprop::Encoder>),
}

impl Passes {
    /// Fused for a GREAT encoder on a CPU.
    pub fn fastest(model: &Model) -> Self {
        let (architecture, hardware) = (model.network.architecture, model.parameters.hardware);
        if (architecture.encoder, hardware.device) != (Encoder::Great, Device::Cpu) {
            return Self::Autograd;
        }
        let arithmetic =
            Arithmetic::bfloat16().filter(|_| hardware.mixed_precision).unwrap_or_else(Arithmetic::single);
        let weight = |name: &str| to_array(&model.parameters.tensors[name].1).expect("weights are floats");
        Self::Fused(tocopo_backprop::Encoder::new(architecture, arithmetic, &weight).into())
    }

    pub fn forward(&self, model: &Model, batch: &Batch) -> Memory<Tensor> {
        match self {
            Self::Autograd => model.memory(&batch.encoder_feed()),
            Self::Fused(encoder) => memory(model, &leaves(model, &encoder.forward(&batch.graphs).0)),
        }
    }

    /// The loss, and its gradients in the order of the model's tensors.
    pub fn backward(
        &self,
        model: &Model,
        batch: &Batch,
        loss: impl FnOnce(&Memory<Tensor>) -> Tensor,
    ) -> Result<(f64, Vec<Gradient>)> {
        let parameters = &model.parameters;
        let Self::Fused(encoder) = self else {
            let loss = loss(&self.forward(model, batch));
            return Ok((loss.double_value(&[]), parameters.gradients(loss)));
        };
        let (outputs, pass) = encoder.forward(&batch.graphs);
        let leaves = leaves(model, &outputs);
        let loss = loss(&memory(model, &leaves));
        let inputs = Vec::from_iter(parameters.tensors.values().map(|(_, tensor)| tensor).chain(&leaves));
        let mut decoder = Tensor::f_run_backward(&[&loss], &inputs, false, false)?;
        let outputs = decoder.drain(parameters.tensors.len()..).map(|gradient| to_array(&gradient));
        let Gradients { weights, symbols } = pass.backward(&outputs.collect::<Result<Vec<_>>>()?);

        let hardware = parameters.hardware;
        let gradient = |(name, from_decoder): (&String, Tensor)| match weights.get(name) {
            Some(array) => Gradient::Whole(hardware.tensor(array)),
            None if name == SYMBOLS => Gradient::Rows {
                numbers: hardware.tensor(&Array::vector(symbols.keys().map(|&row| i64::from(row)).collect())),
                rows: hardware.tensor(&Array {
                    shape: vec![symbols.len(), model.network.architecture.width],
                    data: Vec::from_iter(symbols.values().map(Vec::as_slice)).concat(),
                }),
            },
            None => Gradient::Whole(from_decoder),
        };
        Ok((loss.double_value(&[]), parameters.tensors.keys().zip(decoder).map(gradient).collect()))
    }
}

fn leaves(model: &Model, outputs: &[Array<f32>]) -> Vec<Tensor> {
    outputs.iter().map(|array| model.parameters.hardware.tensor(array).set_requires_grad(true)).collect()
}

fn memory(model: &Model, outputs: &[Tensor]) -> Memory<Tensor> {
    let by_head = |x: &Tensor| x.unflatten(-1, [model.network.architecture.heads as i64, -1]);
    let layer = |[keys, values]: &[Tensor; 2]| KeysAndValues {
        keys: by_head(keys).permute([0, 2, 3, 1]),
        values: by_head(values).permute([0, 2, 1, 3]),
    };
    Memory {
        nodes: outputs[0].shallow_clone(),
        layers: outputs[1..].as_chunks().0.iter().map(layer).collect(),
    }
}
