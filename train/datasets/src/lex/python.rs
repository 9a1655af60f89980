//! The tokens of Python 2 or 3, with layout spelled as CuBERT spells it. It never fails.

use super::{number, prefix_length, quoted, starts_with_number};

const NEWLINE: &str = "___NEWLINE___";
const INDENT: &str = "___INDENT___";
const DEDENT: &str = "___DEDENT___";
/// The operators of several characters. The longest come first, so that the first match is right.
const OPERATORS: &str = "**= //= >>= <<= ... ** // >> << <= >= == != <> -> := += -= *= /= %= &= |= ^= @=";

/// Comments are left out, and a string is split into its [`words`].
pub fn tokens(code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut indents = Vec::new();
    let mut rest = code;
    while !rest.is_empty() {
        let indent = prefix_length(rest, |c| c == ' ' || c == '\t');
        let line = logical_line(&mut rest);
        if line.is_empty() {
            continue;
        }
        while indents.len() > 1 && indents.pop_if(|open| *open > indent).is_some() {
            tokens.push(DEDENT);
        }
        if indents.last().is_none_or(|&open| open < indent) {
            tokens.extend((!indents.is_empty()).then_some(INDENT));
            indents.push(indent);
        }
        tokens.extend(line);
        tokens.push(NEWLINE);
    }
    tokens.extend(indents.iter().skip(1).map(|_| DEDENT));
    tokens
}

/// The words of prose, and each mark between them.
pub fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let word;
        text = text.trim_start();
        (word, text) = text.split_at(word_or_mark(text)?);
        Some(word)
    })
}

/// Takes the tokens up to a line break that is neither escaped nor in brackets.
fn logical_line<'a>(rest: &mut &'a str) -> Vec<&'a str> {
    let mut tokens = Vec::new();
    let mut depth = 0usize;
    while let Some(length) = lexeme(rest) {
        let lexeme;
        (lexeme, *rest) = rest.split_at(length);
        match lexeme {
            "\n" if depth == 0 => break,
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if lexeme.starts_with(['"', '\'']) {
            tokens.extend(words(lexeme));
        } else if !lexeme.starts_with(|c: char| c == '#' || c == '\\' || c.is_whitespace()) {
            tokens.push(lexeme);
        }
    }
    tokens
}

/// The length of the token, comment or space at the start of `text`.
fn lexeme(text: &str) -> Option<usize> {
    if let Some(quote) = ["\"\"\"", "'''", "\"", "'"]
        .into_iter()
        .find(|quote| text.starts_with(quote))
    {
        Some(quoted(text, quote).unwrap_or(text.len()))
    } else if text.starts_with('#') {
        Some(prefix_length(text, |c| c != '\n'))
    } else if starts_with_number(text) {
        Some(number(text))
    } else {
        let long = OPERATORS
            .split(' ')
            .chain(["\\\n", "\\\r\n"])
            .find(|long| text.starts_with(long));
        long.map(str::len).or_else(|| word_or_mark(text))
    }
}

fn word_or_mark(text: &str) -> Option<usize> {
    Some(prefix_length(text, |c| c.is_alphanumeric() || c == '_').max(text.chars().next()?.len_utf8()))
}
