//! Builds the corpus, and trains, evaluates and calibrates models. No other crate links libtorch.

pub mod alarms;
pub mod corpus;
pub mod eval;
pub mod infiller;
mod pieces;
pub mod recipe;
pub mod torch;
pub mod training;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// A generator that depends on nothing but `key`, so that any draw can be made again on its own.
fn rng(purpose: &str, key: &[u64]) -> ChaCha8Rng {
    let bytes: Vec<u8> = purpose
        .bytes()
        .chain(key.iter().flat_map(|part| part.to_le_bytes()))
        .collect();
    ChaCha8Rng::seed_from_u64(xxhash_rust::xxh3::xxh3_64(&bytes))
}

/// Parses a TOML file of ours, checking its `format` first.
fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, known: u32) -> anyhow::Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Versioned { format } = toml::from_str(text)?;
    tocopo_storage::check_format(format, known)?;
    Ok(toml::from_str(text)?)
}
