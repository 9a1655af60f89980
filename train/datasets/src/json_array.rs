//! Streams the objects of a file that is one JSON array.

use std::io::{Bytes, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tocopo_storage::text;
use tocopo_storage::text::TextReader;

/// Yields each object's place (file, line and number) and its unparsed bytes. It stops after an error.
pub fn objects(path: &Path) -> Result<impl Iterator<Item = Result<(String, Vec<u8>)>> + use<>> {
    let name = path.display().to_string();
    let mut scanner = JsonArrayScanner {
        bytes: text::open(path)?.bytes(),
        line: 1,
        objects: 0,
    };
    Ok(text::until_error(std::iter::from_fn(move || {
        let object = scanner
            .next_object()
            .with_context(|| format!("{name}:{}", scanner.line))
            .transpose()?;
        Some(object.map(|(line, object)| (format!("{name}:{line}, record {}", scanner.objects), object)))
    })))
}

struct JsonArrayScanner {
    bytes: Bytes<TextReader>,
    line: u64,
    objects: u64,
}

impl JsonArrayScanner {
    /// Gives the line on which the next object starts, and its bytes.
    fn next_object(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        let is_first = self.objects == 0;
        let mut next = self.visible_byte()?;
        match next {
            Some(b'[') if is_first => next = self.visible_byte()?,
            _ if is_first => bail!("expected a JSON array"),
            Some(b',') => next = self.visible_byte()?,
            Some(b']') | None => {}
            Some(_) => bail!("expected `,` or `]`"),
        }
        match next {
            Some(b'{') => {
                self.objects += 1;
                Ok(Some((self.line, self.rest_of_object()?)))
            }
            Some(b']') => {
                ensure!(self.visible_byte()?.is_none(), "there is text after the array");
                Ok(None)
            }
            Some(_) => bail!("expected an object"),
            None => bail!("the file ends inside the array"),
        }
    }

    fn rest_of_object(&mut self) -> Result<Vec<u8>> {
        let mut object = vec![b'{'];
        let mut depth = 1u64;
        let mut in_string = false;
        let mut is_escaped = false;
        while depth > 0 {
            let byte = self
                .byte()?
                .with_context(|| format!("the file ends inside record {}", self.objects))?;
            object.push(byte);
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = true,
                b'"' => in_string = !in_string,
                b'{' if !in_string => depth += 1,
                b'}' if !in_string => depth -= 1,
                _ => {}
            }
        }
        Ok(object)
    }

    fn visible_byte(&mut self) -> Result<Option<u8>> {
        loop {
            match self.byte()? {
                Some(byte) if byte.is_ascii_whitespace() => {}
                byte => return Ok(byte),
            }
        }
    }

    fn byte(&mut self) -> Result<Option<u8>> {
        let byte = self.bytes.next().transpose()?;
        self.line += u64::from(byte == Some(b'\n'));
        Ok(byte)
    }
}
