//! The network's operations, run eagerly.

use tch::{Device, Kind, Tensor};
use tocopo_models::feed::{Feed, NetworkInput};
use tocopo_models::{LAYER_NORM_EPSILON, Ops, Parameter};

use super::{Hardware, Parameters};

/// On a CPU, a smaller matrix gains less from bfloat16 than the conversions cost.
const MIN_MIXED_WEIGHTS: usize = 128 * 128;
const ROW_MULTIPLE: i64 = 64;

pub(super) struct TorchOps<'a> {
    pub parameters: &'a Parameters,
    pub feed: &'a Feed,
}

impl Ops for TorchOps<'_> {
    type Tensor = Tensor;

    fn parameter(&mut self, parameter: Parameter) -> Tensor {
        self.parameters.tensors[&parameter.name].1.shallow_clone()
    }

    fn input(&mut self, input: NetworkInput) -> Tensor {
        let hardware = self.parameters.hardware;
        if input.is_float() {
            hardware.tensor(&self.feed.floats[&input])
        } else {
            hardware.tensor(&self.feed.integers[&input])
        }
    }

    fn add(&mut self, mut a: Tensor, b: &Tensor) -> Tensor {
        a += b;
        a
    }

    fn multiply(&mut self, a: &Tensor, b: &Tensor) -> Tensor {
        a * b
    }

    fn scale(&mut self, x: &Tensor, factor: f32) -> Tensor {
        x * f64::from(factor)
    }

    fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Tensor {
        match self.parameters.hardware {
            Hardware {
                mixed_precision: false,
                ..
            } => a.matmul(b),
            Hardware {
                device: Device::Cpu, ..
            } => mixed_product_on_cpu(a, b),
            _ => bfloat16(a).matmul(&bfloat16(b)).to_kind(Kind::Float),
        }
    }

    fn relu(&mut self, mut x: Tensor) -> Tensor {
        x.relu_()
    }

    fn sigmoid(&mut self, x: &Tensor) -> Tensor {
        x.sigmoid()
    }

    fn tanh(&mut self, x: &Tensor) -> Tensor {
        x.tanh()
    }

    fn softmax(&mut self, x: &Tensor) -> Tensor {
        x.softmax(-1, None)
    }

    fn layer_norm(&mut self, x: &Tensor, gain: &Tensor, bias: &Tensor) -> Tensor {
        x.layer_norm(
            gain.size(),
            Some(gain),
            Some(bias),
            LAYER_NORM_EPSILON.into(),
            false,
        )
    }

    fn concat(&mut self, parts: &[&Tensor]) -> Tensor {
        Tensor::cat(parts, -1)
    }

    fn reshape(&mut self, x: &Tensor, shape: &[i64]) -> Tensor {
        let sizes = x.size();
        x.reshape(Vec::from_iter(
            shape
                .iter()
                .enumerate()
                .map(|(axis, &size)| if size == 0 { sizes[axis] } else { size }),
        ))
    }

    fn permute(&mut self, x: &Tensor, axes: &[i64]) -> Tensor {
        x.permute(axes)
    }

    fn rows(&mut self, table: &Tensor, ids: &Tensor) -> Tensor {
        Tensor::embedding(table, ids, -1, false, false)
    }

    fn bag(&mut self, table: &Tensor, ids: &Tensor) -> Tensor {
        let mut shape = ids.size();
        let bag = shape.pop().unwrap_or(1);
        let offsets = Tensor::arange_start_step(0, ids.numel() as i64, bag, (Kind::Int64, ids.device()));
        let (sums, ..) = Tensor::embedding_bag_padding_idx(
            table,
            &ids.view(-1),
            &offsets,
            false,
            0,
            false,
            None::<Tensor>,
            false,
            0,
        );
        shape.push(-1);
        sums.view(&shape[..])
    }

    fn sum_rows(&mut self, like: &Tensor, ids: &Tensor, rows: &Tensor) -> Tensor {
        like.zeros_like()
            .flatten(0, -2)
            .index_add(0, ids, rows)
            .view_as(like)
    }

    fn add_sparse(&mut self, mut x: Tensor, cells: &Tensor, table: &Tensor, slots: &Tensor) -> Tensor {
        x.put_(cells, &table.gather(0, slots, false), true)
    }
}

fn bfloat16(x: &Tensor) -> Tensor {
    x.to_kind(Kind::BFloat16)
}

/// oneDNN compiles a kernel for each new shape, and every batch has its own. So only products with
/// weights are mixed, and their rows are padded to a few sizes.
fn mixed_product_on_cpu(a: &Tensor, b: &Tensor) -> Tensor {
    if b.dim() != 2 || b.numel() < MIN_MIXED_WEIGHTS {
        return a.matmul(b);
    }
    let rows = bfloat16(a).flatten(0, -2);
    let count = rows.size()[0];
    let shape = [&a.size()[..a.dim() - 1], &[-1]].concat();
    let padded = rows.constant_pad_nd([0, 0, 0, (-count).rem_euclid(ROW_MULTIPLE)]);
    padded
        .matmul(&bfloat16(b))
        .narrow(0, 0, count)
        .to_kind(Kind::Float)
        .view(&shape[..])
}
