//! Our operators, as ONNX Runtime calls them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ort::operator::{
    BoxedKernel, ComputeContext, KernelContext, Operator, OperatorDomain, OperatorInput, OperatorOutput,
};
use ort::value::TensorElementType::{self, Float32, Int64};
use ort::value::{TensorValueType, ValueRef};
use ort::{Error, Result};
use tocopo_kernels::{Attention, Epilogue, Products, SparseMatMul, normalise};
use tocopo_models::LAYER_NORM_EPSILON;

use super::{ATTENTION, BAG, DOMAIN, LINEAR, LINEAR_ADD, LINEAR_RELU, NORM, PACK, SPARSE_LINEAR_ADD, UNPACK};

pub fn domain() -> Result<OperatorDomain> {
    let attention = FusedOperator {
        name: ATTENTION,
        inputs: &[Float32, Float32, Float32, Float32, Float32, Int64, Int64],
        kernel: |node| {
            let heads = node.get::<i64>("heads").ok_or_else(|| Error::new("no `heads`"))? as usize;
            Ok(catch_panics(move |call| attention(call, heads)))
        },
    };
    let bag = FusedOperator {
        name: BAG,
        inputs: &[Float32, Int64],
        kernel: |_| Ok(catch_panics(bag)),
    };
    let norm = FusedOperator {
        name: NORM,
        inputs: &[Float32; 3],
        kernel: |_| Ok(catch_panics(norm)),
    };
    let plain = FusedOperator {
        name: LINEAR,
        inputs: &[Float32; 2],
        kernel: |node| linear(node, Epilogue::Nothing),
    };
    let relu = FusedOperator {
        name: LINEAR_RELU,
        inputs: &[Float32; 2],
        kernel: |node| linear(node, Epilogue::Relu),
    };
    let add = FusedOperator {
        name: LINEAR_ADD,
        inputs: &[Float32; 3],
        ..plain
    };
    let sparse = FusedOperator {
        name: SPARSE_LINEAR_ADD,
        inputs: &[Float32; 3],
        kernel: sparse_linear,
    };
    let pack = FusedOperator {
        name: PACK,
        inputs: &[Float32; 2],
        kernel: |_| Ok(catch_panics(pack)),
    };
    let unpack = FusedOperator {
        name: UNPACK,
        inputs: &[Float32; 2],
        kernel: |_| Ok(catch_panics(unpack)),
    };
    [attention, bag, norm, plain, relu, add, sparse, pack, unpack]
        .into_iter()
        .try_fold(OperatorDomain::new(DOMAIN)?, OperatorDomain::add)
}

struct FusedOperator {
    name: &'static str,
    inputs: &'static [TensorElementType],
    kernel: fn(&KernelContext) -> Result<BoxedKernel<'static>>,
}

impl Operator for FusedOperator {
    type Kernel<'a> = BoxedKernel<'a>;

    fn name(&self) -> &str {
        self.name
    }

    fn inputs(&self) -> impl IntoIterator<Item = OperatorInput> {
        self.inputs.iter().copied().map(OperatorInput::required)
    }

    fn outputs(&self) -> impl IntoIterator<Item = OperatorOutput> {
        [OperatorOutput::required(Float32)]
    }

    fn create_kernel<'a>(&self, node: &KernelContext<'a>) -> Result<BoxedKernel<'a>> {
        (self.kernel)(node)
    }
}

/// Turns a panic into an error, since it must not unwind into ONNX Runtime. A kernel panics on an index if
/// its tensors' shapes do not fit each other.
fn catch_panics(
    mut kernel: impl FnMut(&ComputeContext) -> Result<()> + Send + 'static,
) -> BoxedKernel<'static> {
    Box::new(move |call: &ComputeContext| {
        catch_unwind(AssertUnwindSafe(|| kernel(call)))
            .unwrap_or_else(|_| Err(Error::new("the inputs of a fused operator do not fit each other")))
    })
}

fn inputs(call: &ComputeContext) -> Result<Vec<ValueRef<'_>>> {
    (0..call.num_inputs()?)
        .map(|index| call.input(index)?.ok_or_else(|| Error::new("no input")))
        .collect()
}

fn write_output(call: &ComputeContext, shape: &[i64], write: impl FnOnce(&mut [f32])) -> Result<()> {
    let mut output = call.output(0, shape)?.ok_or_else(|| Error::new("no output"))?;
    write(output.try_extract_tensor_mut()?.1);
    Ok(())
}

fn attention(call: &ComputeContext, heads: usize) -> Result<()> {
    let inputs = inputs(call)?;
    let floats = |index: usize| inputs[index].try_extract_tensor::<f32>().map(|(_, data)| data);
    let integers = |index: usize| inputs[index].try_extract_tensor::<i64>().map(|(_, data)| data);
    let (shape, queries) = inputs[0].try_extract_tensor::<f32>()?;
    let (lengths, padded_length) = lengths(&inputs[3])?;
    let attention = Attention {
        lengths: &lengths,
        padded_length,
        width: shape[1] as usize,
        heads,
        queries,
        keys: floats(1)?,
        values: floats(2)?,
        biases: floats(4)?,
        cells: integers(5)?,
        slots: integers(6)?,
    };
    write_output(call, shape, |output| attention.run(output))
}

