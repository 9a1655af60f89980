//! Splits labels into the subwords that the model embeds.

use crate::Text;

/// The lower-case words of `label`, split at punctuation, case changes and digits.
///
/// A label with no letter or digit, such as an operator, has no words.
pub fn subwords(label: &str) -> impl Iterator<Item = Text> + '_ {
    let mut rest = label;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        // Most words are in lower case already, and need no look at what follows each letter.
        let plain = rest.bytes().take_while(u8::is_ascii_lowercase).count();
        let is_plain = plain > 0 && rest.as_bytes().get(plain).is_none_or(u8::is_ascii);
        let word;
        (word, rest) = rest.split_at(if is_plain { plain } else { word_length(rest)? });
        Some(match word.is_ascii() {
            true if is_plain => word.into(),
            true => Text::from_str_to_lowercase(word),
            false => word.chars().flat_map(char::to_lowercase).collect(),
        })
    })
}

fn word_length(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().peekable();
    let (_, mut previous) = chars.next()?;
    while let Some((at, current)) = chars.next() {
        let lower_follows = chars.peek().is_some_and(|(_, next)| next.is_lowercase());
        let new_word = current.is_uppercase() && (!previous.is_uppercase() || lower_follows);
        if new_word || !current.is_alphanumeric() || current.is_numeric() != previous.is_numeric() {
            return Some(at);
        }
        previous = current;
    }
    Some(text.len())
}

#[cfg(test)]
mod tests {
    use super::subwords;

    #[test]
    fn splits_every_naming_style() {
        for (label, expected) in [
            ("get_user_id", "get user id"),
            ("parseHTTPResponse2", "parse http response 2"),
            ("__init__", "init"),
            ("not in", "not in"),
            ("größeWert", "größe wert"),
            ("<=", ""),
        ] {
            assert_eq!(subwords(label).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
