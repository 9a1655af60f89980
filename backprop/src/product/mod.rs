//! Matrix products, in single precision or with operands rounded to bfloat16.
//!
//! Operands are packed into 32-bit words. A word holds one number, or two that are neighbours along the
//! axis that is summed over.

#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod bfloat16;
mod tiles;

use self::tiles::{COLUMNS, Kernel, Single};
use crate::matrix::{View, ViewMut};

/// How products are computed.
#[derive(Clone, Copy, Debug)]
pub struct Arithmetic(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Single,
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Bfloat16(bfloat16::Bfloat16),
}

impl Arithmetic {
    pub fn single() -> Self {
        Self(cfg_select! {
            target_arch = "x86_64" => pulp::x86::V4::try_new().map_or(Kind::Single, Kind::Avx512),
            _ => Kind::Single,
        })
    }

    /// `None` on a processor without AVX-512 BF16.
    pub fn bfloat16() -> Option<Self> {
        cfg_select! {
            target_arch = "x86_64" => bfloat16::Bfloat16::detect().map(|kernel| Self(Kind::Bfloat16(kernel))),
            _ => None,
        }
    }
}

/// Runs `$work` with `$kernel` bound to the arithmetic's kernel, and compiled for it.
macro_rules! with_kernel {
    ($arithmetic:expr, |$kernel:ident| $work:expr) => {
        match $arithmetic.0 {
            Kind::Single => with_kernel!($kernel = Single, $work),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(kernel) => with_kernel!($kernel = kernel, $work),
            #[cfg(target_arch = "x86_64")]
            Kind::Bfloat16(kernel) => with_kernel!($kernel = kernel, $work),
        }
    };
    ($kernel:ident = $value:expr, $work:expr) => {{
        let $kernel = $value;
        $kernel.vectorised(
            #[inline(always)]
            || $work,
        )
    }};
}

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Plain(View<'a>),
    Transposed(View<'a>),
}

/// What a product does to its output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Replace,
    Add,
}

/// One row of a panel, on cache lines of its own.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Words([u32; COLUMNS]);

/// A right operand, packed for any number of products.
pub struct Factor {
    arithmetic: Arithmetic,
    /// Panels of [`COLUMNS`] columns, each `depth` long.
    panels: Vec<Words>,
    depth: usize,
}

impl Factor {
    pub fn new(arithmetic: Arithmetic, right: Operand) -> Self {
        let (panels, depth) = with_kernel!(arithmetic, |kernel| tiles::pack(kernel, right));
        Self { arithmetic, panels, depth }
    }

    /// Stores `left` times this in `output`.
    pub fn multiply(&self, left: Operand, store: Store, output: ViewMut) {
        with_kernel!(self.arithmetic, |kernel| tiles::multiply(kernel, left, self, store, output));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;

    fn matrix(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f32) -> Matrix {
        Matrix::of((0..rows * columns).map(|at| entry(at / columns, at % columns)).collect(), columns)
    }

    #[test]
    fn every_form_of_product_is_exact_on_small_integers() {
        let a = |i: usize, k: usize| ((i * 7 + k * k) % 11) as f32 - 5.0;
        let b = |k: usize, j: usize| ((j * j + 3 * k) % 13) as f32 - 6.0;
        for arithmetic in
            [Arithmetic(Kind::Single), Arithmetic::single()].into_iter().chain(Arithmetic::bfloat16())
        {
            for (rows, depth, columns) in [(1, 1, 1), (16, 64, 32), (19, 37, 45)] {
                let lefts = (matrix(rows, depth, a), matrix(depth, rows, |k, i| a(i, k)));
                let rights = (matrix(depth, columns, b), matrix(columns, depth, |j, k| b(k, j)));
                for left in [Operand::Plain(lefts.0.view()), Operand::Transposed(lefts.1.view())] {
                    for right in [Operand::Plain(rights.0.view()), Operand::Transposed(rights.1.view())] {
                        let (factor, mut twice) = (Factor::new(arithmetic, right), matrix(rows, columns, a));
                        factor.multiply(left, Store::Replace, twice.view_mut());
                        factor.multiply(left, Store::Add, twice.view_mut());
                        let entry = |i, j| (0..depth).map(|k| 2.0 * a(i, k) * b(k, j)).sum();
                        assert_eq!(twice.into_values(), matrix(rows, columns, entry).into_values());
                    }
                }
            }
        }
    }
}
