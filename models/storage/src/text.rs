//! Bytes into text, for every input but Python source, which declares its own encoding (PEP 263).
//!
//! Text is UTF-8, unless a byte-order mark says that it is UTF-16. A file may also be gzipped.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use serde::de::DeserializeOwned;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const BUFFER_BYTES: usize = 1 << 16;

pub type TextReader = Box<dyn BufRead + Send>;

#[derive(Debug, thiserror::Error)]
#[error("it is neither UTF-8, nor UTF-16 with a byte-order mark")]
pub struct NotText;

/// The text of bytes that are already in memory. UTF-8 is not copied.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed { Err(NotText) } else { Ok(text) }
}

/// Streams a file as UTF-8. Invalid bytes pass through, so that they spoil only their own record.
pub fn open(path: &Path) -> Result<TextReader> {
    let open = || {
        let mut file = BufReader::new(File::open(path)?);
        let is_gzipped = file.fill_buf()?.starts_with(GZIP_MAGIC);
        let bytes: Box<dyn Read + Send> = if is_gzipped {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes);
        std::io::Result::Ok(BufReader::with_capacity(BUFFER_BYTES, text))
    };
    Ok(Box::new(open().with_context(|| cannot_read(path))?))
}

/// All that [`open`] would stream.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?
        .read_to_end(&mut bytes)
        .with_context(|| cannot_read(path))?;
    Ok(bytes)
}

pub fn read_to_string(path: &Path) -> Result<String> {
    String::from_utf8(read(path)?)
        .map_err(|_| NotText)
        .with_context(|| cannot_read(path))
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// The lines that are not blank, without their ends, each after its `file:line`. An error is the last item.
pub fn lines(path: &Path) -> Result<impl Iterator<Item = Result<(String, Vec<u8>)>> + Send + use<>> {
    let name = path.display().to_string();
    let lines = open(path)?.split(b'\n').zip(1u64..).map(move |(line, number)| {
        let place = format!("{name}:{number}");
        let mut line = line.with_context(|| place.clone())?;
        line.pop_if(|end| *end == b'\r');
        Ok((place, line))
    });
    Ok(until_error(lines).filter(|line| !matches!(line, Ok((_, line)) if line.trim_ascii().is_empty())))
}

/// Each record of a file of JSON lines, through `convert`. An error names its line.
pub fn map_json_lines<R: DeserializeOwned, T>(
    path: &Path,
    mut convert: impl FnMut(R) -> Result<T>,
) -> Result<Vec<T>> {
    let read = |line: Result<(String, Vec<u8>)>| {
        let (place, line) = line?;
        parse_record(&line).and_then(&mut convert).context(place)
    };
    lines(path)?.map(read).collect()
}

pub fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    map_json_lines(path, Ok)
}

/// Parses one JSON record. The error leaves out "line 1", which would be the record's and not the file's.
pub fn parse_record<T: DeserializeOwned>(record: &[u8]) -> Result<T> {
    serde_json::from_slice(record).map_err(|error| match error.line() {
        0 | 1 => anyhow!(error.to_string().replace("line 1 column", "column")),
        _ => anyhow!("{error} of the record"),
    })
}

/// `items` up to the first error, inclusive. A reader that has failed may go on failing for ever.
pub fn until_error<T>(mut items: impl Iterator<Item = Result<T>>) -> impl Iterator<Item = Result<T>> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        if has_failed {
            None
        } else {
            items.next().inspect(|item| has_failed = item.is_err())
        }
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;

    use super::*;

    const TEXT: &str = "\"é\"\r\n\r\n\"字😀\"\r\n";

    fn encodings() -> [Vec<u8>; 4] {
        let marked = format!("\u{feff}{TEXT}");
        [
            TEXT.into(),
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ]
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn records(bytes: &[u8]) -> Result<Vec<String>> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        read_json_lines(file.path())
    }

    #[test]
    fn every_way_to_save_a_file_gives_the_same_text() {
        for bytes in encodings() {
            assert_eq!(decode(&bytes).unwrap(), TEXT);
            // As `cat a.gz b.gz` and parallel compressors make it.
            let two_members = [gzip(&bytes[..7]), gzip(&bytes[7..])].concat();
            for file in [&bytes, &gzip(&bytes), &two_members] {
                assert_eq!(records(file).unwrap(), ["é", "字😀"]);
            }
        }
    }

    #[test]
    fn damage_is_an_error_that_names_its_line() {
        assert!(decode(b"caf\xe9").is_err());
        let error = records(b"\"a\"\n\n\"caf\xe9\"\n").unwrap_err();
        assert!(error.to_string().ends_with(":3"), "{error}");
        let whole = gzip(TEXT.as_bytes());
        assert!(records(&whole[..whole.len() - 4]).is_err());
    }
}
