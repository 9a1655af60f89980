//! Python's layout rules: logical lines, their indentation, and comments.
//!
//! The scan also writes a *plain* copy of the text for tree-sitter, in which no offset has moved.
//! There every logical line is one physical line (strings aside), comments are blank, and the
//! constructs that the grammar gets wrong are disguised. It never fails: a fault is noted on its
//! line and the scan picks up again, so that one broken function does not hide the others.

mod rare;
mod strings;

use std::ops::Range;

pub(crate) use self::rare::disguise_rare_syntax;
use self::rare::{BLOCK_KEYWORDS, marks};
use self::strings::Strings;
use crate::text::after_mark;
use crate::{MAX_DEPTH, ParseError, ParseErrorKind, Span};

const CONFLICT_MARKERS: [&[u8]; 4] = [b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"];
pub(crate) const CONFLICT: ParseErrorKind = ParseErrorKind::Syntax("merge conflict marker");

#[derive(Clone, Debug)]
pub(crate) struct LogicalLine {
    /// From the first token to the last.
    pub span: Span,
    pub indent: usize,
    pub fault: Option<ParseError>,
    pub tokens: usize,
    /// How many of those are names or keywords, and no literals.
    pub names: usize,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub lines: Vec<LogicalLine>,
    /// Each comment that follows code, with the index of that code's line.
    pub comments: Vec<(usize, Span)>,
    /// The comments between statements.
    pub lone_comments: Vec<Span>,
    pub plain: Vec<u8>,
}

impl Layout {
    pub fn scan(text: &str) -> Self {
        let scanner = LayoutScanner::new(text, false).run();
        // An unclosed triple quote turns the rest of the file inside out. Scan again, distrusting them.
        if scanner.strings.ran_off_the_end {
            LayoutScanner::new(text, true).run().layout
        } else {
            scanner.layout
        }
    }

    pub fn text(&self, line: &LogicalLine) -> &[u8] {
        &self.plain[line.span.range()]
    }

    pub fn tokens(&self, lines: Range<usize>) -> usize {
        self.lines[lines].iter().map(|line| line.tokens).sum()
    }

    /// The first fault among `lines`, including those of indentation, which tree-sitter lets pass.
    pub fn check(&self, lines: &[LogicalLine]) -> Result<(), ParseError> {
        let mut levels = vec![lines.first().map_or(0, |line| line.indent)];
        let mut opener: Option<&LogicalLine> = None;
        for (number, line) in lines.iter().enumerate() {
            line.fault.map_or(Ok(()), Err)?;
            let fail = |message| Err(ParseErrorKind::Syntax(message).at(line.span.start));
            match (opener.is_some(), Some(&line.indent) > levels.last()) {
                (true, true) => levels.push(line.indent),
                (true, false) => return fail("expected an indented block"),
                (false, true) => {
                    let header = lines[..number]
                        .last()
                        .filter(|above| lacks_colon(self.text(above)));
                    let colon =
                        header.map(|header| ParseErrorKind::Syntax("expected `:`").at(header.span.end));
                    return colon.map_or_else(|| fail("unexpected indent"), Err);
                }
                (false, false) => {
                    levels.retain(|&level| level <= line.indent);
                    if levels.last() != Some(&line.indent) {
                        return fail("the indentation matches no outer level");
                    }
                }
            }
            if levels.len() > MAX_DEPTH {
                return Err(ParseErrorKind::TooDeep.at(line.span.start));
            }
            opener = self.text(line).ends_with(b":").then_some(line);
        }
        opener.map_or(Ok(()), |line| {
            Err(ParseErrorKind::Syntax("expected an indented block").at(line.span.start))
        })
    }
}

/// Replaces IPython's `%magic`, `!shell` and `help?` with a number of the same length.
pub(crate) fn mask_magics(text: &str) -> String {
    let mut masked = text.as_bytes().to_vec();
    let mut scanner = LayoutScanner::new(text, false);
    while let Some(indent) = scanner.seek_line() {
        let line = Span::new(scanner.at, end_of_line(scanner.text, scanner.at));
        let Some(magic) = magic_start(&text[line]) else {
            scanner.logical_line(indent);
            continue;
        };
        scanner.at = line.end;
        while scanner.text[scanner.at - 1] == b'\\' && scanner.at < text.len() {
            scanner.at = end_of_line(scanner.text, after_line_end(scanner.text, scanner.at));
        }
        let magic = &mut masked[line.start + magic..scanner.at];
        magic
            .iter_mut()
            .filter(|byte| !is_line_end(**byte))
            .for_each(|byte| *byte = b' ');
        magic[0] = b'0';
    }
    String::from_utf8_lossy(&masked).into_owned()
}

/// `next` is the byte after the token, which tells a string's prefix.
fn is_name(token: &[u8], next: Option<&u8>) -> bool {
    let is_literal = token[0].is_ascii_digit() || matches!(token, b"True" | b"False" | b"None");
    is_word(token[0]) && !is_literal && !matches!(next, Some(b'"' | b'\''))
}

fn magic_start(line: &str) -> Option<usize> {
    let is_names = |text: &str| text.bytes().all(|byte| is_word(byte) || b" ,.".contains(&byte));
    if line.starts_with(['%', '!', '?'])
        || line
            .trim_end()
            .strip_suffix('?')
            .is_some_and(|rest| is_names(rest.trim_end_matches('?')))
    {
        return Some(0);
    }
    let (targets, value) = line.split_once('=')?;
    let value = value.trim_start();
    (is_names(targets) && value.starts_with(['%', '!'])).then(|| line.len() - value.len())
}

struct LayoutScanner<'a> {
    text: &'a [u8],
    at: usize,
    strings: Strings<'a>,
    layout: Layout,
}

