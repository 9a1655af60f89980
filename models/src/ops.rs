//! The tensor operations that the network is written in.

use crate::Weights;
use crate::feed::NetworkInput;
use crate::network::Network;

pub const LAYER_NORM_EPSILON: f32 = 1e-5;

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    pub shape: Vec<usize>,
    pub kind: ParameterKind,
    /// It starts out drawn from a normal distribution with this mean and deviation.
    pub mean: f64,
    pub deviation: f64,
}

/// Decides how the optimizer treats a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    Matrix,
    /// Rows or entries that are looked up.
    Table,
    /// A table whose row 0 is padding, and stays zero.
    PaddedTable,
    Vector,
}

/// Operations that take a tensor by value may reuse its storage.
pub trait Ops {
    type Tensor;

    fn parameter(&mut self, parameter: Parameter) -> Self::Tensor;
    fn input(&mut self, input: NetworkInput) -> Self::Tensor;

    /// `b` is broadcast to the shape of `a`.
    fn add(&mut self, a: Self::Tensor, b: &Self::Tensor) -> Self::Tensor;
    /// Element by element, with `b` broadcast.
    fn multiply(&mut self, a: &Self::Tensor, b: &Self::Tensor) -> Self::Tensor;
    fn scale(&mut self, x: &Self::Tensor, factor: f32) -> Self::Tensor;
    fn matmul(&mut self, a: &Self::Tensor, b: &Self::Tensor) -> Self::Tensor;
    fn relu(&mut self, x: Self::Tensor) -> Self::Tensor;
    fn sigmoid(&mut self, x: &Self::Tensor) -> Self::Tensor;
    fn tanh(&mut self, x: &Self::Tensor) -> Self::Tensor;
    /// This works along the last axis, as do `layer_norm` and `concat`.
    fn softmax(&mut self, x: &Self::Tensor) -> Self::Tensor;
    fn layer_norm(&mut self, x: &Self::Tensor, gain: &Self::Tensor, bias: &Self::Tensor) -> Self::Tensor;
    fn concat(&mut self, parts: &[&Self::Tensor]) -> Self::Tensor;

    /// As in ONNX, 0 keeps the size of an axis and -1 takes what is left.
    fn reshape(&mut self, x: &Self::Tensor, shape: &[i64]) -> Self::Tensor;
    fn permute(&mut self, x: &Self::Tensor, axes: &[i64]) -> Self::Tensor;

    /// The rows of `table` at `ids`.
    fn rows(&mut self, table: &Self::Tensor, ids: &Self::Tensor) -> Self::Tensor;
    /// The sum of the rows of a padded `table` over the last axis of `ids`.
    fn bag(&mut self, table: &Self::Tensor, ids: &Self::Tensor) -> Self::Tensor;
    /// A scatter-add: starts from zeros shaped like `like`, and adds row `i` of `rows` to row `ids[i]`.
    fn sum_rows(&mut self, like: &Self::Tensor, ids: &Self::Tensor, rows: &Self::Tensor) -> Self::Tensor;
    /// For each `i`, adds `table[slots[i]]` to the `cells[i]`th element of `x`.
    fn add_sparse(
        &mut self,
        x: Self::Tensor,
        cells: &Self::Tensor,
        table: &Self::Tensor,
        slots: &Self::Tensor,
    ) -> Self::Tensor;
}

/// Every parameter of `network`, in the order of first use.
pub fn parameters(network: &Network) -> Vec<Parameter> {
    let mut collector = ParameterCollector(Vec::new());
    let memory = network.encode(&mut collector);
    network.decode(&mut collector, &memory);
    collector.0
}

/// Says what is wrong with `weights` that do not fit `parameters`.
pub fn check_weights(parameters: &[Parameter], weights: &Weights) -> Result<(), String> {
    parameters
        .iter()
        .try_for_each(|Parameter { name, shape, .. }| match weights.get(name) {
            None => Err(format!("the weights lack `{name}`")),
            Some(array) if array.shape != *shape || array.data.len() != shape.iter().product::<usize>() => {
                Err(format!(
                    "`{name}` has shape {:?} and {} values, not shape {shape:?}",
                    array.shape,
                    array.data.len()
                ))
            }
            Some(_) => Ok(()),
        })
}

/// Runs the network only to see which parameters it asks for.
pub(crate) struct ParameterCollector(pub Vec<Parameter>);

impl Ops for ParameterCollector {
    type Tensor = ();

    fn parameter(&mut self, parameter: Parameter) {
        self.0.push(parameter);
    }
    fn input(&mut self, _: NetworkInput) {}
    fn add(&mut self, (): (), (): &()) {}
    fn scale(&mut self, (): &(), _: f32) {}
    fn matmul(&mut self, (): &(), (): &()) {}
    fn multiply(&mut self, (): &(), (): &()) {}
    fn relu(&mut self, (): ()) {}
    fn sigmoid(&mut self, (): &()) {}
    fn tanh(&mut self, (): &()) {}
    fn sum_rows(&mut self, (): &(), (): &(), (): &()) {}
    fn softmax(&mut self, (): &()) {}
    fn layer_norm(&mut self, (): &(), (): &(), (): &()) {}
    fn concat(&mut self, _: &[&()]) {}
    fn reshape(&mut self, (): &(), _: &[i64]) {}
    fn permute(&mut self, (): &(), _: &[i64]) {}
    fn rows(&mut self, (): &(), (): &()) {}
    fn bag(&mut self, (): &(), (): &()) {}
    fn add_sparse(&mut self, (): (), (): &(), (): &(), (): &()) {}
}
