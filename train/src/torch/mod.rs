//! The network on libtorch.

mod hardware;
mod ops;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rand::Rng;
use tch::{Kind, Tensor};
use tocopo_models::feed::Feed;
use tocopo_models::network::{Memory, Network};
use tocopo_models::{Architecture, Array, Backend, Parameter, ParameterKind, Vocabulary, Weights};

pub use self::hardware::{DeviceChoice, Hardware, Precision};
use self::ops::TorchOps;

pub struct Model {
    pub network: Network,
    pub vocabulary: Arc<Vocabulary>,
    pub hardware: Hardware,
    pub tensors: BTreeMap<String, Tensor>,
}

impl Model {
    /// Random weights for a new network.
    pub fn initial_weights(architecture: Architecture, vocabulary: &Vocabulary, seed: u64) -> Weights {
        let mut rng = crate::rng("weights", &[seed]);
        let draw = |parameter: Parameter| {
            let mut array = Array::filled(&parameter.shape, 0.0);
            let padding = if parameter.kind == ParameterKind::PaddedTable { parameter.shape[1] } else { 0 };
            array.data[padding..]
                .fill_with(|| (parameter.mean + parameter.deviation * normal(&mut rng)) as f32);
            (parameter.name, array)
        };
        tocopo_models::parameters(&Network::new(architecture, vocabulary)).into_iter().map(draw).collect()
    }

    pub fn new(
        architecture: Architecture,
        vocabulary: Arc<Vocabulary>,
        weights: &Weights,
        hardware: Hardware,
    ) -> Result<Self> {
        let network = Network::new(architecture, &vocabulary);
        network.check(weights).map_err(anyhow::Error::msg)?;
        let load = |Parameter { name, .. }| (hardware.tensor(&weights[&name]).set_requires_grad(true), name);
        let tensors = tocopo_models::parameters(&network)
            .into_iter()
            .map(load)
            .map(|(tensor, name)| (name, tensor))
            .collect();
        Ok(Self { network, vocabulary, hardware, tensors })
    }

    /// A handle on the same weights, for another thread.
    pub fn share(&self) -> Self {
        let tensors =
            self.tensors.iter().map(|(name, tensor)| (name.clone(), tensor.shallow_clone())).collect();
        Self { tensors, vocabulary: self.vocabulary.clone(), ..*self }
    }

    pub fn weights(&self) -> Result<Weights> {
        self.tensors.iter().map(|(name, tensor)| Ok((name.clone(), to_array(tensor)?))).collect()
    }

    /// The model as a bundle computes it: weights rounded to half precision, arithmetic in single.
    pub fn as_exported(&self) -> Self {
        let round = |(name, tensor): (&String, &Tensor)| {
            (name.clone(), tensor.detach().to_kind(Kind::Half).to_kind(Kind::Float))
        };
        let hardware = Hardware { mixed_precision: false, ..self.hardware };
        Self {
            tensors: self.tensors.iter().map(round).collect(),
            vocabulary: self.vocabulary.clone(),
            hardware,
            ..*self
        }
    }

    pub fn memory(&self, feed: &Feed) -> Memory<Tensor> {
        self.network.encode(&mut TorchOps::new(self, feed))
    }

    pub fn logits(&self, memory: &Memory<Tensor>, feed: &Feed) -> Tensor {
        self.network.decode(&mut TorchOps::new(self, feed), memory)
    }
}

impl Backend for Model {
    type Memory = Memory<Tensor>;
    type Error = anyhow::Error;

    fn vocabulary(&self) -> Arc<Vocabulary> {
        self.vocabulary.clone()
    }

    fn architecture(&self) -> Architecture {
        self.network.architecture
    }

    fn encode(&mut self, feed: &Feed) -> Result<Self::Memory> {
        Ok(tch::no_grad(|| self.memory(feed)))
    }

    fn decode(&mut self, memory: &Self::Memory, feed: &Feed) -> Result<Vec<f32>> {
        Ok(to_array(&tch::no_grad(|| self.logits(memory, feed)))?.data)
    }
}

pub fn to_array(tensor: &Tensor) -> Result<Array<f32>> {
    let shape = tensor.size().into_iter().map(|size| size as usize).collect();
    Ok(Array { shape, data: Vec::try_from(tensor.detach().flatten(0, -1).to_device(tch::Device::Cpu))? })
}

/// By Box and Muller's transform.
fn normal(rng: &mut impl Rng) -> f64 {
    (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}
