//! Chooses among entries as they stream by, the same in every run. Errors always pass.

use anyhow::Result;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64;

use crate::Split;
use crate::entry::Entry;

/// `wanted` of the `total` entries, each with the same chance.
pub fn sample(
    entries: impl Iterator<Item = Result<Entry>>,
    mut wanted: usize,
    total: usize,
) -> impl Iterator<Item = Result<Entry>> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    entries.zip((1..=total).rev()).filter_map(move |(entry, left)| {
        let is_chosen = rng.random_range(0..left) < wanted;
        wanted -= usize::from(is_chosen);
        (is_chosen || entry.is_err()).then_some(entry)
    })
}

/// The entries that fall to `split` when validation and test take these percentages.
pub fn share(
    entries: impl Iterator<Item = Result<Entry>>,
    split: Split,
    [validation, test]: [u64; 2],
) -> impl Iterator<Item = Result<Entry>> {
    let lots = match split {
        Split::Test => 0..test,
        Split::Validation => test..test + validation,
        Split::Train => test + validation..100,
    };
    entries.zip(0u64..).filter_map(move |(entry, number)| {
        let lot = |entry: &Entry| entry.family.unwrap_or_else(|| xxh3_64(&number.to_le_bytes())) % 100;
        entry
            .as_ref()
            .ok()
            .is_none_or(|entry| lots.contains(&lot(entry)))
            .then_some(entry)
    })
}
