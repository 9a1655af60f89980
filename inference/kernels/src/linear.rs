//! Products with a constant matrix in integers: which kernel does them, and what the kernels share.

use strum::IntoEnumIterator;

use super::{pairs, split};

/// A matrix's columns must be a multiple of this, which every tile's width divides.
pub const COLUMN_MULTIPLE: i64 = 32;

/// What is done to a product as it is written.
#[derive(Clone, Copy)]
pub enum Epilogue<'a> {
    Nothing,
    Relu,
    Add(&'a [f32]),
}

impl Epilogue<'_> {
    /// Scales one row of a tile back to floats, and finishes it. `start` is where it stands in the output.
    #[inline(always)]
    pub(super) fn apply<const C: usize>(
        self,
        sums: &[i32; C],
        row_scale: f32,
        column_scales: &[f32; C],
        start: usize,
    ) -> [f32; C] {
        let mut values = [0.0; C];
        for column in 0..C {
            values[column] = sums[column] as f32 * row_scale * column_scales[column];
        }
        match self {
            Self::Nothing => {}
            Self::Relu => {
                values
                    .iter_mut()
                    .for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
            }
            Self::Add(other) => {
                values
                    .iter_mut()
                    .zip(&other[start..][..C])
                    .for_each(|(value, other)| *value += other);
            }
        }
        values
    }
}

/// Multiplies input rows by a packed matrix, and writes one output row for each.
pub type QuantizedMatMul = Box<dyn Fn(&[f32], Epilogue, &mut [f32]) + Send + Sync>;

/// The instructions that multiply by weights. The fastest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, strum::FromRepr)]
pub enum Products {
    Avx512Vnni,
    Avx2,
    Sdot,
    /// ONNX Runtime's own.
    Float,
    /// Gives exactly what `Sdot` does, slowly, so that any processor can test ARM's answers.
    #[strum(to_string = "emulated Sdot")]
    EmulatedSdot,
}

impl Products {
    /// Those that this processor has.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::iter().filter(|products| match products {
            Self::Float | Self::EmulatedSdot => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni => super::x86::Vnni::is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::is_available(),
            #[cfg(target_arch = "aarch64")]
            Self::Sdot => super::arm::Sdot::is_available(),
            _ => false,
        })
    }

    pub fn fastest() -> Self {
        // Floats in AVX-512 are as fast as integers in AVX2.
        #[cfg(target_arch = "x86_64")]
        if pulp::x86::V4::is_available() && !super::x86::Vnni::is_available() {
            return Self::Float;
        }
        Self::available().next().unwrap_or(Self::Float)
    }

    /// Whether a [`SparseMatMul`](crate::SparseMatMul) is worth having beside these. It is 1.5 times as fast as AVX2,
    /// and has not been timed against VNNI.
    pub fn gains_from_zeros(self) -> bool {
        self != Self::Avx512Vnni
    }

    /// Packs a matrix that is given column by column, each of the given depth, which must be even. Gives `None`
    /// unless these are integer products that the processor has, and whose sums cannot overflow at that depth.
    pub fn pack(self, matrix: &[f32], depth: usize) -> Option<QuantizedMatMul> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni => Some(pairs::pack(super::x86::Vnni::try_new()?, matrix, depth)),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Some(pairs::pack(pulp::x86::V3::try_new()?, matrix, depth)),
            #[cfg(target_arch = "aarch64")]
            Self::Sdot => split::pack(super::arm::Sdot::try_new()?, matrix, depth),
            Self::EmulatedSdot => split::pack(split::Emulated, matrix, depth),
            _ => None,
        }
    }
}

/// Packs a matrix as [`Products::pack`] does, on any processor.
pub fn pack_columns(matrix: &[f32], depth: usize) -> QuantizedMatMul {
    let packed = Products::iter()
        .filter(|&products| products != Products::EmulatedSdot)
        .find_map(|products| products.pack(matrix, depth));
    packed.unwrap_or_else(|| pairs::pack(pairs::Portable, matrix, depth))
}

/// The nearest integer, for a `value` that fits. Unlike a cast, it stays in vector registers on any processor.
#[inline(always)]
pub(super) fn round(value: f32) -> i16 {
    /// Adding this rounds a float, and leaves the integer in its low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    (value + ROUNDER).to_bits() as i16
}

#[cfg(test)]
mod tests;
