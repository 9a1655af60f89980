//! Row-major matrices, and rectangles within them.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Matrix<Values = Vec<f32>> {
    values: Values,
    pub rows: usize,
    pub columns: usize,
    /// From one row's start to the next's.
    stride: usize,
}

pub type View<'a> = Matrix<&'a [f32]>;
pub type ViewMut<'a> = Matrix<&'a mut [f32]>;

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::of(vec![0.0; rows * columns], columns)
    }

    pub(crate) fn into_values(self) -> Vec<f32> {
        self.values
    }
}

impl<Values: AsRef<[f32]>> Matrix<Values> {
    pub fn of(values: Values, columns: usize) -> Self {
        Self { rows: values.as_ref().len() / columns, columns, stride: columns, values }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values.as_ref()[row * self.stride..][..self.columns]
    }

    pub fn view(&self) -> View<'_> {
        self.part(&(0..self.rows), &(0..self.columns))
    }

    pub(crate) fn part(&self, rows: &Range<usize>, columns: &Range<usize>) -> View<'_> {
        let values = &self.values.as_ref()[rows.start * self.stride + columns.start..];
        Matrix { values, rows: rows.len(), columns: columns.len(), stride: self.stride }
    }
}

impl<Values: AsMut<[f32]>> Matrix<Values> {
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values.as_mut()[row * self.stride..][..self.columns]
    }

    pub(crate) fn view_mut(&mut self) -> ViewMut<'_> {
        self.part_mut(&(0..self.rows), &(0..self.columns))
    }

    pub(crate) fn part_mut(&mut self, rows: &Range<usize>, columns: &Range<usize>) -> ViewMut<'_> {
        let values = &mut self.values.as_mut()[rows.start * self.stride + columns.start..];
        Matrix { values, rows: rows.len(), columns: columns.len(), stride: self.stride }
    }
}
