//! A Python file's bytes to text, honouring its encoding declaration (PEP 263).

use std::borrow::Cow;

use encoding_rs::Encoding;

use crate::Edit;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the file holds a NUL byte, so it is binary data or UTF-16, not Python source")]
    Binary,
    #[error("the file declares the encoding `{0}`, which is not supported")]
    UnknownEncoding(String),
    #[error("the file is not valid {0}; declare its encoding with `# coding: NAME` on line 1 or 2")]
    Invalid(&'static str),
}

/// Decodes a source file. A byte-order mark stays in the text; later stages step over it.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    if bytes.contains(&0) {
        return Err(DecodeError::Binary);
    }
    match encoding_of(bytes)? {
        None => Ok(encoding_rs::mem::decode_latin1(bytes)),
        Some(encoding) => encoding
            .decode_without_bom_handling_and_without_replacement(bytes)
            .ok_or(DecodeError::Invalid(encoding.name())),
    }
}

/// Makes an edit of a file's decoded text in its `bytes`, and changes no other byte.
/// `None` if its encoding cannot hold the result.
pub fn edit_bytes(bytes: &[u8], edit: &Edit) -> Option<Vec<u8>> {
    let text = decode(bytes).ok()?;
    let encoding = encoding_of(bytes).ok()?;
    let encode = |text: &str| match encoding {
        None => text.chars().map(|letter| letter as u8).collect(),
        Some(encoding) => encoding.encode(text).0.into_owned(),
    };
    let start = encode(text.get(..edit.span.start)?).len();
    let end = encode(text.get(..edit.span.end)?).len();
    let edited = [bytes.get(..start)?, &encode(&edit.replacement), bytes.get(end..)?].concat();
    (decode(&edited).ok()? == edit.apply(&text)).then_some(edited)
}

/// `None` is Latin-1, which the web's encoding standard reads as cp1252 and Python does not.
fn encoding_of(bytes: &[u8]) -> Result<Option<&'static Encoding>, DecodeError> {
    let declared = declared_encoding(bytes).unwrap_or("utf-8");
    match declared.to_ascii_lowercase().replace('_', "-").as_str() {
        "latin-1" | "latin1" | "latin" | "l1" | "iso-8859-1" | "iso8859-1" | "iso-latin-1" => Ok(None),
        name if ["latin-1-", "iso-8859-1-", "iso-latin-1-"]
            .iter()
            .any(|prefix| name.starts_with(prefix)) =>
        {
            Ok(None)
        }
        name => by_python_name(name)
            .map(Some)
            .ok_or_else(|| DecodeError::UnknownEncoding(declared.into())),
    }
}

fn by_python_name(name: &str) -> Option<&'static Encoding> {
    let name = match name {
        "cp932" | "shiftjis" => "shift-jis",
        "cp936" => "gbk",
        "cp949" | "euckr" => "euc-kr",
        "cp950" => "big5",
        "cp874" => "windows-874",
        "eucjp" => "euc-jp",
        "mac-roman" | "macroman" => "macintosh",
        "latin-9" | "latin9" => "iso-8859-15",
        _ if name.starts_with("utf-8") => "utf-8",
        _ => name,
    };
    let lookup = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    lookup(name)
        .or_else(|| lookup(&name.replace('-', "")))
        .filter(|encoding| encoding.output_encoding() == *encoding)
}

fn declared_encoding(bytes: &[u8]) -> Option<&str> {
    let mut rest = bytes;
    for _ in 0..2 {
        let end = rest
            .iter()
            .position(|byte| matches!(byte, b'\n' | b'\r'))
            .unwrap_or(rest.len());
        let line = rest[..end].trim_ascii_start();
        if !line.is_empty() && !line.starts_with(b"#") {
            return None;
        }
        if let Some(at) = line
            .windows(7)
            .position(|word| matches!(word, b"coding:" | b"coding="))
        {
            let name = line[at + 7..].trim_ascii_start();
            let length = name
                .iter()
                .take_while(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
                .count();
            if length > 0 {
                return std::str::from_utf8(&name[..length]).ok();
            }
        }
        rest = rest[end..]
            .strip_prefix(b"\r\n")
            .or_else(|| rest.get(end + 1..))?;
    }
    None
}
