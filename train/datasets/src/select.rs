//! Selects from a stream of records, the same way in every run. Errors are always passed on.

use anyhow::Result;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64;

use crate::Split;
use crate::source_record::SourceRecord;

/// `wanted` of the `total` records, each with the same chance.
pub fn sample(
    records: impl Iterator<Item = Result<SourceRecord>>,
    mut wanted: usize,
    total: usize,
) -> impl Iterator<Item = Result<SourceRecord>> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    records.zip((1..=total).rev()).filter_map(move |(record, left)| {
        let is_chosen = rng.random_range(0..left) < wanted;
        wanted -= usize::from(is_chosen);
        (is_chosen || record.is_err()).then_some(record)
    })
}

/// The records that fall to `split` when validation and test take these percentages.
pub fn share(
    records: impl Iterator<Item = Result<SourceRecord>>,
    split: Split,
    [validation, test]: [u64; 2],
) -> impl Iterator<Item = Result<SourceRecord>> {
    let buckets = match split {
        Split::Test => 0..test,
        Split::Validation => test..test + validation,
        Split::Train => test + validation..100,
    };
    records.zip(0u64..).filter_map(move |(record, number)| {
        // A record that is in no group is placed by its number.
        let own_hash = xxh3_64(&number.to_le_bytes());
        let bucket = |record: &SourceRecord| record.split_group.unwrap_or(own_hash) % 100;
        record
            .as_ref()
            .ok()
            .is_none_or(|record| buckets.contains(&bucket(record)))
            .then_some(record)
    })
}
