//! Keeps what is slow to get and does not depend on the evidence, so that trying new evidence takes a minute.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tocopo_index::Facts;
use xxhash_rust::xxh3::xxh3_64;

/// It changes with the layout of any value that is kept.
const FORMAT: u32 = 2;

/// A folder whose files can be deleted at any time.
pub struct Cache(pub PathBuf);

impl Cache {
    /// `identity` is all that the value depends on, besides the repository.
    pub(crate) fn entry(&self, repository: &str, identity: impl Serialize) -> Result<Entry> {
        let hash = xxh3_64(&postcard::to_allocvec(&(
            FORMAT,
            Facts::FORMAT,
            repository,
            identity,
        ))?);
        Ok(Entry(self.0.join(format!(
            "{}-{hash:016x}",
            repository.replace(['/', '\\'], "+")
        ))))
    }
}

pub(crate) struct Entry(PathBuf);

impl Entry {
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&std::fs::read(&self.0).ok()?).ok()
    }

    pub fn write(&self, value: &impl Serialize) -> Result<()> {
        std::fs::create_dir_all(self.0.parent().unwrap_or(&self.0))?;
        Ok(tocopo_storage::replace_file(
            &self.0,
            &postcard::to_allocvec(value)?,
        )?)
    }

    pub fn read_or_make<T: Serialize + DeserializeOwned>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.read()
            .map_or_else(|| make().and_then(|value| self.write(&value).map(|()| value)), Ok)
    }
}
