//! The infilling model's tokenizer. It falls back on single bytes, so it can encode any text.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub const END_OF_TEXT: &str = "<|endoftext|>";
pub const END_OF_MASK: &str = "<|endofmask|>";
pub const PREFIX: &str = "<|prefix|>";
pub const SUFFIX: &str = "<|suffix|>";
pub const MIDDLE: &str = "<|middle|>";
pub const MASKS: [&str; 8] = [
    "<|mask:0|>",
    "<|mask:1|>",
    "<|mask:2|>",
    "<|mask:3|>",
    "<|mask:4|>",
    "<|mask:5|>",
    "<|mask:6|>",
    "<|mask:7|>",
];

/// The most bytes in a piece.
pub const PIECE_BYTES: usize = 32;

/// Its tokens are the 256 bytes, the sentinels, and then the learned pieces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Tokenizer {
    pieces: Vec<String>,
    texts: Vec<Vec<u8>>,
    ids: FxHashMap<Vec<u8>, u32>,
}

fn sentinels() -> impl Iterator<Item = &'static str> {
    [END_OF_TEXT, END_OF_MASK, PREFIX, SUFFIX, MIDDLE]
        .into_iter()
        .chain(MASKS)
}

/// Every tokenizer gives a sentinel the same token.
pub fn sentinel(token: u32) -> Option<&'static str> {
    sentinels().nth(token.checked_sub(256)? as usize)
}

impl From<Vec<String>> for Tokenizer {
    fn from(pieces: Vec<String>) -> Self {
        let longer = sentinels()
            .map(Vec::from)
            .chain(pieces.iter().cloned().map(Vec::from));
        let texts = Vec::from_iter((0..=u8::MAX).map(|byte| vec![byte]).chain(longer));
        Self {
            ids: texts.iter().cloned().zip(0..).collect(),
            texts,
            pieces,
        }
    }
}

impl From<Tokenizer> for Vec<String> {
    fn from(tokenizer: Tokenizer) -> Self {
        tokenizer.pieces
    }
}

impl Tokenizer {
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    /// The token for one of this module's sentinels.
    pub fn sentinel(&self, text: &'static str) -> u32 {
        self.ids[text.as_bytes()]
    }

    /// Encodes plain text. Text that looks like a sentinel is encoded like any other.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        let mut tokens = Vec::new();
        for mut word in words(text).map(str::as_bytes) {
            while let Some((length, &token)) = (1..=word.len().min(PIECE_BYTES))
                .rev()
                .find_map(|length| Some((length, self.ids.get(&word[..length])?)))
            {
                tokens.push(token);
                word = &word[length..];
            }
        }
        tokens
    }

    /// Encodes a prompt, in which the text of a sentinel becomes that sentinel's token.
    pub fn encode_prompt(&self, text: &str) -> Vec<u32> {
        let mut tokens = Vec::new();
        let mut start = 0;
        for (at, _) in text.match_indices("<|") {
            if let Some(sentinel) = sentinels().find(|sentinel| text[at..].starts_with(sentinel)) {
                tokens.extend(
                    self.encode(&text[start..at])
                        .into_iter()
                        .chain([self.sentinel(sentinel)]),
                );
                start = at + sentinel.len();
            }
        }
        [tokens, self.encode(&text[start..])].concat()
    }

    pub fn bytes(&self, token: u32) -> &[u8] {
        &self.texts[token as usize]
    }
}

/// No token crosses from one word to the next. A word is a line end, a run of spaces, or a run of
/// letters or of punctuation with at most one space before it. So no token spans two lines.
pub fn words(mut text: &str) -> impl Iterator<Item = &str> {
    let kind = |c: char| match c {
        '\n' | ' ' => c,
        _ if c.is_alphanumeric() || c == '_' => 'a',
        _ => '.',
    };
    std::iter::from_fn(move || {
        let rest = text
            .strip_prefix(' ')
            .filter(|rest| rest.starts_with(|c| c != '\n'))
            .unwrap_or(text);
        let first = kind(rest.chars().next()?);
        let run = if first == '\n' {
            1
        } else {
            rest.find(|c| kind(c) != first).unwrap_or(rest.len())
        };
        let word;
        (word, text) = text.split_at(text.len() - rest.len() + run);
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_and_only_a_prompt_has_sentinels() {
        let tokenizer = Tokenizer::from(["def", " f", "    ", "re", "return"].map(String::from).to_vec());
        let text = "def f():\r\n    return é \n <|mask:1|><|<|endofmask|>字 ";
        let plain = tokenizer.encode(text);
        let prompt = tokenizer.encode_prompt(text);
        for (tokens, sentinels) in [(&plain, 0), (&prompt, 2)] {
            assert_eq!(
                Vec::from_iter(tokens.iter().flat_map(|&token| tokenizer.bytes(token)).copied()),
                text.as_bytes()
            );
            assert_eq!(
                tokens.iter().filter(|&&token| sentinel(token).is_some()).count(),
                sentinels
            );
        }
        assert_eq!(tokenizer.encode("def f\n    return").len(), 5);
    }
}
