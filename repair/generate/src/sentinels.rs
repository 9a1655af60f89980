//! How a family of models marks holes, and the prompts that follow from that.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tocopo_storage::text;

use crate::escape::TokenEscaper;

const FAMILIES: &str = include_str!("families.toml");
const PREFIX: &str = "{prefix}";
const SUFFIX: &str = "{suffix}";
const NUMBER: &str = "{number}";

/// The order in which a model is shown the text on both sides of a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum SentinelFormat {
    /// InCoder's: a numbered mask in place of each hole.
    Masks,
    /// Prefix, suffix, middle.
    Psm,
    /// Suffix, prefix, middle.
    Spm,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sentinels {
    masks: Option<MaskTokens>,
    psm: Option<PromptTemplate>,
    spm: Option<PromptTemplate>,
    /// A fill ends before any of these.
    #[serde(default)]
    stop: Vec<String>,
    /// Further special tokens, which are escaped in source.
    #[serde(default)]
    reserved: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct MaskTokens {
    sentinel: String,
    pub count: usize,
    end: String,
    /// InCoder fills better when one more mask follows the text.
    #[serde(default)]
    closes_context: bool,
}

/// Text with one `{prefix}` and one `{suffix}`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct PromptTemplate {
    literals: [String; 3],
    is_prefix_first: bool,
}

/// One way to write a prompt.
#[derive(Clone, Copy)]
pub(super) enum PromptLayout<'a> {
    Masks(&'a MaskTokens),
    Template(&'a PromptTemplate),
    LeftOnly,
}

impl Sentinels {
    /// Loads the sentinels of a built-in family, or those in a TOML file.
    pub fn named(name: &str) -> Result<Self> {
        let mut families: BTreeMap<String, Self> = toml::from_str(FAMILIES)?;
        if let Some(family) = families.remove(name) {
            return Ok(family);
        }
        let names = families.into_keys().collect::<Vec<_>>().join(", ");
        ensure!(
            Path::new(name).is_file(),
            "the sentinels {name:?} are neither a file nor one of {names}"
        );
        let read = || Self::parse(&text::read_to_string(name.as_ref())?);
        read().with_context(|| format!("cannot read the sentinels in {name}"))
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let sentinels: Self = toml::from_str(text)?;
        if let Some(MaskTokens { sentinel, end, .. }) = &sentinels.masks {
            ensure!(
                sentinel.matches(NUMBER).count() == 1,
                "masks.sentinel must hold {NUMBER} once"
            );
            ensure!(!end.is_empty(), "masks.end is empty");
        }
        ensure!(!sentinels.stop.contains(&String::new()), "a stop is empty");
        Ok(sentinels)
    }

    /// The formats that the family was trained on, the default first.
    pub fn formats(&self) -> Vec<SentinelFormat> {
        let all = [SentinelFormat::Masks, SentinelFormat::Psm, SentinelFormat::Spm];
        all.into_iter()
            .filter(|&format| self.layout(format).is_some())
            .collect()
    }

    pub(super) fn layout(&self, format: SentinelFormat) -> Option<PromptLayout<'_>> {
        match format {
            SentinelFormat::Masks => self.masks.as_ref().map(PromptLayout::Masks),
            SentinelFormat::Psm => self.psm.as_ref().map(PromptLayout::Template),
            SentinelFormat::Spm => self.spm.as_ref().map(PromptLayout::Template),
        }
    }

    pub(super) fn stops(&self) -> impl Iterator<Item = &String> {
        let end = self.masks.iter().map(|masks| &masks.end);
        end.filter(|end| !self.stop.contains(end)).chain(&self.stop)
    }

    pub(super) fn escaper(&self) -> TokenEscaper {
        let literals = self
            .psm
            .iter()
            .chain(&self.spm)
            .flat_map(|template| &template.literals);
        let masks = self
            .masks
            .iter()
            .filter_map(|masks| masks.sentinel.split(NUMBER).next());
        TokenEscaper::new(
            literals
                .chain(self.stops())
                .chain(&self.reserved)
                .map(String::as_str)
                .chain(masks),
        )
    }
}

impl MaskTokens {
    fn mask(&self, number: usize) -> String {
        self.sentinel.replace(NUMBER, &number.to_string())
    }

    /// Asks for the hole after those that `fills` fill.
    pub fn prompt(&self, pieces: &[String], fills: &[String]) -> String {
        let mut prompt = String::new();
        for (number, piece) in pieces.iter().enumerate() {
            prompt += piece;
            if number + 1 < pieces.len() || self.closes_context {
                prompt += &self.mask(number);
            }
        }
        for (number, fill) in fills.iter().enumerate() {
            prompt.extend([&*self.mask(number), fill, &self.end]);
        }
        prompt + &self.mask(fills.len())
    }
}

impl PromptTemplate {
    pub fn prompt(&self, prefix: &str, suffix: &str) -> String {
        let [start, between, end] = &self.literals;
        let (first, second) = if self.is_prefix_first {
            (prefix, suffix)
        } else {
            (suffix, prefix)
        };
        [start, first, between, second, end].concat()
    }
}

impl TryFrom<String> for PromptTemplate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let split = |first, second| {
            let (start, rest) = text.split_once(first)?;
            let (between, end) = rest.split_once(second)?;
            Some(Self {
                literals: [start, between, end].map(String::from),
                is_prefix_first: first == PREFIX,
            })
        };
        let has_each_once = [PREFIX, SUFFIX]
            .iter()
            .all(|name| text.matches(name).count() == 1);
        let template = split(PREFIX, SUFFIX)
            .or_else(|| split(SUFFIX, PREFIX))
            .filter(|_| has_each_once);
        template.ok_or_else(|| format!("a template must hold {PREFIX} and {SUFFIX} once each"))
    }
}

impl PromptLayout<'_> {
    /// Whether the fill continues the text to its left, with no sentinel between them.
    pub fn ends_with_prefix(self) -> bool {
        match self {
            Self::Masks(_) => false,
            Self::Template(template) => !template.is_prefix_first && template.literals[2].is_empty(),
            Self::LeftOnly => true,
        }
    }
}
