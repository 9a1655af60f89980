//! The network on libtorch.

mod hardware;
mod ops;
mod optimizer;
mod parameters;

use std::sync::Arc;

use anyhow::Result;
use tch::Tensor;
use tocopo_manifest::Architecture;
use tocopo_models::feed::Feed;
use tocopo_models::network::{Memory, Network};
use tocopo_models::{Array, Backend, Vocabulary, Weights, parameters};

pub use self::hardware::{DeviceChoice, Hardware, Precision};
pub use self::optimizer::Optimizer;
pub use self::parameters::Parameters;

pub struct TorchModel {
    pub network: Network,
    pub vocabulary: Arc<Vocabulary>,
    pub parameters: Parameters,
}

impl TorchModel {
    pub fn initial_weights(architecture: Architecture, vocabulary: &Vocabulary, seed: u64) -> Weights {
        Parameters::initial_weights(parameters(&Network::new(architecture, vocabulary)), seed)
    }

    pub fn new(
        architecture: Architecture,
        vocabulary: Arc<Vocabulary>,
        weights: &Weights,
        hardware: Hardware,
    ) -> Result<Self> {
        let network = Network::new(architecture, &vocabulary);
        Ok(Self {
            parameters: Parameters::new(parameters(&network), weights, hardware)?,
            network,
            vocabulary,
        })
    }

    /// A handle on the same weights, for another thread.
    pub fn share(&self) -> Self {
        Self {
            parameters: self.parameters.share(),
            vocabulary: self.vocabulary.clone(),
            ..*self
        }
    }

    /// The model as a bundle computes it.
    pub fn as_exported(&self) -> Self {
        Self {
            parameters: self.parameters.as_exported(),
            vocabulary: self.vocabulary.clone(),
            ..*self
        }
    }

    pub fn memory(&self, feed: &Feed) -> Memory<Tensor> {
        self.network.encode(&mut self.parameters.ops(feed))
    }

    pub fn logits(&self, memory: &Memory<Tensor>, feed: &Feed) -> Tensor {
        self.network.decode(&mut self.parameters.ops(feed), memory)
    }
}

impl Backend for TorchModel {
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
    Ok(Array {
        shape,
        data: Vec::try_from(tensor.detach().flatten(0, -1).to_device(tch::Device::Cpu))?,
    })
}
