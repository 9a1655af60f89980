//! Gathers a vocabulary from examples.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tocopo_graph::{DONE, Element, Example, Text, spelling};

use super::{Mechanisms, StringTable, Vocabulary, label_words};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VocabularyLimits {
    pub subwords: usize,
    pub hashed_subwords: NonZeroU32,
    pub open_tokens: usize,
}

#[derive(Default)]
pub struct VocabularyCounts {
    pub(super) node_types: BTreeSet<Text>,
    pub(super) features: BTreeSet<Text>,
    pub(super) edge_types: BTreeSet<Text>,
    classes: BTreeSet<Text>,
    subwords: FxHashMap<Text, u32>,
    open_tokens: FxHashMap<Text, u32>,
}

impl VocabularyCounts {
    /// `open` says whether the example's output draws on the open vocabulary.
    pub fn add(&mut self, example: &Example, open: bool) {
        let nodes = &example.graph.nodes;
        let edges = &example.graph.edges;
        self.node_types.extend(nodes.iter().map(|node| node.kind.clone()));
        self.features
            .extend(nodes.iter().flat_map(|node| node.features.iter().cloned()));
        self.edge_types.extend(edges.iter().map(|edge| edge.kind.clone()));
        let distinct: BTreeSet<Text> = nodes.iter().flat_map(|node| label_words(&node.label)).collect();
        distinct
            .into_iter()
            .for_each(|word| *self.subwords.entry(word).or_default() += 1);
        for element in example.output.iter().filter(|_| open) {
            match element {
                Element::Token(token) if spelling::is_plain(token) => {
                    *self.open_tokens.entry(token.clone()).or_default() += 1;
                }
                Element::Class(name) => drop(self.classes.insert(spelling::class(name))),
                _ => {}
            }
        }
    }

    /// The subwords and tokens with their counts, to learn pieces from.
    pub fn words(&self) -> FxHashMap<&str, u64> {
        let mut words = FxHashMap::default();
        for (word, count) in self.subwords.iter().chain(&self.open_tokens) {
            *words.entry(word.as_str()).or_default() += u64::from(*count);
        }
        words
    }

    /// Classes and `pieces` are kept beyond the limits.
    pub fn finish(
        mut self,
        named_tokens: impl IntoIterator<Item = &'static str>,
        limits: VocabularyLimits,
        pieces: &BTreeSet<Text>,
        mechanisms: Mechanisms,
    ) -> Vocabulary {
        let named: BTreeSet<Text> = named_tokens
            .into_iter()
            .chain([DONE])
            .map(Text::const_new)
            .collect();
        let has_open_tokens = !self.open_tokens.is_empty();
        self.open_tokens.retain(|token, _| !named.contains(token));
        let output_pieces = pieces
            .iter()
            .filter(|_| has_open_tokens)
            .flat_map(|piece| [piece.clone(), spelling::continued(piece)]);
        let open = commonest(self.open_tokens, limits.open_tokens)
            .chain(self.classes)
            .chain(output_pieces);
        Vocabulary {
            node_types: distinct(self.node_types),
            features: distinct(self.features),
            subwords: distinct(commonest(self.subwords, limits.subwords).chain(pieces.iter().cloned())),
            hashed_subwords: limits.hashed_subwords,
            edge_types: distinct(self.edge_types),
            named_tokens: named.len() as u32,
            tokens: distinct(named.into_iter().chain(open)),
            pieces: !pieces.is_empty(),
            mechanisms,
        }
    }
}

/// Keeps the first occurrence of each text.
fn distinct(texts: impl IntoIterator<Item = Text>) -> StringTable {
    let mut seen = BTreeSet::new();
    Vec::from_iter(texts.into_iter().filter(|text| seen.insert(text.clone()))).into()
}

/// At most `limit` of the texts that were seen more than once.
fn commonest(counts: FxHashMap<Text, u32>, limit: usize) -> impl Iterator<Item = Text> {
    let mut counts: Vec<(Text, u32)> = counts.into_iter().filter(|(_, count)| *count > 1).collect();
    counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    counts.into_iter().take(limit).map(|(text, _)| text)
}