/// That of each graph, and the padded one. The mask is zero for a graph's own nodes, which come first.
fn lengths(mask: &ValueRef) -> Result<(Vec<usize>, usize)> {
    let (shape, mask) = mask.try_extract_tensor::<f32>()?;
    let padded = shape[shape.len() - 1] as usize;
    let own = |mask: &[f32]| mask.partition_point(|&masked| masked == 0.0);
    Ok((mask.chunks_exact(padded).map(own).collect(), padded))
}

/// From `[B, N, D]` to a row for each node, with the graphs end to end.
fn pack(call: &ComputeContext) -> Result<()> {
    let inputs = inputs(call)?;
    let (shape, graphs) = inputs[0].try_extract_tensor::<f32>()?;
    let (lengths, padded) = lengths(&inputs[1])?;
    let width = shape[2] as usize;
    write_output(
        call,
        &[lengths.iter().sum::<usize>() as i64, shape[2]],
        |mut rows| {
            for (graph, length) in graphs.chunks_exact(padded * width).zip(&lengths) {
                let own;
                (own, rows) = rows.split_at_mut(length * width);
                own.copy_from_slice(&graph[..own.len()]);
            }
        },
    )
}

/// The reverse, with zeros for padding.
fn unpack(call: &ComputeContext) -> Result<()> {
    let inputs = inputs(call)?;
    let (shape, mut rows) = inputs[0].try_extract_tensor::<f32>()?;
    let (lengths, padded) = lengths(&inputs[1])?;
    let width = shape[1] as usize;
    write_output(call, &[lengths.len() as i64, padded as i64, shape[1]], |graphs| {
        for (graph, length) in graphs.chunks_exact_mut(padded * width).zip(&lengths) {
            let own;
            (own, rows) = rows.split_at(length * width);
            graph[..own.len()].copy_from_slice(own);
            graph[own.len()..].fill(0.0);
        }
    })
}

fn norm(call: &ComputeContext) -> Result<()> {
    let inputs = inputs(call)?;
    let (shape, rows) = inputs[0].try_extract_tensor::<f32>()?;
    let gain = inputs[1].try_extract_tensor::<f32>()?.1;
    let bias = inputs[2].try_extract_tensor::<f32>()?.1;
    write_output(call, shape, |output| {
        normalise(rows, gain, bias, LAYER_NORM_EPSILON, output);
    })
}

/// The weights are packed once. A third input is added to the product.
fn linear(node: &KernelContext, epilogue: Epilogue<'static>) -> Result<BoxedKernel<'static>> {
    let weights = node.constant_input::<TensorValueType<f32>>(1)?;
    let (shape, weights) = weights.try_extract_tensor::<f32>()?;
    let depth = shape[0];
    let columns = shape[1];
    let column = |first| weights[first..].iter().step_by(columns as usize).copied();
    let by_column = Vec::from_iter((0..columns as usize).flat_map(column));
    let product = node
        .get::<i64>("products")
        .and_then(|number| Products::from_repr(number as usize)?.pack(&by_column, depth as usize));
    let product = product.ok_or_else(|| Error::new("this processor has no integer products"))?;
    Ok(catch_panics(move |call| {
        let inputs = inputs(call)?;
        let (shape, rows) = inputs[0].try_extract_tensor::<f32>()?;
        let outer = shape
            .strip_suffix(&[depth])
            .ok_or_else(|| Error::new("the rows do not fit the weights"))?;
        let other = inputs
            .get(2)
            .map(|other| other.try_extract_tensor::<f32>())
            .transpose()?;
        let epilogue = other.map_or(epilogue, |(_, other)| Epilogue::Add(other));
        write_output(call, &[outer, &[columns]].concat(), |output| {
            product(rows, epilogue, output);
        })
    }))
}

/// The same with a third input, for rows that are mostly zeros.
fn sparse_linear(node: &KernelContext) -> Result<BoxedKernel<'static>> {
    let weights = node.constant_input::<TensorValueType<f32>>(1)?;
    let (shape, weights) = weights.try_extract_tensor::<f32>()?;
    let matrix = SparseMatMul::new(weights, shape[1] as usize);
    Ok(catch_panics(move |call| {
        let inputs = inputs(call)?;
        let rows = inputs[0].try_extract_tensor::<f32>()?.1;
        let (shape, other) = inputs[2].try_extract_tensor::<f32>()?;
        write_output(call, shape, |output| {
            output.copy_from_slice(other);
            matrix.add_to(rows, output);
        })
    }))
}

/// Row 0 of the table is padding, and all zeros.
fn bag(call: &ComputeContext) -> Result<()> {
    let inputs = inputs(call)?;
    let (table_shape, table) = inputs[0].try_extract_tensor::<f32>()?;
    let (shape, ids) = inputs[1].try_extract_tensor::<i64>()?;
    let width = table_shape[1] as usize;
    write_output(call, &[shape[0], shape[1], table_shape[1]], |output| {
        output.fill(0.0);
        for (sum, ids) in output
            .chunks_exact_mut(width)
            .zip(ids.chunks_exact(shape[2] as usize))
        {
            for &id in ids.iter().filter(|&&id| id != 0) {
                let row = &table[id as usize * width..][..width];
                sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
            }
        }
    })
}
