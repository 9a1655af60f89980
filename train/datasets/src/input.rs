//! Finds the input files of a data set, gzipped or not.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| anyhow!("byte {} is not UTF-8", error.valid_up_to() + 1))
}

/// The name of a file, without any `.gz`.
pub fn name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".gz").unwrap_or(&name).into()
}

/// `path`, or the same with `.gz` if only that exists.
pub fn plain_or_gzipped(path: PathBuf) -> PathBuf {
    let gzipped = path.with_added_extension("gz");
    if !path.exists() && gzipped.exists() {
        gzipped
    } else {
        path
    }
}

/// `path` if it is a file; otherwise the files below it whose names end in `suffix`, sorted.
pub fn files(path: &Path, suffix: &str) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in folder
            .read_dir()
            .with_context(|| format!("cannot read {}", folder.display()))?
        {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if name(&entry.path()).ends_with(suffix) {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}
