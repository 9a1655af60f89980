//! Keeps a user's text from being read as a special token, by a zero-width space inside whatever looks like one.

/// How the special tokens of most chat templates begin.
const COMMON: [&str; 12] = [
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
pub struct Disguise {
    /// Each marker, and what stands for it.
    pairs: Vec<(String, String)>,
}

impl Disguise {
    /// For the common markers and `more`.
    pub fn new<'a>(more: impl IntoIterator<Item = &'a str>) -> Self {
        let pair = |marker: &str| {
            let (first, rest) = marker.split_at(marker.char_indices().nth(1)?.0);
            Some((marker.into(), format!("{first}\u{200b}{rest}")))
        };
        Self {
            pairs: COMMON
                .into_iter()
                .chain(more)
                .map(str::trim)
                .filter_map(pair)
                .collect(),
        }
    }

    pub fn apply(&self, text: &str) -> String {
        self.pairs.iter().fold(text.into(), |text, (marker, stand_in)| {
            text.replace(marker, stand_in)
        })
    }

    pub fn undo(&self, text: &str) -> String {
        self.pairs.iter().rfold(text.into(), |text, (marker, stand_in)| {
            text.replace(stand_in, marker)
        })
    }
}

/// For a user's text in a prompt for `Generator::complete`. Chat and infilling do this themselves.
pub fn disguise(text: &str) -> String {
    Disguise::new([]).apply(text)
}

/// Undoes `disguise`, in what a model has copied from its prompt.
pub fn reveal(text: &str) -> String {
    Disguise::new([]).undo(text)
}
