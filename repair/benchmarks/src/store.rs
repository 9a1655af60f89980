//! Every sample and result of an evaluation, so that a run goes on from where the last one stopped.
//!
//! The file is JSON lines, only ever appended to. A line that a kill cut short does not parse, and is skipped.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tocopo_generate::{ChatMessage, Completion, Generator, Sampling};

const FORMAT: u32 = 1;
const FILE: &str = "results.jsonl";

#[derive(Deserialize)]
struct FormatVersion {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredResult {
    format: u32,
    kind: String,
    key: String,
    value: Box<RawValue>,
}

pub struct ResultStore {
    path: PathBuf,
    file: Mutex<File>,
    values: Mutex<HashMap<String, Box<RawValue>>>,
}

impl ResultStore {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let open = || {
            fs::create_dir_all(folder)?;
            let mut file = File::options().read(true).append(true).create(true).open(&path)?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let values = parse(&bytes)?;
            if bytes.last().is_some_and(|&last| last != b'\n') {
                file.write_all(b"\n")?;
            }
            anyhow::Ok((file, values))
        };
        let (file, values) = open().with_context(|| format!("cannot open the store {}", path.display()))?;
        Ok(Self {
            path,
            file: file.into(),
            values: values.into(),
        })
    }

    /// The value stored for `inputs`, or else what `compute` gives, which is then stored. `inputs` is the
    /// key, so it must hold everything that the value depends on.
    pub fn get_or_compute<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        inputs: &impl Serialize,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let key = blake3::hash(&serde_json::to_vec(&(kind, inputs))?).to_string();
        let known = self
            .values
            .lock()
            .get(&key)
            .and_then(|value| serde_json::from_str(value.get()).ok());
        if let Some(known) = known {
            return Ok(known);
        }
        let value = serde_json::value::to_raw_value(&compute()?)?;
        let line = StoredResult {
            format: FORMAT,
            kind: kind.into(),
            key,
            value,
        };
        let written = self
            .file
            .lock()
            .write_all((serde_json::to_string(&line)? + "\n").as_bytes());
        written.with_context(|| format!("cannot write to {}", self.path.display()))?;
        // Read back, so that a first run and a resumed one see the same digits.
        let value = serde_json::from_str(line.value.get())?;
        self.values.lock().entry(line.key).or_insert(line.value);
        Ok(value)
    }
}

fn parse(bytes: &[u8]) -> Result<HashMap<String, Box<RawValue>>> {
    let mut values = HashMap::new();
    for line in bytes.split(|&byte| byte == b'\n') {
        let Ok(FormatVersion { format }) = serde_json::from_slice(line) else {
            continue;
        };
        tocopo_storage::check_format(format, FORMAT)?;
        if let Ok(StoredResult { key, value, .. }) = serde_json::from_slice(line) {
            values.entry(key).or_insert(value);
        }
    }
    Ok(values)
}

/// A generator whose replies are kept in the store, so that it is never asked the same thing twice.
pub struct CachedGenerator {
    pub generator: Arc<dyn Generator>,
    pub store: Arc<ResultStore>,
}

impl Generator for CachedGenerator {
    fn name(&self) -> String {
        self.generator.name()
    }

    fn complete(&self, prompt: &str, sampling: &Sampling) -> Result<Vec<Completion>> {
        let inputs = (self.name(), prompt, sampling);
        self.store
            .get_or_compute("complete", &inputs, || self.generator.complete(prompt, sampling))
    }

    fn can_chat(&self) -> bool {
        self.generator.can_chat()
    }

    fn chat(&self, messages: &[ChatMessage], sampling: &Sampling) -> Result<Vec<Completion>> {
        let inputs = (self.name(), messages, sampling);
        self.store
            .get_or_compute("chat", &inputs, || self.generator.chat(messages, sampling))
    }

    fn score(&self, context: &str, text: &str) -> Result<f64> {
        self.store
            .get_or_compute("score", &(self.name(), context, text), || {
                self.generator.score(context, text)
            })
    }

    fn context(&self) -> usize {
        self.generator.context()
    }

    fn count_tokens(&self, text: &str) -> Result<usize> {
        self.generator.count_tokens(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(folder: &Path, input: u32, fresh: &str) -> String {
        ResultStore::open(folder)
            .unwrap()
            .get_or_compute("test", &input, || Ok(fresh.to_owned()))
            .unwrap()
    }

    #[test]
    fn a_cut_at_any_byte_loses_only_the_line_that_it_cuts() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let path = folder.join(FILE);
        ask(folder, 1, "one");
        let first = fs::read(&path).unwrap().len();
        ask(folder, 2, "twö");
        let whole = fs::read(&path).unwrap();
        for cut in first..whole.len() - 1 {
            fs::write(&path, &whole[..cut]).unwrap();
            assert_eq!(ask(folder, 2, "again"), "again");
            assert_eq!([ask(folder, 1, "lost"), ask(folder, 2, "lost")], ["one", "again"]);
        }
    }

    #[test]
    fn a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILE), "{\"format\": 2}\n").unwrap();
        let error = ResultStore::open(folder.path()).err().unwrap();
        assert!(format!("{error:#}").contains("format 2"));
    }
}
