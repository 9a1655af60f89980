//! Java's tokens, typed as the `javalang` package types them.

use super::{number, prefix_length, quoted, starts_with_number};

const MODIFIERS: &str =
    "abstract default final native private protected public static strictfp synchronized transient volatile";
const BASIC_TYPES: &str = "boolean byte char double float int long short";
const KEYWORDS: &str = "assert break case catch class const continue do else enum extends finally for goto if \
    implements import instanceof interface new package return super switch this throw throws try void while";
/// Longest first. `>>` is two tokens, since it may close two lists of type arguments.
const OPERATORS: &str = ">>>= >>= <<= ... -> :: ++ -- && || == != <= >= << += -= *= /= %= &= |= ^= \
    + - * / % & | ^ ~ ! ? : < > =";

/// The type and the text of each token, or `None` if part of `code` cannot be tokenized.
pub fn tokens(code: &str) -> Option<Vec<(&'static str, &str)>> {
    let mut tokens = Vec::new();
    let mut rest = code.trim_start();
    while !rest.is_empty() {
        let length = if rest.starts_with("//") {
            prefix_length(rest, |c| c != '\n')
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/")? + "/**/".len()
        } else {
            let (kind, length) = token(rest)?;
            tokens.push((kind, &rest[..length]));
            length
        };
        rest = rest[length..].trim_start();
    }
    Some(tokens)
}

fn token(text: &str) -> Option<(&'static str, usize)> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    if starts_with_number(text) {
        let length = number(text);
        return Some((number_kind(&text[..length].to_ascii_lowercase()), length));
    }
    if let Some(operator) = OPERATORS.split(' ').find(|operator| text.starts_with(operator)) {
        return Some(("Operator", operator.len()));
    }
    match text.chars().next()? {
        '@' => Some(("Annotation", 1)),
        '(' | ')' | '{' | '}' | '[' | ']' | ';' | ',' | '.' => Some(("Separator", 1)),
        '"' | '\'' => Some(("String", quoted(text, &text[..1])?)),
        c if is_in_word(c) => {
            let length = prefix_length(text, is_in_word);
            Some((word_kind(&text[..length]), length))
        }
        _ => None,
    }
}

fn word_kind(word: &str) -> &'static str {
    let kinds = [
        ("Modifier", MODIFIERS),
        ("BasicType", BASIC_TYPES),
        ("Keyword", KEYWORDS),
        ("Boolean", "true false"),
        ("Null", "null"),
    ];
    let kind = kinds
        .into_iter()
        .find(|(_, words)| words.split(' ').any(|known| known == word));
    kind.map_or("Identifier", |(kind, _)| kind)
}

fn number_kind(number: &str) -> &'static str {
    match number.as_bytes() {
        [b'0', b'x', ..] if number.contains('p') => "HexFloatingPoint",
        [b'0', b'x', ..] => "HexInteger",
        [b'0', b'b', ..] => "BinaryInteger",
        _ if number.contains(['.', 'e', 'f', 'd']) => "DecimalFloatingPoint",
        [b'0', b'0'..=b'7', ..] => "OctalInteger",
        _ => "DecimalInteger",
    }
}