impl<'a> LayoutScanner<'a> {
    fn new(text: &'a str, wary: bool) -> Self {
        let at = after_mark(text);
        let text = text.as_bytes();
        let mut plain: Vec<u8> = text
            .iter()
            .map(|&byte| if byte == b'\r' { b'\n' } else { byte })
            .collect();
        plain[..at].fill(b'\n');
        let layout = Layout {
            plain,
            ..Layout::default()
        };
        Self {
            text,
            at,
            strings: Strings::new(text, wary),
            layout,
        }
    }

    fn run(mut self) -> Self {
        while let Some(indent) = self.seek_line() {
            self.logical_line(indent);
        }
        self
    }

    /// Moves to the first token of the next logical line, and gives its indentation.
    fn seek_line(&mut self) -> Option<usize> {
        // A backslash alone joins its line to the next. The first of them that is indented gives the indentation.
        let mut joined: Option<(Span, usize)> = None;
        loop {
            let (start, indent) = (self.at, indentation(self.text, self.at));
            self.at = indent.0;
            match *self.text.get(self.at)? {
                b'#' => {
                    let end = end_of_line(self.text, self.at);
                    self.layout.lone_comments.push(Span::new(self.at, end));
                    self.blank_to(end);
                }
                byte if is_line_end(byte) => (self.at, joined) = (self.at + 1, None),
                b'\\' if end_of_line(self.text, self.at) == self.at + 1 => {
                    joined = joined.or((indent.1 > 0).then(|| (Span::new(start, self.at), indent.1)));
                    self.layout.plain[self.at] = b' ';
                    self.at = after_line_end(self.text, self.at + 1).min(self.text.len());
                }
                _ => {
                    let Some((margin, column)) = joined else {
                        return Some(indent.1);
                    };
                    let moved = self.at - margin.range().len();
                    self.layout.plain[margin.start..moved].fill(b'\n');
                    self.layout.plain[moved..self.at].copy_from_slice(&self.text[margin.range()]);
                    return Some(column);
                }
            }
        }
    }

    fn blank_to(&mut self, end: usize) {
        self.layout.plain[self.at..end].fill(b' ');
        self.at = end;
    }

    fn logical_line(&mut self, indent: usize) {
        let start = self.at;
        let mut line = LogicalLine {
            span: Span::new(start, start),
            indent,
            fault: None,
            tokens: 0,
            names: 0,
        };
        if indent == 0
            && CONFLICT_MARKERS
                .iter()
                .any(|marker| self.text[start..].starts_with(marker))
        {
            line.fault = Some(CONFLICT.at(start));
            self.at = end_of_line(self.text, start);
            line.span.end = self.at;
        } else {
            self.tokens(&mut line);
            disguise(&mut self.layout.plain[line.span.range()]);
        }
        self.layout.lines.push(line);
    }

