//! Every stored format has a number, which is checked before the rest is read.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{StoreError, text};

#[derive(Debug, thiserror::Error)]
#[error("it has format {found}, and this release reads formats up to {known}; upgrade tocopo")]
pub struct NewerFormat {
    found: u32,
    known: u32,
}

pub fn check_format(found: u32, known: u32) -> Result<(), NewerFormat> {
    if found > known {
        Err(NewerFormat { found, known })
    } else {
        Ok(())
    }
}

/// Parses a JSON document whose `format` is at most `known`. `path` is only for messages.
pub fn parse_versioned<T: DeserializeOwned>(path: &Path, json: &[u8], known: u32) -> Result<T, StoreError> {
    #[derive(Deserialize)]
    struct FormatNumber {
        format: u32,
    }
    let json = text::decode(json).map_err(|error| StoreError::damaged(path, error))?;
    let damaged = |error| StoreError::damaged(path, error);
    let FormatNumber { format } = serde_json::from_str(&json).map_err(damaged)?;
    check_format(format, known).map_err(|cause| StoreError::Newer {
        path: path.into(),
        cause,
    })?;
    serde_json::from_str(&json).map_err(damaged)
}
