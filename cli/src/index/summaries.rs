//! Summarises a project's files on all cores, and keeps the summaries from one run to the next.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use tocopo_index::{Facts, Summary};

use super::summarise;
use crate::cache_file::{CacheFile, Digest, digest};

/// A file's name, the digest of its content, and its summary. That stays encoded, so that summaries can be
/// decoded on all cores, and written back as they are.
type Entry<'a> = (&'a str, Digest, Cow<'a, [u8]>);

pub struct SummaryCache(Option<CacheFile>);

impl SummaryCache {
    pub fn open(folder: Option<&Path>, root: &Path) -> Result<Self> {
        let open = |folder| CacheFile::new(folder, "summaries", (Facts::FORMAT, root.to_string_lossy()));
        Ok(Self(folder.map(open).transpose()?))
    }

    /// Each file has its name, the digest of its content, and a way to read that.
    pub fn summaries<'a, R: Fn() -> Vec<u8> + Sync>(
        &self,
        files: &[(&'a str, Digest, R)],
    ) -> Vec<(String, Arc<Summary>)> {
        let stored = self.0.as_ref().map(CacheFile::read).unwrap_or_default();
        let stored = decode(&stored);
        let summary = |(name, content, read): &(&str, Digest, R)| {
            let entry = stored.get(name);
            let earlier = entry.and_then(|(_, encoded)| postcard::from_bytes(encoded).ok());
            match (entry, earlier) {
                (Some(&(known, _)), Some(summary)) if known == *content => (summary, None),
                (_, earlier) => {
                    let bytes = read();
                    (
                        summarise(name, &bytes, earlier.as_ref()),
                        Some(digest(&bytes[..])),
                    )
                }
            }
        };
        let made = Vec::from_par_iter(files.par_iter().with_max_len(8).map(summary));

        if let Some(file) = self
            .0
            .as_ref()
            .filter(|_| made.iter().any(|(_, new)| new.is_some()))
        {
            let entry = |(&(name, content, _), (summary, new)): (
                &(&'a str, Digest, R),
                &(Summary, Option<Digest>),
            )| {
                Ok(match new {
                    Some(content) => (name, *content, postcard::to_allocvec(summary)?.into()),
                    None => (name, content, stored[name].1.into()),
                })
            };
            // The reviews are kept beside it, and their cache says so if it cannot be written.
            let _ = file.write(|| encode(files.iter().zip(&made).map(entry)));
        }
        files
            .iter()
            .zip(made)
            .map(|(file, (summary, _))| (file.0.into(), Arc::new(summary)))
            .collect()
    }
}

fn encode<'a>(entries: impl Iterator<Item = Result<Entry<'a>>>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for entry in entries {
        let (name, content, summary) = entry?;
        bytes = postcard::to_extend(&(name, content, summary.len()), bytes)?;
        bytes.extend_from_slice(&summary);
    }
    Ok(bytes)
}

fn decode(mut bytes: &[u8]) -> HashMap<&str, (Digest, &[u8])> {
    let mut entries = HashMap::new();
    while let Ok(((name, content, summary), rest)) = postcard::take_from_bytes(bytes) {
        entries.insert(name, (content, summary));
        bytes = rest;
    }
    entries
}