    fn tokens(&mut self, line: &mut LogicalLine) {
        let mut open = Vec::new();
        // Where the line would have ended, should a bracket turn out never to close.
        let mut retreat = None;
        while let Some(&byte) = self.text.get(self.at) {
            let mut fault = None;
            let token = self.at;
            match byte {
                b' ' | b'\t' | b'\x0c' => self.at += 1,
                b'#' => {
                    let end = end_of_line(self.text, token);
                    self.layout
                        .comments
                        .push((self.layout.lines.len(), Span::new(token, end)));
                    self.blank_to(end);
                }
                b'\\' if self.text.get(token + 1).is_some_and(|&next| is_line_end(next)) => {
                    self.blank_to(after_line_end(self.text, token + 1));
                }
                b'\n' | b'\r' => {
                    let (next, indent) = indentation(self.text, token + 1);
                    let code = self
                        .text
                        .get(next)
                        .is_some_and(|byte| !b"\r\n#)]}".contains(byte));
                    if code && indent <= line.indent {
                        retreat.get_or_insert((token, line.span.end));
                    }
                    if open.is_empty() || line.fault.is_some() || starts_definition(&self.text[next..]) {
                        break;
                    }
                    self.blank_to(next);
                }
                _ => {
                    fault = self.token(byte, line.indent, &mut open).err();
                    line.span.end = self.at;
                    line.tokens += 1;
                    line.names += usize::from(is_name(&self.text[token..self.at], self.text.get(self.at)));
                }
            }
            line.fault = line.fault.or(fault.map(|problem| problem.at(token)));
        }
        let Some(&bracket) = open.first() else { return };
        line.fault
            .get_or_insert(ParseErrorKind::Syntax("this bracket is never closed").at(bracket));
        if let Some((line_end, last_token)) = retreat {
            for at in line_end..self.at {
                self.layout.plain[at] = if self.text[at] == b'\r' {
                    b'\n'
                } else {
                    self.text[at]
                };
            }
            let kept = self
                .layout
                .comments
                .partition_point(|(_, comment)| comment.start < line_end);
            self.layout.comments.truncate(kept);
            self.at = line_end;
            line.span.end = last_token;
        }
    }

    fn token(&mut self, byte: u8, indent: usize, open: &mut Vec<usize>) -> Result<(), ParseErrorKind> {
        let start = self.at;
        self.at += 1;
        match byte {
            b'(' | b'[' | b'{' if open.len() == MAX_DEPTH => return Err(ParseErrorKind::TooDeep),
            b'(' | b'[' | b'{' => open.push(start),
            b')' | b']' | b'}' => drop(
                open.pop()
                    .ok_or(ParseErrorKind::Syntax("this bracket closes nothing"))?,
            ),
            b'"' | b'\'' => {
                let string = self.strings.end(start, indent);
                self.at = string.unwrap_or_else(|_| end_of_line(self.text, start));
                self.strings
                    .disguises
                    .drain(..)
                    .filter(|_| string.is_ok())
                    .for_each(|(at, byte)| self.layout.plain[at] = byte);
                string?;
                // In the plain copy CRLF became two line ends, and a backslash escapes only one.
                for at in start..self.at - 1 {
                    if self.text[at..].starts_with(b"\r\n") && self.layout.plain[at] == b'\n' {
                        self.layout.plain[at] = b'\r';
                    }
                }
            }
            b'*' if self.is_unusual_star(start, open.last()) => self.layout.plain[start] = b'~',
            b'\0' => return Err(ParseErrorKind::Syntax("NUL byte")),
            _ if is_word(byte) => {
                self.at += self.text[self.at..]
                    .iter()
                    .take_while(|&&byte| is_word(byte))
                    .count();
                if self.is_call_of_type(start) {
                    self.layout.plain[start] = b'T';
                }
                self.drop_lazy(start);
            }
            _ => {}
        }
        Ok(())
    }

    /// The grammar reads `type(x).a = v` and `type[x] = v` as type aliases.
    fn is_call_of_type(&self, word: usize) -> bool {
        &self.text[word..self.at] == b"type"
            && matches!(self.text[self.at..].trim_ascii_start().first(), Some(b'(' | b'['))
            && self.starts_statement(word)
    }

    fn starts_statement(&self, word: usize) -> bool {
        let before = self.layout.plain[..word]
            .iter()
            .rfind(|byte| !b" \t\x0c".contains(byte));
        before.is_none_or(|byte| b"\n;:".contains(byte))
    }

