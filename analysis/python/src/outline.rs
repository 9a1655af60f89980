//! The code outside a file's functions, which is parsed for what it binds, and to see that it hides none.

use crate::declarations::{self, Declaration};
use crate::layout::{Layout, LogicalLine, is_word};
use crate::{Deadline, Definition, ParseError, Span, parse};

/// A syntax tree takes some 250 times its text, so the outline is parsed in pieces of about this size.
const PIECE_BYTES: usize = 16 << 10;
/// A longer statement is a table of data, and is not parsed.
pub(crate) const MAX_STATEMENT_BYTES: usize = 128 << 10;

/// One line of text for each logical line, with `pass` for each function.
pub(crate) struct Outline {
    layout: Layout,
    /// Where each line is in the file.
    origins: Vec<Span>,
}

impl Outline {
    pub fn new(file: &Layout, definitions: &[Definition]) -> Result<Self, ParseError> {
        let mut layout = Layout::default();
        let mut origins = Vec::new();
        let mut definitions = definitions.iter().peekable();
        let margin = file.lines.first().map_or(0, |line| line.indent);
        let mut at = 0;
        while let Some(line) = file.lines.get(at) {
            let definition = definitions.next_if(|definition| definition.lines.start == at);
            at = definition.map_or(at + 1, |definition| definition.lines.end);
            if let (None, Some(fault)) = (definition, line.fault) {
                return Err(fault);
            }
            layout
                .plain
                .resize(layout.plain.len() + line.indent.saturating_sub(margin), b' ');
            let start = layout.plain.len();
            layout.plain.extend(if definition.is_some() {
                b"pass"
            } else {
                file.text(line)
            });
            let span = Span::new(start, layout.plain.len());
            layout.lines.push(LogicalLine {
                span,
                fault: None,
                ..*line
            });
            layout.plain.push(b'\n');
            origins.push(line.span);
        }
        Ok(Self { layout, origins })
    }

    pub fn check(&self, deadline: Deadline) -> Result<(), ParseError> {
        let Layout { lines, plain, .. } = &self.layout;
        if plain == b"pass\n" {
            return Ok(());
        }
        let in_file = |fault: ParseError, start: usize| fault.kind.at(self.in_file(start + fault.offset));
        self.layout.check(lines).map_err(|fault| in_file(fault, 0))?;
        self.pieces().into_iter().try_for_each(|piece| {
            parse::parse(&plain[piece.range()], deadline)
                .map(drop)
                .map_err(|fault| in_file(fault, piece.start))
        })
    }

    pub fn declare(&self, deadline: Deadline, found: &mut Vec<Declaration>) {
        for piece in self.pieces() {
            let in_file = |offset: usize| self.in_file(piece.start + offset);
            found.extend(declarations::read(
                &self.layout.plain[piece.range()],
                deadline,
                &in_file,
            ));
        }
    }

    /// Runs of whole top-level statements. One that is too long is left out.
    fn pieces(&self) -> Vec<Span> {
        let lines = &self.layout.lines;
        let statements = lines.chunk_by(|above, line| {
            let first_word = self.layout.text(line).split(|&byte| !is_word(byte)).next();
            line.indent > lines[0].indent
                || self.layout.text(above).starts_with(b"@")
                || matches!(first_word, Some(b"elif" | b"else" | b"except" | b"finally"))
        });
        let mut pieces: Vec<Span> = Vec::new();
        for statement in statements {
            let start = statement[0].span.start;
            let end = statement[statement.len() - 1].span.end + 1;
            match pieces.last_mut() {
                _ if end - start > MAX_STATEMENT_BYTES => {}
                Some(piece) if piece.end == start && end - piece.start <= PIECE_BYTES => piece.end = end,
                _ => pieces.push(Span::new(start, end)),
            }
        }
        pieces
    }

    /// Where an offset of the outline is in the file.
    fn in_file(&self, offset: usize) -> usize {
        let lines = &self.layout.lines;
        let index = lines
            .partition_point(|line| line.span.start <= offset)
            .saturating_sub(1);
        let origin = self.origins[index];
        origin
            .end
            .min(origin.start + offset.saturating_sub(lines[index].span.start))
    }
}
