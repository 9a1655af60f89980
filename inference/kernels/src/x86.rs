//! The integer products of AVX2 and of AVX-512.

use std::arch::x86_64::{__m256i, __m512i};

use pulp::cast;
use pulp::x86::V3;

use super::pairs::{I16Pair, Multiplier};

pulp::simd_type! {
    /// With VNNI, the compiler joins each product and its sum into one instruction.
    pub struct Vnni {
        f: "avx512f",
        bw: "avx512bw",
        vl: "avx512vl",
        vnni: "avx512vnni",
    }
}

impl Multiplier<16> for V3 {
    #[inline(always)]
    fn add_products(self, sums: [i32; 16], pair: I16Pair, weights: [I16Pair; 16]) -> [i32; 16] {
        let sums: [__m256i; 2] = cast(sums);
        let weights: [__m256i; 2] = cast(weights);
        let pair = self.avx._mm256_set1_epi32(cast(pair));
        let low = self.avx2._mm256_madd_epi16(pair, weights[0]);
        let high = self.avx2._mm256_madd_epi16(pair, weights[1]);
        cast([
            self.avx2._mm256_add_epi32(sums[0], low),
            self.avx2._mm256_add_epi32(sums[1], high),
        ])
    }

    fn vectorize(self, work: impl FnOnce()) {
        V3::vectorize(self, work);
    }
}

impl Multiplier<32> for Vnni {
    #[inline(always)]
    fn add_products(self, sums: [i32; 32], pair: I16Pair, weights: [I16Pair; 32]) -> [i32; 32] {
        let sums: [__m512i; 2] = cast(sums);
        let weights: [__m512i; 2] = cast(weights);
        let pair = self.f._mm512_set1_epi32(cast(pair));
        let low = self.bw._mm512_madd_epi16(pair, weights[0]);
        let high = self.bw._mm512_madd_epi16(pair, weights[1]);
        cast([
            self.f._mm512_add_epi32(sums[0], low),
            self.f._mm512_add_epi32(sums[1], high),
        ])
    }

    fn vectorize(self, work: impl FnOnce()) {
        Vnni::vectorize(self, work);
    }
}
