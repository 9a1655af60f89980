//! Writes text as Python source, and cuts a function's body out of a continuation.

/// Where a function's body has surely ended.
pub const STOPS: [&str; 8] = [
    "\ndef ",
    "\nprint",
    "\n#",
    "\n\n\n",
    "\nclass ",
    "\nif ",
    "\nassert ",
    "\n```",
];

/// A Python string literal. JSON serves, because all of its escapes are valid in Python too.
pub fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// `header` with `text` as its docstring. It ends at the quotes, since tokenizers join a newline to what follows.
pub fn documented(header: &str, text: &str) -> String {
    let text = text
        .trim()
        .replace('\\', "\\\\")
        .replace("\"\"\"", "\\\"\\\"\\\"")
        .replace('\n', "\n    ");
    format!("{header}\n    \"\"\"{text}\n    \"\"\"")
}

/// A continuation of a function, up to the first line that is outside it.
pub fn body(continuation: &str) -> &str {
    let is_outside = |&at: &usize| continuation[at + 1..].starts_with(|first: char| !first.is_whitespace());
    let end = continuation
        .match_indices('\n')
        .map(|(at, _)| at)
        .find(is_outside);
    continuation[..end.unwrap_or(continuation.len())].trim_end()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_body_ends_at_the_margin() {
        assert_eq!(
            super::body("\n    x = 1\n\n    return x\n\nf(1)\n    y"),
            "\n    x = 1\n\n    return x"
        );
        assert_eq!(super::body("\n"), "");
    }
}
