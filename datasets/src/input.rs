//! Opens input files as people have them: gzipped or not, with or without a BOM, with any line end.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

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

/// Parses one record. Its caller knows the line, which to `serde_json` is always the first.
pub fn json<T: DeserializeOwned>(record: &[u8]) -> Result<T> {
    serde_json::from_slice(record)
        .map_err(|error| anyhow!(error.to_string().replace("line 1 column", "column")))
}
