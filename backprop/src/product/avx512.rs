//! Single precision with AVX-512, whose registers hold a larger tile.

use pulp::f32x16;
use pulp::x86::V4;

use super::tiles::{COLUMNS, Kernel, Packing};

impl Packing for V4 {}

impl Kernel<8, COLUMNS> for V4 {
    #[inline(always)]
    fn add_products(self, sums: [f32; COLUMNS], left: u32, right: [u32; COLUMNS]) -> [f32; COLUMNS] {
        let ([a, b], [x, y]): ([f32x16; 2], [f32x16; 2]) = (pulp::cast(sums), pulp::cast(right));
        let left = self.splat_f32x16(f32::from_bits(left));
        pulp::cast([self.mul_add_f32x16(left, x, a), self.mul_add_f32x16(left, y, b)])
    }

    fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        self.vectorize(work)
    }
}
