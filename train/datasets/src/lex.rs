//! Lexers for fragments of code, which need not parse.

pub mod java;
pub mod python;

/// The length of the longest start of `text` whose characters all pass `test`.
fn prefix_length(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|c| !test(c)).unwrap_or(text.len())
}

fn starts_with_number(text: &str) -> bool {
    text.strip_prefix('.')
        .unwrap_or(text)
        .starts_with(|c: char| c.is_ascii_digit())
}

/// The length of the number at the start of `text`, with any radix, exponent and suffix.
fn number(text: &str) -> usize {
    let exponent = if text.starts_with("0x") || text.starts_with("0X") {
        b'p'
    } else {
        b'e'
    };
    let mut previous = 0u8;
    let mut has_point = false;
    let goes_on = |&byte: &u8| {
        let is_sign = matches!(byte, b'+' | b'-') && previous.to_ascii_lowercase() == exponent;
        let is_point = byte == b'.' && !has_point;
        previous = byte;
        has_point = has_point || is_point;
        byte.is_ascii_alphanumeric() || byte == b'_' || is_point || is_sign
    };
    text.bytes().take_while(goes_on).count()
}

/// The length of the literal that starts `text` with `quote`, if it is closed.
fn quoted(text: &str, quote: &str) -> Option<usize> {
    let mut at = quote.len();
    loop {
        match text.as_bytes().get(at..).filter(|rest| !rest.is_empty())? {
            [b'\\', ..] => at += 2,
            rest if rest.starts_with(quote.as_bytes()) => return Some(at + quote.len()),
            _ => at += 1,
        }
    }
}
