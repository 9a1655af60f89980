//! The products of AVX-512 BF16, which pulp has no safe wrapper for.
#![expect(unsafe_code)]

use std::arch::is_x86_feature_detected;
use std::arch::x86_64::{__m512, __m512bh, _mm512_dpbf16_ps};
use std::mem::transmute;

use super::tiles::{COLUMNS, Kernel, Packing};

/// Exists only where the processor has the instructions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bfloat16(());

impl Bfloat16 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512vl")).then_some(Self(()))
    }
}

impl Packing for Bfloat16 {
    const NUMBERS: usize = 2;

    #[inline(always)]
    fn word(first: f32, second: f32) -> u32 {
        let [low, high] = [first.to_bits().wrapping_add(0x8000), second.to_bits().wrapping_add(0x8000)];
        low >> 16 | high & 0xffff_0000
    }
}

impl Kernel<8, COLUMNS> for Bfloat16 {
    #[inline(always)]
    fn add_products(self, sums: [f32; COLUMNS], left: u32, right: [u32; COLUMNS]) -> [f32; COLUMNS] {
        let [a, b]: [__m512; 2] = pulp::cast(sums);
        // SAFETY: any bits make a vector, and `self` shows that the processor has the instruction.
        pulp::cast(unsafe {
            let left = transmute::<[u32; 16], __m512bh>([left; 16]);
            let [x, y] = transmute::<[u32; COLUMNS], [__m512bh; 2]>(right);
            [_mm512_dpbf16_ps(a, x, left), _mm512_dpbf16_ps(b, y, left)]
        })
    }

    fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512bf16,avx512vl")]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` shows that the processor has these features.
        unsafe { run(work) }
    }
}
