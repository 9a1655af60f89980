//! A run's losses and validation scores, step by step, as JSON lines in its folder.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tocopo_storage::text;

const FILE: &str = "history.jsonl";
const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Quantity {
    Loss,
    Validation,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    format: u32,
    pub step: u64,
    pub quantity: Quantity,
    /// The value for each task, by the task's name.
    pub values: BTreeMap<String, f64>,
}

pub(super) fn append(
    folder: &Path,
    step: u64,
    quantity: Quantity,
    values: &BTreeMap<&str, f64>,
) -> Result<()> {
    let values = values
        .iter()
        .map(|(&task, &value)| (task.into(), value))
        .collect();
    // The line break comes first, to end any line that a kill cut short.
    let line = format!(
        "\n{}",
        serde_json::to_string(&HistoryEntry {
            format: FORMAT,
            step,
            quantity,
            values
        })?
    );
    let path = folder.join(FILE);
    let file = std::fs::File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(line.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Steps that a resumed run took again count once.
pub fn read(folder: &Path) -> Result<Vec<HistoryEntry>> {
    let path = folder.join(FILE);
    let mut entries: Vec<HistoryEntry> = Vec::new();
    for line in text::lines(&path)? {
        // A kill can cut a line short.
        let Ok(line) = text::parse_record::<serde_json::Value>(&line?.1) else {
            continue;
        };
        let format = line["format"]
            .as_u64()
            .unwrap_or(0)
            .try_into()
            .unwrap_or(u32::MAX);
        tocopo_storage::check_format(format, FORMAT).with_context(|| path.display().to_string())?;
        let entry: HistoryEntry =
            serde_json::from_value(line).with_context(|| format!("{} is damaged", path.display()))?;
        entries.retain(|earlier| earlier.quantity != entry.quantity || earlier.step < entry.step);
        entries.push(entry);
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_run_replaces_what_it_repeats() {
        let folder = tempfile::tempdir().unwrap();
        let write = |step| append(folder.path(), step, Quantity::Loss, &[("a", 1.0)].into()).unwrap();
        [10, 20, 30].into_iter().for_each(write);
        let whole = std::fs::read(folder.path().join(FILE)).unwrap();
        std::fs::write(folder.path().join(FILE), &whole[..whole.len() - 5]).unwrap();
        [15, 25].into_iter().for_each(write);
        assert_eq!(
            Vec::from_iter(read(folder.path()).unwrap().iter().map(|entry| entry.step)),
            [10, 15, 25]
        );
    }
}
