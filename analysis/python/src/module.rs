//! Splits a file or snippet into its outermost functions, by layout alone.
//!
//! Each function is then parsed from its own text. So its graph cannot depend on its place in the
//! file, a syntax error stays in its function, and a cached function is never parsed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use crate::declarations::{self, Declaration};
use crate::excerpt::Body;
use crate::layout::{CONFLICT, Layout, LogicalLine, after_def, after_keyword, is_word};
use crate::outline::Outline;
use crate::{Context, Deadline, ParseError, ParseErrorKind, Span};

// Every method has a copy of its classes' names, so absurd ones are cut short.
const MAX_QUALIFIERS: usize = 8;
const MAX_QUALIFIER_CHARS: usize = 120;

/// An outermost function or method, with whatever is nested in it. It can also stand for some of the code
/// [outside functions](crate::outside_functions).
#[derive(Clone, Debug)]
pub struct Definition {
    /// Qualified by the enclosing classes.
    pub name: String,
    /// From the first decorator to the last token.
    pub span: Span,
    /// The offset of `def`, or of `async`.
    pub keyword: usize,
    pub(crate) lines: Range<usize>,
    /// Whether its class has a base.
    inherits: bool,
}

impl Definition {
    /// For the code at `span`, which is in no function.
    pub(crate) fn outside(name: &str, span: Span) -> Self {
        Self {
            name: name.into(),
            span,
            keyword: span.start,
            lines: 0..0,
            inherits: false,
        }
    }

    /// What is known of it without resolving any name.
    pub fn context(&self) -> Context {
        Context {
            inherits: self.inherits,
            ..Context::default()
        }
    }
}

pub struct Module<'a> {
    pub text: &'a str,
    pub(crate) layout: Layout,
    pub definitions: Vec<Definition>,
    /// By line, for [`Self::statement`].
    repeats: OnceCell<Vec<usize>>,
}

impl<'a> Module<'a> {
    pub fn split(text: &'a str) -> Self {
        let mut layout = Layout::scan(text);
        // A method that was copied from its `@` on has lost the indentation of that line alone.
        if let [first, second, ..] = &layout.lines[..]
            && first.indent == 0
            && layout.text(first).starts_with(b"@")
        {
            layout.lines[0].indent = second.indent;
        }
        let lines = &layout.lines;
        let mut definitions = Vec::new();
        let mut classes: Vec<(usize, String, bool)> = Vec::new();
        let mut at = 0;
        while let Some(line) = lines.get(at) {
            let header = at;
            at += 1;
            if is_conflict(line) {
                continue;
            }
            while classes.pop_if(|(indent, ..)| *indent >= line.indent).is_some() {}
            if let Some(rest) = after_keyword(layout.text(line), "class") {
                classes.push((line.indent, first_word(rest), has_base(rest)));
            } else if let Some(rest) = after_def(layout.text(line)) {
                let decorates = |above: &&LogicalLine| {
                    above.indent == line.indent && layout.text(above).starts_with(b"@")
                };
                let first = header - lines[..header].iter().rev().take_while(decorates).count();
                at += lines[at..]
                    .iter()
                    .take_while(|next| next.indent > line.indent || is_conflict(next))
                    .count();
                while is_conflict(&lines[at - 1]) {
                    at -= 1;
                }
                definitions.push(Definition {
                    name: qualified(classes.iter().map(|(_, name, _)| &**name), rest),
                    span: Span::new(lines[first].span.start, lines[at - 1].span.end),
                    keyword: line.span.start,
                    lines: first..at,
                    inherits: classes.last().is_some_and(|&(.., inherits)| inherits),
                });
            }
        }
        Self {
            text,
            layout,
            definitions,
            repeats: OnceCell::new(),
        }
    }

    /// What the code outside functions binds, and then the imports inside them. Broken code binds nothing.
    pub fn declarations(&self, deadline: Deadline) -> Vec<Declaration> {
        let mut found = Vec::new();
        if let Ok(outline) = Outline::new(&self.layout, &self.definitions) {
            outline.declare(deadline, &mut found);
        }
        let inner = self
            .definitions
            .iter()
            .flat_map(|definition| &self.layout.lines[definition.lines.clone()]);
        for line in inner.map(|line| self.layout.text(line)) {
            if ["import", "from"]
                .iter()
                .any(|keyword| after_keyword(line, keyword).is_some())
            {
                found.extend(declarations::read(line, deadline, &|offset| offset));
            }
        }
        found
    }

    /// The one function of a snippet. Imports and other code around it are allowed.
    pub fn only_definition(&self, deadline: Deadline) -> Result<&Definition, ParseError> {
        match (&self.definitions[..], self.check_outside(deadline)) {
            ([_, second, ..], _) => Err(ParseErrorKind::SeveralFunctions.at(second.keyword)),
            (_, Err(fault)) => Err(fault),
            ([only], Ok(())) => Ok(only),
            ([], Ok(())) => Err(ParseErrorKind::NoFunction.at(0)),
        }
    }