    /// The grammar lacks 3.15's `lazy import`. The next keyword moves up, so that the indentation stays.
    fn drop_lazy(&mut self, word: usize) {
        if &self.text[word..self.at] != b"lazy" || !self.starts_statement(word) {
            return;
        }
        let (next, _) = indentation(self.text, self.at);
        let is_next =
            |keyword: &&[u8]| self.text[next..].split(|&byte| !is_word(byte)).next() == Some(keyword);
        if let Some(keyword) = [&b"import"[..], b"from"].into_iter().find(is_next) {
            self.layout.plain[word..next + keyword.len()].fill(b' ');
            self.layout.plain[word..][..keyword.len()].copy_from_slice(keyword);
        }
    }

    /// In a subscript or a tuple without brackets, the grammar lets only names be starred.
    fn is_unusual_star(&self, star: usize, bracket: Option<&usize>) -> bool {
        let before = self.layout.plain[..star].trim_ascii_end();
        let word = before.rsplit(|&byte| !is_word(byte)).next().unwrap_or_default();
        bracket.is_none_or(|&at| self.text[at] == b'[')
            && self.text[self.at..]
                .trim_ascii_start()
                .first()
                .is_some_and(|next| b"([{'\"-".contains(next))
            && (matches!(before.last(), Some(b',' | b'=' | b'['))
                || matches!(word, b"return" | b"yield" | b"in"))
    }
}

/// Whether a line starts as a block's header does, and has no colon outside its brackets.
fn lacks_colon(line: &[u8]) -> bool {
    let first_word = line.split(|&byte| !is_word(byte)).next().unwrap_or_default();
    let opens_block = BLOCK_KEYWORDS
        .iter()
        .chain(&["match", "case"])
        .any(|keyword| keyword.as_bytes() == first_word);
    opens_block && !marks(line).any(|mark| (mark.byte, mark.depth) == (b':', 0))
}

/// Blanks type parameters: the grammar rejects their defaults, and graphs leave them out anyway.
fn disguise(line: &mut [u8]) {
    let rest = after_keyword(line, "async").unwrap_or(line);
    let Some(rest) = ["def", "class", "type"]
        .iter()
        .find_map(|keyword| after_keyword(rest, keyword))
    else {
        return;
    };
    let name = rest.iter().take_while(|&&byte| is_word(byte)).count();
    let rest = rest[name..].trim_ascii_start();
    if name == 0 || !rest.starts_with(b"[") {
        return;
    }
    let start = line.len() - rest.len();
    let mut depth = 0;
    let closes = |byte: &u8| {
        depth += i32::from(*byte == b'[') - i32::from(*byte == b']');
        depth == 0
    };
    if let Some(length) = rest.iter().position(closes) {
        line[start..=start + length].fill(b' ');
    }
}

/// What follows `keyword` and its spaces, if `text` starts with that word.
pub(crate) fn after_keyword<'a>(text: &'a [u8], keyword: &str) -> Option<&'a [u8]> {
    let rest = text.strip_prefix(keyword.as_bytes())?;
    rest.first()
        .is_some_and(|byte| b" \t\x0c\\".contains(byte))
        .then(|| rest.trim_ascii_start())
}

/// What follows `def` or `async def`.
pub(crate) fn after_def(text: &[u8]) -> Option<&[u8]> {
    after_keyword(after_keyword(text, "async").unwrap_or(text), "def")
}

fn starts_definition(text: &[u8]) -> bool {
    after_def(text).or_else(|| after_keyword(text, "class")).is_some()
}

pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn end_of_line(text: &[u8], from: usize) -> usize {
    from + text[from..]
        .iter()
        .take_while(|&&byte| !is_line_end(byte))
        .count()
}

fn after_line_end(text: &[u8], line_end: usize) -> usize {
    line_end
        + if text[line_end..].starts_with(b"\r\n") {
            2
        } else {
            1
        }
}

/// The offset after the white space at `at`, and the column that it reaches.
fn indentation(text: &[u8], mut at: usize) -> (usize, usize) {
    let mut column = 0;
    loop {
        column = match text.get(at) {
            Some(b' ') => column + 1,
            Some(b'\t') => column / 8 * 8 + 8,
            Some(b'\x0c') => 0,
            _ => return (at, column),
        };
        at += 1;
    }
}
