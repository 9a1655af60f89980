//! A network's weights on libtorch.

use std::collections::BTreeMap;

use anyhow::Result;
use rand::Rng;
use tch::{Kind, Tensor};
use tocopo_models::feed::Feed;
use tocopo_models::{Array, Ops, Parameter, ParameterKind, Weights, check_weights};

use super::ops::TorchOps;
use super::{Hardware, to_array};

pub struct Parameters {
    pub hardware: Hardware,
    pub tensors: BTreeMap<String, (ParameterKind, Tensor)>,
}

impl Parameters {
    /// Random weights for a new network.
    pub fn initial_weights(parameters: Vec<Parameter>, seed: u64) -> Weights {
        let mut rng = crate::rng("weights", &[seed]);
        let draw = |parameter: Parameter| {
            let mut array = Array::filled(&parameter.shape, 0.0);
            let padding = if parameter.kind == ParameterKind::PaddedTable {
                parameter.shape[1]
            } else {
                0
            };
            array.data[padding..]
                .fill_with(|| (parameter.mean + parameter.deviation * normal(&mut rng)) as f32);
            (parameter.name, array)
        };
        parameters.into_iter().map(draw).collect()
    }

    pub fn new(parameters: Vec<Parameter>, weights: &Weights, hardware: Hardware) -> Result<Self> {
        check_weights(&parameters, weights).map_err(anyhow::Error::msg)?;
        let load = |Parameter { name, kind, .. }| {
            let tensor = hardware.tensor(&weights[&name]).set_requires_grad(true);
            (name, (kind, tensor))
        };
        Ok(Self {
            hardware,
            tensors: parameters.into_iter().map(load).collect(),
        })
    }

    fn map(&self, hardware: Hardware, change: impl Fn(&Tensor) -> Tensor) -> Self {
        let tensors = self
            .tensors
            .iter()
            .map(|(name, (kind, tensor))| (name.clone(), (*kind, change(tensor))));
        Self {
            hardware,
            tensors: tensors.collect(),
        }
    }

    /// A handle on the same weights, for another thread.
    pub fn share(&self) -> Self {
        self.map(self.hardware, Tensor::shallow_clone)
    }

    /// The weights as a bundle uses them: rounded to half precision, with arithmetic in single precision.
    pub fn as_exported(&self) -> Self {
        let hardware = Hardware {
            mixed_precision: false,
            ..self.hardware
        };
        self.map(hardware, |tensor| {
            tensor.detach().to_kind(Kind::Half).to_kind(Kind::Float)
        })
    }

    pub fn weights(&self) -> Result<Weights> {
        self.tensors
            .iter()
            .map(|(name, (_, tensor))| Ok((name.clone(), to_array(tensor)?)))
            .collect()
    }

    pub fn count(&self) -> usize {
        self.tensors.values().map(|(_, tensor)| tensor.numel()).sum()
    }

    /// The gradients of `loss`, in the order of the tensors.
    pub fn gradients(&self, loss: Tensor) -> Vec<Tensor> {
        let tensors = Vec::from_iter(self.tensors.values().map(|(_, tensor)| tensor));
        Tensor::run_backward(&[loss], &tensors, false, false)
    }

    pub fn ops<'a>(&'a self, feed: &'a Feed) -> impl Ops<Tensor = Tensor> + 'a {
        TorchOps {
            parameters: self,
            feed,
        }
    }
}

/// Draws from the standard normal distribution, by the Box-Muller transform.
fn normal(rng: &mut impl Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
    let angle = std::f64::consts::TAU * rng.random::<f64>();
    radius * angle.cos()
}
