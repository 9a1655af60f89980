//! A body's lines, and the runs of them that fit into the network as valid Python.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::layout::{Layout, LogicalLine, is_word};
use crate::lower::{Cst, named_children};
use crate::outline::MAX_STATEMENT_BYTES;
use crate::{Deadline, Span, parse};

/// A window answers for so many tokens. With its context that is about 550 nodes, a size that the network knows well.
const WINDOW_TOKENS: usize = 700;
/// It also shows so many on each side.
const CONTEXT_TOKENS: usize = 200;
/// A statement with more is taken apart.
const STATEMENT_TOKENS: usize = 1500;
/// Unless it has no more names than `a = np.array([...], dtype=np.int8)`, and so is a table of data.
const TABLE_NAMES: usize = 6;

/// The expressions that a long statement is taken apart into. The others hold no mistake, or cannot stand alone.
const PARTS: [&str; 13] = [
    "call",
    "attribute",
    "subscript",
    "binary_operator",
    "boolean_operator",
    "comparison_operator",
    "conditional_expression",
    "lambda",
    "list",
    "tuple",
    "set",
    "dictionary",
    "list_comprehension",
];

pub(super) struct Line<'a> {
    pub span: Span,
    /// Empty for a part of a statement.
    pub first_word: &'a [u8],
    pub depth: usize,
    pub opens_block: bool,
    /// Whether it is an expression out of a long statement.
    pub is_part: bool,
    is_decorator: bool,
    tokens: usize,
    parent: Option<usize>,
    /// The one before it in the same block.
    previous: Option<usize>,
    /// For a clause, the line that starts its statement.
    opener: usize,
}

/// The lines that a window answers for, and all that it shows.
pub(super) struct Window {
    pub own: Range<usize>,
    pub shown: BTreeSet<usize>,
}

#[derive(Default)]
pub(super) struct Lines<'a>(pub Vec<Line<'a>>);

impl<'a> Lines<'a> {
    /// Those with these `numbers` in the layout. Long tables of literals are left out, since no rule applies there.
    pub fn new(layout: &'a Layout, numbers: impl Iterator<Item = usize>, deadline: Deadline) -> Self {
        let mut lines = Self::default();
        // The open blocks, each with its header's indentation, its header and its latest line.
        let mut open = vec![(0, None, None)];
        for line in numbers.map(|number| &layout.lines[number]) {
            while open
                .pop_if(|&mut (indent, header, _)| Option::is_some(&header) && indent >= line.indent)
                .is_some()
            {}
            let text = layout.text(line);
            let opens_block = text.ends_with(b":");
            let parts = (line.tokens > STATEMENT_TOKENS && !opens_block)
                .then(|| parts(layout, line, deadline))
                .flatten();
            let is_part = parts.is_some();
            let depth = open.len();
            let (_, parent, previous) = open.last_mut().expect("the body's own block stays open");
            for (span, tokens) in parts.unwrap_or_else(|| vec![(line.span, line.tokens)]) {
                let first_word = text
                    .split(|&byte| !is_word(byte))
                    .next()
                    .filter(|_| !is_part)
                    .unwrap_or_default();
                let is_clause = matches!(first_word, b"elif" | b"else" | b"except" | b"finally");
                let number = lines.0.len();
                lines.0.push(Line {
                    span,
                    first_word,
                    depth,
                    opens_block,
                    is_part,
                    is_decorator: text.starts_with(b"@"),
                    tokens,
                    parent: *parent,
                    opener: previous
                        .filter(|_| is_clause)
                        .map_or(number, |previous: usize| lines.0[previous].opener),
                    previous: previous.replace(number),
                });
            }
            open.extend(opens_block.then(|| (line.indent, Some(lines.0.len() - 1), None)));
        }
        lines
    }

    /// Each line is the own of exactly one.
    pub fn windows(&self) -> Vec<Window> {
        let lines = &self.0;
        let fitting = |lines: &mut dyn Iterator<Item = &Line>, limit: usize| {
            let totals = lines.scan(0, |total, line| {
                *total += line.tokens;
                Some(*total)
            });
            totals.take_while(|&total| total <= limit).count()
        };
        let mut windows = Vec::new();
        let mut start = 0;
        while start < lines.len() {
            let end = start + fitting(&mut lines[start..].iter(), WINDOW_TOKENS).max(1);
            let before = fitting(&mut lines[..start].iter().rev(), CONTEXT_TOKENS);
            let after = fitting(&mut lines[end..].iter(), CONTEXT_TOKENS);
            windows.push(Window {
                own: start..end,
                shown: self.completed(start - before..end + after),
            });
            start = end;
        }
        windows
    }

    /// The lines of `range`, and those without which they would not be valid: their blocks' headers, a clause's
    /// statement, and what has to follow a `try`, a `match` or a decorator.
    fn completed(&self, range: Range<usize>) -> BTreeSet<usize> {
        let mut shown = BTreeSet::new();
        let mut wanted = Vec::from_iter(range);
        while let Some(number) = wanted.pop() {
            let Some(line) = self.0.get(number).filter(|_| shown.insert(number)) else {
                continue;
            };
            wanted.extend(line.parent);
            wanted.extend(match line.first_word {
                b"else" => line.previous,
                b"except" | b"finally" => Some(line.opener),
                b"try" => (number + 1..self.0.len()).find(|&next| self.0[next].depth <= line.depth),
                b"match" if line.opens_block => Some(number + 1),
                _ => line.is_decorator.then_some(number + 1),
            });
        }
        shown
    }

    /// Whether it is an `elif` that has to be written as `if`, since a long chain cannot be shown from its start.
    pub fn starts_chain(&self, number: usize, window: &Window) -> bool {
        let line = &self.0[number];
        line.first_word == b"elif"
            && line
                .previous
                .is_none_or(|previous| !window.shown.contains(&previous))
    }
}

/// The largest expressions in a statement that fit into a window and name something, each with about its tokens.
/// `None` if it is too long to parse, or cannot be parsed alone.
fn parts(layout: &Layout, line: &LogicalLine, deadline: Deadline) -> Option<Vec<(Span, usize)>> {
    let text = layout.text(line);
    if line.names <= TABLE_NAMES {
        return Some(Vec::new());
    } else if text.len() > MAX_STATEMENT_BYTES {
        return None;
    }
    let tree = parse::parse(text, deadline).ok()?;
    let mut parts = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(cst) = pending.pop() {
        if cst.descendant_count() > WINDOW_TOKENS || !PARTS.contains(&cst.kind()) {
            pending.extend(named_children(cst).into_iter().rev());
        } else if has_name(cst) {
            parts.push((
                Span::new(cst.start_byte(), cst.end_byte()).shifted(line.span.start),
                cst.descendant_count(),
            ));
        }
    }
    Some(parts)
}

fn has_name(cst: Cst) -> bool {
    cst.kind() == "identifier" || named_children(cst).into_iter().any(has_name)
}
