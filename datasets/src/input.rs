//! Opens input files as people have them: gzipped or not, with or without a BOM, with any line end.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use flate2::bufread::MultiGzDecoder;
use serde::de::DeserializeOwned;

const GZIP: &[u8] = &[0x1f, 0x8b];
const BOM: &[u8] = "\u{feff}".as_bytes();

pub type Reader = Box<dyn BufRead + Send>;

pub fn open(path: &Path) -> Result<Reader> {
    let open = || {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        let mut reader: Reader = if file.fill_buf()?.starts_with(GZIP) {
            Box::new(BufReader::new(MultiGzDecoder::new(file)))
        } else {
            Box::new(file)
        };
        match reader.fill_buf()? {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is UTF-16; save it as UTF-8"),
            start if start.starts_with(BOM) => reader.consume(BOM.len()),
            _ => {}
        }
        Ok(reader)
    };
    open().with_context(|| format!("cannot read {}", path.display()))
}

/// The lines that are not blank, without their ends, each after its `file:line`. An error is the last item.
pub fn lines(path: &Path) -> Result<impl Iterator<Item = Result<(String, Vec<u8>)>> + Send + use<>> {
    let name = path.display().to_string();
    let lines = open(path)?.split(b'\n').zip(1u64..).map(move |(line, number)| {
        let at = format!("{name}:{number}");
        let mut line = line.with_context(|| at.clone())?;
        line.pop_if(|end| *end == b'\r');
        Ok((at, line))
    });
    Ok(until_error(lines).filter(|line| !matches!(line, Ok((_, line)) if line.trim_ascii().is_empty())))
}

/// `items` up to the first error, inclusive. A reader that has failed may go on failing for ever.
pub fn until_error<T>(mut items: impl Iterator<Item = Result<T>>) -> impl Iterator<Item = Result<T>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        if has_failed { None } else { items.next().inspect(|item| has_failed = item.is_err()) }
    })
}

/// Parses one record. `serde_json` counts lines from the record's start, and not the file's.
pub fn json<T: DeserializeOwned>(record: &[u8]) -> Result<T> {
    serde_json::from_slice(record).map_err(|error| match error.line() {
        0 | 1 => anyhow!(error.to_string().replace("line 1 column", "column")),
        _ => anyhow!("{error} of the record"),
    })
}

pub fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| anyhow!("byte {} is not UTF-8", error.valid_up_to() + 1))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// The name of a file, without any `.gz`.
pub fn name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".gz").unwrap_or(&name).into()
}

/// `path`, or the same with `.gz` if only that exists.
pub fn plain_or_gzipped(path: PathBuf) -> PathBuf {
    let gzipped = path.with_added_extension("gz");
    if !path.exists() && gzipped.exists() { gzipped } else { path }
}

/// `path` if it is a file; otherwise the files below it whose names end in `suffix`, sorted.
pub fn files(path: &Path, suffix: &str) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (mut files, mut folders) = (Vec::new(), vec![path.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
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
