//! Muon for the hidden matrices and AdamW for the rest, with state that can be saved.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tch::{Kind, Tensor};
use tocopo_models::{ParameterKind, Weights};

use super::{Hardware, Parameters, to_array};
use crate::recipe::OptimizerSettings;

const MUON_MOMENTUM: f64 = 0.95;
const ADAM_BETAS: (f64, f64) = (0.9, 0.99);
const ADAM_EPSILON: f64 = 1e-8;

pub struct Optimizer {
    /// In the order of the model's tensors.
    slots: Vec<ParameterState>,
    rates: OptimizerSettings,
    /// The number type of Muon's Newton-Schulz iteration.
    precision: Kind,
}

struct ParameterState {
    name: String,
    kind: ParameterKind,
    weight: Tensor,
    /// The running mean of the gradient and, for AdamW, of its square.
    moments: Vec<Tensor>,
}

impl Optimizer {
    pub fn new(parameters: &Parameters, rates: OptimizerSettings) -> Self {
        let slots = parameters.tensors.iter().map(|(name, &(kind, ref tensor))| {
            let weight = tensor.detach();
            let count = if kind == ParameterKind::Matrix { 1 } else { 2 };
            ParameterState {
                moments: (0..count).map(|_| weight.zeros_like()).collect(),
                name: name.clone(),
                kind,
                weight,
            }
        });
        let precision = if parameters.hardware.mixed_precision {
            Kind::BFloat16
        } else {
            Kind::Float
        };
        Self {
            slots: slots.collect(),
            rates,
            precision,
        }
    }

    pub fn state(&self) -> Result<Weights> {
        let moments = self.slots.iter().flat_map(|slot| {
            slot.moments
                .iter()
                .zip(1..)
                .map(move |(moment, order)| (slot, moment, order))
        });
        moments
            .map(|(slot, moment, order)| Ok((format!("{}/{order}", slot.name), to_array(moment)?)))
            .collect()
    }

    pub fn restore(&mut self, state: &Weights, hardware: Hardware) -> Result<()> {
        for slot in &mut self.slots {
            for (moment, order) in slot.moments.iter_mut().zip(1..) {
                let name = format!("{}/{order}", slot.name);
                let saved = hardware.tensor(
                    state
                        .get(&name)
                        .with_context(|| format!("the optimizer's state lacks `{name}`"))?,
                );
                ensure!(
                    saved.size() == moment.size(),
                    "`{name}` has shape {:?}, not {:?}",
                    saved.size(),
                    moment.size()
                );
                *moment = saved;
            }
        }
        Ok(())
    }

    /// Takes step number `step`, from 0. `batches` has each batch's gradients, in the order of the tensors.
    pub fn step(&mut self, batches: Vec<Vec<Tensor>>, step: u64, rate: f64) {
        let mut gradients: Vec<Vec<Tensor>> = self.slots.iter().map(|_| Vec::new()).collect();
        for batch in batches {
            gradients
                .iter_mut()
                .zip(batch)
                .for_each(|(parts, part)| parts.push(part));
        }
        let Self { rates, precision, .. } = *self;
        self.slots
            .par_iter_mut()
            .zip(gradients)
            .with_max_len(1)
            .for_each(|(slot, parts)| {
                let mut gradient = slot.weight.zeros_like();
                parts.iter().for_each(|part| gradient += part);
                match slot.kind {
                    ParameterKind::Matrix => {
                        slot.muon(&gradient, rate * rates.matrix_rate, rates.weight_decay, precision);
                    }
                    ParameterKind::Vector => slot.adam(&gradient, step, rate * rates.vector_rate, 0.0),
                    ParameterKind::Table | ParameterKind::PaddedTable => {
                        slot.adam(&gradient, step, rate * rates.table_rate, rates.weight_decay);
                    }
                }
            });
    }
}

impl ParameterState {
    fn adam(&mut self, gradient: &Tensor, step: u64, rate: f64, decay: f64) {
        let [mean, square] = &mut self.moments[..] else {
            unreachable!("AdamW's slots are made with two moments")
        };
        let unbiased = |beta: f64| 1.0 - beta.powf((step + 1) as f64);
        let _ = mean.lerp_(gradient, 1.0 - ADAM_BETAS.0);
        let _ = square.lerp_(&gradient.square(), 1.0 - ADAM_BETAS.1);
        let mut divisor = square.sqrt();
        divisor += ADAM_EPSILON;
        divisor *= -unbiased(ADAM_BETAS.0) / (rate * unbiased(ADAM_BETAS.1).sqrt());
        self.weight *= 1.0 - rate * decay;
        let _ = self.weight.addcdiv_(mean, &divisor);
        // The moments of unused rows would decay into subnormal numbers, which are very slow.
        if step.is_multiple_of(64) {
            self.moments
                .iter_mut()
                .for_each(|moment| *moment = moment.masked_fill(&moment.abs().lt(1e-25), 0.0));
        }
    }

    fn muon(&mut self, gradient: &Tensor, rate: f64, decay: f64, precision: Kind) {
        let mean = self.moments[0].lerp_(gradient, 1.0 - MUON_MOMENTUM);
        let direction =
            orthogonalised(&gradient.lerp(&mean, MUON_MOMENTUM).to_kind(precision)).to_kind(Kind::Float);
        let size = self.weight.size();
        let widening = (size[1] as f64 / size[0] as f64).max(1.0).sqrt();
        self.weight *= 1.0 - rate * decay;
        self.weight -= direction * (rate * widening);
    }
}

/// Brings every singular value close to 1, by Muon's quintic Newton-Schulz iteration.
fn orthogonalised(matrix: &Tensor) -> Tensor {
    let size = matrix.size();
    if size[0] > size[1] {
        return orthogonalised(&matrix.tr()).tr();
    }
    let mut x = matrix / (matrix.norm() + 1e-12);
    for _ in 0..5 {
        let gram = x.matmul(&x.tr());
        let mut polynomial = gram.matmul(&gram);
        polynomial *= 2.0315;
        polynomial -= gram * 4.775;
        let mut diagonal = polynomial.diagonal(0, 0, 1);
        diagonal += 3.4445;
        x = polynomial.matmul(&x);
    }
    x
}
