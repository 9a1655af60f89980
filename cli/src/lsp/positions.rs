//! Between byte offsets and the protocol's positions, whose columns count in the unit that was negotiated.

use gen_lsp_types::{ClientCapabilities, Position, PositionEncodingKind, Range};
use tocopo_python::{LineIndex, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf16,
    Utf32,
}

impl Encoding {
    /// The first that the client lists. Every client knows UTF-16.
    pub fn negotiate(client: &ClientCapabilities) -> Self {
        let offered = client
            .general
            .iter()
            .flat_map(|general| &general.position_encodings);
        let known = |kind: &PositionEncodingKind| {
            [Self::Utf8, Self::Utf16, Self::Utf32]
                .into_iter()
                .find(|known| known.kind() == *kind)
        };
        offered.flatten().find_map(known).unwrap_or(Self::Utf16)
    }

    pub fn kind(self) -> PositionEncodingKind {
        match self {
            Self::Utf8 => PositionEncodingKind::UTF8,
            Self::Utf16 => PositionEncodingKind::UTF16,
            Self::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    fn units(self, letter: char) -> u32 {
        match self {
            Self::Utf8 => letter.len_utf8() as u32,
            Self::Utf16 => letter.len_utf16() as u32,
            Self::Utf32 => 1,
        }
    }
}

pub struct Positions<'a> {
    pub text: &'a str,
    lines: LineIndex<'a>,
    encoding: Encoding,
}

impl<'a> Positions<'a> {
    pub fn new(text: &'a str, encoding: Encoding) -> Self {
        Self {
            text,
            lines: LineIndex::new(text),
            encoding,
        }
    }

    /// To an editor, a byte-order mark in the text is a character like any other.
    fn start_of(&self, line: u32) -> usize {
        match line {
            0 => 0,
            _ => self
                .lines
                .start(line.saturating_add(1))
                .unwrap_or(self.text.len()),
        }
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.lines.line(offset) - 1;
        let before = self.text[self.start_of(line)..offset].chars();
        Position::new(line, before.map(|letter| self.encoding.units(letter)).sum())
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    /// A position past the end of its line, or of the text, is at that end.
    pub fn offset(&self, position: Position) -> usize {
        let start = self.start_of(position.line);
        let mut column = 0;
        let before = self.text[start..].chars().take_while(|&letter| {
            column += self.encoding.units(letter);
            column <= position.character && !matches!(letter, '\r' | '\n')
        });
        start + before.map(char::len_utf8).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_in_the_negotiated_unit() {
        let text = "\u{feff}a\r\né😀b\rc";
        for (encoding, a, b) in [
            (Encoding::Utf8, 3, 6),
            (Encoding::Utf16, 1, 3),
            (Encoding::Utf32, 1, 2),
        ] {
            let positions = Positions::new(text, encoding);
            for (letter, line, column) in [('a', 0, a), ('b', 1, b), ('c', 2, 0)] {
                let offset = text.find(letter).unwrap();
                assert_eq!(positions.position(offset), Position::new(line, column));
                assert_eq!(positions.offset(Position::new(line, column)), offset);
            }
            assert_eq!(positions.offset(Position::new(0, 99)), text.find('\r').unwrap());
            assert_eq!(positions.offset(Position::new(u32::MAX, 0)), text.len());
        }
    }
}
