//! Escapes special tokens in a user's text, so that a model reads them as plain text. A zero-width space goes
//! inside whatever looks like one.

/// How the special tokens of most chat templates begin.
const COMMON_MARKERS: [&str; 12] = [
    "<|",
    "<｜",
    "<s>",
    "</s>",
    "<bos>",
    "<eos>",
    "[INST]",
    "[/INST]",
    "<<SYS>>",
    "<</SYS>>",
    "<start_of_turn>",
    "<end_of_turn>",
];

#[derive(Clone, Debug)]
pub struct TokenEscaper {
    /// Each marker, and its escaped form.
    pairs: Vec<(String, String)>,
}

impl TokenEscaper {
    /// Escapes the common markers and `more`.
    pub fn new<'a>(more: impl IntoIterator<Item = &'a str>) -> Self {
        let pair = |marker: &str| {
            let (first, rest) = marker.split_at(marker.char_indices().nth(1)?.0);
            Some((marker.into(), format!("{first}\u{200b}{rest}")))
        };
        Self {
            pairs: COMMON_MARKERS
                .into_iter()
                .chain(more)
                .map(str::trim)
                .filter_map(pair)
                .collect(),
        }
    }

    pub fn escape(&self, text: &str) -> String {
        self.pairs.iter().fold(text.into(), |text, (marker, escaped)| {
            text.replace(marker, escaped)
        })
    }

    pub fn unescape(&self, text: &str) -> String {
        self.pairs.iter().rfold(text.into(), |text, (marker, escaped)| {
            text.replace(escaped, marker)
        })
    }
}

/// Escapes a user's text for a prompt to `Generator::complete`. Chat and infilling do this themselves.
pub fn escape_special_tokens(text: &str) -> String {
    TokenEscaper::new([]).escape(text)
}

/// Undoes `escape_special_tokens`, in what a model has copied from its prompt.
pub fn unescape_special_tokens(text: &str) -> String {
    TokenEscaper::new([]).unescape(text)
}
