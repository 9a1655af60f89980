//! Byte spans, and their conversion to lines and columns.

use std::ops::{Index, Range};

use serde::{Deserialize, Serialize};

pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';

/// A half-open range of byte offsets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn shifted(self, by: usize) -> Self {
        Self::new(self.start + by, self.end + by)
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

impl Index<Span> for str {
    type Output = str;

    fn index(&self, span: Span) -> &str {
        &self[span.range()]
    }
}

/// Both start at 1. Columns count code points, and a byte-order mark takes none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// The lines of a text, as Python ends them: at LF, CRLF or a lone CR.
pub struct LineIndex<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> LineIndex<'a> {
    pub fn new(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let ends_line =
            |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        let later = (0..bytes.len()).filter(ends_line).map(|at| at + 1);
        Self {
            text,
            starts: std::iter::once(after_mark(text)).chain(later).collect(),
        }
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.starts.partition_point(|&start| start <= offset).max(1) as u32
    }

    /// The offset of a line's first character, if the text has that line.
    pub fn start(&self, line: u32) -> Option<usize> {
        self.starts.get((line as usize).checked_sub(1)?).copied()
    }

    /// The whole lines that `span` touches, without the last one's end.
    pub fn whole_lines(&self, span: Span) -> Span {
        let rest = &self.text[span.end..];
        Span::new(
            self.starts[self.line(span.start) as usize - 1],
            span.end + rest.find(['\r', '\n']).unwrap_or(rest.len()),
        )
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line(offset);
        let before = self
            .text
            .get(self.starts[line as usize - 1]..offset)
            .unwrap_or_default();
        Position {
            line,
            column: before.chars().count() as u32 + 1,
        }
    }

    /// The inverse of [`Self::position`].
    pub fn offset(&self, position: Position) -> Option<usize> {
        let start = self.start(position.line)?;
        let boundaries = self.text[start..].char_indices().map(|(at, _)| start + at);
        boundaries
            .chain([self.text.len()])
            .nth((position.column as usize).checked_sub(1)?)
    }
}

/// The offset of the first character that is not a byte-order mark.
pub(crate) fn after_mark(text: &str) -> usize {
    if text.starts_with(BYTE_ORDER_MARK) {
        BYTE_ORDER_MARK.len_utf8()
    } else {
        0
    }
}
