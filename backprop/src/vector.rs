//! Loops over rows, in forms that the compiler vectorises.
//!
//! They are all inlined, so that inside [`vectorised`] they are compiled for the processor at hand.

/// How many partial results a reduction keeps.
pub const LANES: usize = 16;

/// `work` must be marked `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

#[inline(always)]
pub fn add(to: &mut [f32], from: &[f32]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += from);
}

#[inline(always)]
pub fn scale(row: &mut [f32], factor: f32) {
    row.iter_mut().for_each(|value| *value *= factor);
}

#[inline(always)]
pub fn sum(row: &[f32]) -> f32 {
    reduce(row, row, 0.0, |value, _| value, |a, b| a + b)
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub fn max(row: &[f32]) -> f32 {
    reduce(row, row, f32::MIN, |value, _| value, |a, b| if a > b { a } else { b })
}

#[inline(always)]
fn reduce(
    a: &[f32],
    b: &[f32],
    start: f32,
    term: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut partial = [start; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            partial[lane] = join(partial[lane], term(a[lane], b[lane]));
        }
    }
    // Without this, the compiler narrows the loop above to suit the one below.
    let mut partial = std::hint::black_box(partial);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            partial[lane] = join(partial[lane], partial[lane + half]);
        }
    }
    a_rest.iter().zip(b_rest).fold(partial[0], |result, (&a, &b)| join(result, term(a, b)))
}

/// Replaces each `x` by `exp(x - shift)`, to a few parts in a million, and to no less than 2^-40.
/// The row's length is a multiple of [`LANES`].
#[inline(always)]
pub fn exponentiate(row: &mut [f32], shift: f32) {
    /// Adding it rounds to an integer, and leaves that with the exponent's bias in the lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    for chunk in row.as_chunks_mut::<LANES>().0 {
        *chunk = std::array::from_fn(
            #[inline(always)]
            |lane| {
                let power = (chunk[lane] - shift) * std::f32::consts::LOG2_E;
                let power = if power > -40.0 { power } else { -40.0 };
                let rounded = power + ROUNDER;
                let rest = (power - (rounded - ROUNDER)) * std::f32::consts::LN_2;
                let mut series = 1.0f32 / 120.0;
                for coefficient in [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
                    series = series.mul_add(rest, coefficient);
                }
                series * f32::from_bits(rounded.to_bits() << 23)
            },
        );
    }
}