    /// Checks the syntax of the code outside functions, where a fault could hide a function.
    pub fn check_outside(&self, deadline: Deadline) -> Result<(), ParseError> {
        Outline::new(&self.layout, &self.definitions)?.check(deadline)
    }

    /// The comments on any line of the statement at `offset`.
    pub fn comments(&self, offset: usize) -> impl Iterator<Item = Span> {
        let line = self.line_at(offset);
        let comments = &self.layout.comments;
        let first = comments.partition_point(|(owner, _)| *owner < line);
        comments[first..]
            .iter()
            .take_while(move |(owner, _)| *owner == line)
            .map(|&(_, span)| span)
    }

    /// The end of the last line of the statement at `offset`, after any comment.
    pub fn end_of_last_line(&self, offset: usize) -> usize {
        let end = self.layout.lines[self.line_at(offset)].span.end;
        self.text[end..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |length| end + length)
    }

    /// Every comment, with the offset of the statement that it is on, if it is on one.
    pub fn all_comments(&self) -> impl Iterator<Item = (Span, Option<usize>)> {
        let on_code = self
            .layout
            .comments
            .iter()
            .map(|&(line, span)| (span, Some(self.layout.lines[line].span.start)));
        on_code.chain(self.layout.lone_comments.iter().map(|&span| (span, None)))
    }

    /// The statement at `offset` without its layout, and how many equal ones come before it in
    /// functions of the same name, or in the same class or module.
    pub fn statement(&self, offset: usize) -> (Vec<u8>, usize) {
        let repeats = self.repeats.get_or_init(|| {
            let mut repeats = vec![0; self.layout.lines.len()];
            let mut seen = HashMap::new();
            self.for_each_line(|owner, line| {
                let key = (owner.to_owned(), self.without_layout(line));
                repeats[line] = *seen.entry(key).and_modify(|count| *count += 1).or_insert(0);
            });
            repeats
        });
        let line = self.line_at(offset);
        (self.without_layout(line), repeats[line])
    }

    /// Visits each statement and each header of a block, without its layout, with the name of what it is in.
    pub fn for_each_statement(&self, mut visit: impl FnMut(&str, Vec<u8>)) {
        self.for_each_line(|owner, line| visit(owner, self.without_layout(line)));
    }

    fn for_each_line(&self, mut visit: impl FnMut(&str, usize)) {
        for definition in &self.definitions {
            definition
                .lines
                .clone()
                .for_each(|line| visit(&definition.name, line));
        }
        for body in self.bodies() {
            body.lines.iter().for_each(|&line| visit(&body.name, line));
        }
    }

    /// Each statement outside functions, but for imports, with the name of its class or module.
    pub fn statements_outside(&self) -> Vec<(String, Span)> {
        let statements = |Body { name, lines }| {
            lines
                .into_iter()
                .map(move |line: usize| (String::clone(&name), self.layout.lines[line].span))
        };
        self.bodies().into_iter().flat_map(statements).collect()
    }

    fn line_at(&self, offset: usize) -> usize {
        self.layout
            .lines
            .partition_point(|line| line.span.start <= offset)
            .saturating_sub(1)
    }

    /// Leaves out what formatters change: white space, trailing commas and the kind of quote.
    fn without_layout(&self, line: usize) -> Vec<u8> {
        let mut text = Vec::new();
        for &byte in self
            .layout
            .text(&self.layout.lines[line])
            .iter()
            .filter(|byte| !byte.is_ascii_whitespace())
        {
            text.pop_if(|last| *last == b',' && b")]}".contains(&byte));
            text.push(if byte == b'\'' { b'"' } else { byte });
        }
        text
    }
}

fn is_conflict(line: &LogicalLine) -> bool {
    line.fault.is_some_and(|fault| fault.kind == CONFLICT)
}

/// The name that starts `header`, after those of the `classes` around it.
pub(crate) fn qualified<'a>(classes: impl Iterator<Item = &'a str>, header: &[u8]) -> String {
    let scopes = classes
        .take(MAX_QUALIFIERS)
        .map(|name| format!("{name:.MAX_QUALIFIER_CHARS$}."));
    scopes.chain([first_word(header)]).collect()
}

pub(crate) fn first_word(text: &[u8]) -> String {
    let length = text.iter().take_while(|&&byte| is_word(byte)).count();
    String::from_utf8_lossy(&text[..length]).into_owned()
}

/// Whether a class's header, after its keyword, lists a base other than `object`.
fn has_base(header: &[u8]) -> bool {
    let bases = header
        .splitn(2, |&byte| byte == b'(')
        .nth(1)
        .unwrap_or(b")")
        .trim_ascii_start();
    !bases.starts_with(b")") && !bases.starts_with(b"object)")
}
