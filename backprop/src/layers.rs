//! Layers with weights. Each `backward` takes the gradient of its output, files those of its
//! weights, and passes on that of its input.

use tocopo_models::{Array, LAYER_NORM_EPSILON, Weights};

use crate::Matrix;
use crate::product::Operand::{Plain, Transposed};
use crate::product::{Arithmetic, Factor, Store};
use crate::vector::{self, vectorised};

pub struct Linear {
    name: String,
    shape: [usize; 2],
    /// What the stored matrix is multiplied by.
    gain: f32,
    arithmetic: Arithmetic,
    forwards: Factor,
    backwards: Factor,
}

impl Linear {
    pub fn new(name: String, stored: Array<f32>, gain: f32, arithmetic: Arithmetic) -> Self {
        let (shape, mut values) = ([stored.shape[0], stored.shape[1]], stored.data);
        vector::scale(&mut values, gain);
        let matrix = Matrix::of(&values[..], shape[1]);
        let [forwards, backwards] =
            [Plain(matrix), Transposed(matrix)].map(|right| Factor::new(arithmetic, right));
        Self { name, shape, gain, arithmetic, forwards, backwards }
    }

    pub fn forward(&self, input: &Matrix) -> Matrix {
        let mut output = Matrix::zeros(input.rows, self.shape[1]);
        self.forwards.multiply(Plain(input.view()), Store::Replace, output.view_mut());
        output
    }

    pub fn add_to(&self, output: &mut Matrix, input: &Matrix) {
        self.forwards.multiply(Plain(input.view()), Store::Add, output.view_mut());
    }

    pub fn backward(&self, input: &Matrix, gradient: &Matrix, gradients: &mut Weights) -> Matrix {
        let mut onward = Matrix::zeros(input.rows, input.columns);
        self.backward_into(&mut onward, input, gradient, gradients);
        onward
    }

    /// Adds the input's gradient to `onward`.
    pub fn backward_into(
        &self,
        onward: &mut Matrix,
        input: &Matrix,
        gradient: &Matrix,
        gradients: &mut Weights,
    ) {
        self.backwards.multiply(Plain(gradient.view()), Store::Add, onward.view_mut());
        self.file(input, gradient, gradients);
    }

    /// Files the matrix's gradient, and passes nothing on.
    pub fn file(&self, input: &Matrix, gradient: &Matrix, gradients: &mut Weights) {
        let mut own = Matrix::zeros(self.shape[0], self.shape[1]);
        let gradient = Factor::new(self.arithmetic, Plain(gradient.view()));
        gradient.multiply(Transposed(input.view()), Store::Replace, own.view_mut());
        let mut data = own.into_values();
        vector::scale(&mut data, self.gain);
        gradients.insert(self.name.clone(), Array { shape: self.shape.into(), data });
    }
}

pub struct Norm {
    pub name: String,
    pub gain: Vec<f32>,
    pub bias: Vec<f32>,
}

pub struct Normed {
    pub output: Matrix,
    /// Before the gain and the bias.
    standard: Matrix,
    /// The reciprocal of each row's deviation.
    scales: Vec<f32>,
}

impl Norm {
    pub fn forward(&self, input: &Matrix) -> Normed {
        let (mut standard, mut output) = (input.clone(), Matrix::zeros(input.rows, input.columns));
        let (mut scales, width) = (vec![0.0; input.rows], input.columns as f32);
        vectorised(
            #[inline(always)]
            || {
                for (index, scale) in scales.iter_mut().enumerate() {
                    let row = standard.row_mut(index);
                    let mean = vector::sum(row) / width;
                    row.iter_mut().for_each(|value| *value -= mean);
                    *scale = (vector::dot(row, row) / width + LAYER_NORM_EPSILON).sqrt().recip();
                    vector::scale(row, *scale);
                    let cells = output.row_mut(index).iter_mut().zip(&*row).zip(&self.gain).zip(&self.bias);
                    cells.for_each(|(((cell, value), gain), bias)| *cell = value * gain + bias);
                }
            },
        );
        Normed { output, standard, scales }
    }

    /// Adds the input's gradient to `onward`.
    pub fn backward_into(
        &self,
        onward: &mut Matrix,
        normed: &Normed,
        mut gradient: Matrix,
        gradients: &mut Weights,
    ) {
        let (mut gains, mut biases) = (vec![0.0; onward.columns], vec![0.0; onward.columns]);
        let width = onward.columns as f32;
        vectorised(
            #[inline(always)]
            || {
                for (index, scale) in normed.scales.iter().enumerate() {
                    let (row, standard) = (gradient.row_mut(index), normed.standard.row(index));
                    vector::add(&mut biases, row);
                    gains.iter_mut().zip(&*row).zip(standard).for_each(|((sum, a), b)| *sum += a * b);
                    row.iter_mut().zip(&self.gain).for_each(|(value, gain)| *value *= gain);
                    let (mean, slope) = (vector::sum(row) / width, vector::dot(row, standard) / width);
                    let cells = onward.row_mut(index).iter_mut().zip(&*row).zip(standard);
                    cells.for_each(|((cell, value), standard)| {
                        *cell += scale * (value - mean - slope * standard);
                    });
                }
            },
        );
        gradients.insert(format!("{}.gain", self.name), Array::vector(gains));
        gradients.insert(format!("{}.bias", self.name), Array::vector(biases));
    }
}
