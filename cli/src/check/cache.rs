//! Reviews from earlier runs, in one file for each project and its settings.
//!
//! The file is replaced in one step and starts with a hash of its content. So a concurrent run reads
//! a whole file, and a damaged one is ignored and written anew.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tocopo_api::ModelId;

use crate::analyser::{FileResult, OldVersion};
use crate::project::Project;

/// Part of the file's name, so a release never reads another format.
const FORMAT: u32 = 2;
const EXTENSION: &str = "reviews";

/// The files of other models and settings are deleted once they are this old.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Serialize, Deserialize)]
struct CacheEntry {
    /// The hash of what was reviewed.
    content: String,
    result: FileResult,
}

/// By the path within the project, so an edit replaces its file's entry.
type CacheEntries = BTreeMap<String, CacheEntry>;

pub struct ReviewCache {
    path: PathBuf,
    stored: CacheEntries,
    new: Mutex<CacheEntries>,
}

impl ReviewCache {
    pub fn open(folder: &Path, project: &Project, model: &ModelId) -> Result<Self> {
        // Two builds of one version may differ.
        let build = std::env::current_exe()
            .and_then(std::fs::metadata)
            .map_or(0, |binary| binary.len());
        let identity = (
            FORMAT,
            env!("CARGO_PKG_VERSION"),
            build,
            project.root.to_string_lossy(),
            &project.settings,
            model,
        );
        let path = folder
            .join(&blake3::hash(&serde_json::to_vec(&identity)?).to_hex()[..32])
            .with_extension(EXTENSION);
        Ok(Self {
            stored: read(&path).unwrap_or_default(),
            path,
            new: Mutex::default(),
        })
    }

    /// `keeps_old_findings` tells `--changed-since` from `--diff`.
    pub fn key(bytes: &[u8], old: OldVersion, keeps_old_findings: bool) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        let mode = u8::from(keeps_old_findings);
        match old {
            OldVersion::Unknown => hasher.update(b"unknown"),
            OldVersion::Absent => hasher.update(b"absent").update(&[mode]),
            OldVersion::Content(content) => hasher.update(b"content").update(&[mode]).update(content),
        };
        hasher.finalize().to_hex()[..32].into()
    }

    pub fn get(&self, name: &str, content: &str) -> Option<FileResult> {
        self.stored
            .get(name)
            .filter(|entry| entry.content == content)
            .map(|entry| entry.result.clone())
    }

    pub fn insert(&self, name: &str, content: String, result: &FileResult) {
        if result.error.is_none() && result.skipped.iter().all(|skipped| !skipped.code.is_transient()) {
            self.new.lock().insert(
                name.into(),
                CacheEntry {
                    content,
                    result: result.clone(),
                },
            );
        }
    }

    /// Adds this run's reviews to what the file holds by now, and drops those of deleted files.
    pub fn save(self, project: &Project) -> Result<()> {
        let new = self.new.into_inner();
        let folder = self.path.parent().unwrap_or(&self.path);
        if new.is_empty() {
            return Ok(());
        }
        std::fs::create_dir_all(folder)?;
        let lock = std::fs::File::create(folder.join("lock"))?;
        lock.lock()?;
        let mut entries = read(&self.path).unwrap_or_default();
        entries.retain(|name, _| project.root.join(name).exists());
        entries.extend(new);
        let json = serde_json::to_vec(&entries)?;
        tocopo_storage::replace_file(&self.path, &[blake3::hash(&json).as_bytes(), &json[..]].concat())?;

        for file in std::fs::read_dir(folder)?.flatten().filter(|file| {
            file.path()
                .extension()
                .is_some_and(|extension| extension == EXTENSION)
        }) {
            if file
                .metadata()?
                .modified()?
                .elapsed()
                .is_ok_and(|age| age > MAX_AGE)
            {
                std::fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> Option<CacheEntries> {
    let bytes = std::fs::read(path).ok()?;
    let (hash, json) = bytes.split_first_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(json) == *hash).then(|| serde_json::from_slice(json).ok())?
}
