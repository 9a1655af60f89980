//! Strings as PLUR's files hold them: what Python's `repr` writes between its quotes.

use std::fmt::Write;

use unicode_general_category::{GeneralCategory, get_general_category};

use crate::Text;

pub(crate) fn escape(text: &str) -> Text {
    // `repr` takes double quotes when that spares it escaping single ones.
    let escapes_quotes = text.contains('"');
    let mut escaped = Text::default();
    for c in text.chars() {
        let _ = match (c, u32::from(c)) {
            ('\\', _) => escaped.write_str(r"\\"),
            ('\n', _) => escaped.write_str(r"\n"),
            ('\r', _) => escaped.write_str(r"\r"),
            ('\t', _) => escaped.write_str(r"\t"),
            ('\'', _) if escapes_quotes => escaped.write_str(r"\'"),
            _ if is_printable(c) => escaped.write_char(c),
            (_, code @ ..0x100) => write!(escaped, r"\x{code:02x}"),
            (_, code @ ..0x1_0000) => write!(escaped, r"\u{code:04x}"),
            (_, code) => write!(escaped, r"\U{code:08x}"),
        };
    }
    escaped
}

fn is_printable(c: char) -> bool {
    use GeneralCategory::*;
    c == ' '
        || !matches!(
            get_general_category(c),
            Control | Format | PrivateUse | Unassigned | SpaceSeparator | LineSeparator | ParagraphSeparator
        )
}

/// A backslash that starts no escape of a character stays as it is.
pub(crate) fn unescape(escaped: Text) -> Text {
    if !escaped.contains('\\') {
        return escaped;
    }
    let mut text = Text::default();
    let mut rest = escaped.as_str();
    while let Some((before, after)) = rest.split_once('\\') {
        let (c, length) = escaped_character(after).unwrap_or(('\\', 0));
        text.push_str(before);
        text.push(c);
        rest = &after[length..];
    }
    text + rest
}

/// The character that `text` names after a backslash, and how many bytes name it.
fn escaped_character(text: &str) -> Option<(char, usize)> {
    let digits = match text.chars().next()? {
        c @ ('\\' | '\'') => return Some((c, 1)),
        'n' => return Some(('\n', 1)),
        'r' => return Some(('\r', 1)),
        't' => return Some(('\t', 1)),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let hex = text
        .get(1..=digits)
        .filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
    Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, 1 + digits))
}

#[cfg(test)]
mod tests {
    use super::{escape, unescape};

    #[test]
    fn is_pythons_repr_without_the_quotes() {
        for (text, repr) in [
            ("a\\b\n\t\r", r"a\\b\n\t\r"),
            ("it's", "it's"),
            ("\"it's\"", r#""it\'s""#),
            ("\0\x7f\u{a0}é", r"\x00\x7f\xa0é"),
            ("\u{feff}\u{2028}字😀\u{e0001}", r"\ufeff\u2028字😀\U000e0001"),
        ] {
            assert_eq!(escape(text), repr);
            assert_eq!(unescape(repr.into()), text);
        }
    }

    #[test]
    fn keeps_what_is_no_escape() {
        for text in [r"\d+", r"\x4", r"\x+4", r"\xé1", r"\ud800", "\\"] {
            assert_eq!(unescape(text.into()), text);
        }
    }
}
