//! The integer products of 64-bit ARM.

use std::arch::aarch64::{int8x16_t, int32x4_t};
use std::arch::asm;

use pulp::cast;

use super::split::{Multiplier, Vector};

pulp::simd_type! {
    pub struct Sdot {
        neon: "neon",
        dotprod: "dotprod",
    }
}

impl Multiplier for Sdot {
    #[inline(always)]
    #[expect(unsafe_code, reason = "the intrinsic for SDOT is not stable")]
    fn add_products<const LANE: usize>(self, sums: [i32; 4], weights: Vector, inputs: Vector) -> [i32; 4] {
        #[inline]
        #[target_feature(enable = "dotprod")]
        fn sdot<const LANE: usize>(mut sums: int32x4_t, weights: int8x16_t, inputs: int8x16_t) -> int32x4_t {
            // SAFETY: The instruction touches only these registers.
            unsafe {
                asm!(
                    "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
                    inout(vreg) sums,
                    in(vreg) weights,
                    in(vreg) inputs,
                    const LANE,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sums
        }
        // SAFETY: There is a `self` only where the processor has `dotprod`.
        cast(unsafe { sdot::<LANE>(cast(sums), cast(weights), cast(inputs)) })
    }

    fn vectorize(self, work: impl FnOnce()) {
        Sdot::vectorize(self, work);
    }
}
