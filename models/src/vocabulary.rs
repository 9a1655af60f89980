//! Turns a graph's and an output's text into the numbers that the network reads.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tocopo_example::{Allowed, DONE, Element, Example, Graph, NodeIndex, TASK_NODE, Text, Tokens, subwords};
use xxhash_rust::xxh3::xxh3_64;

/// How many of a label's subwords are embedded.
const MAX_SUBWORDS: usize = 5;

/// A list of distinct texts, each known by its index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Text>", into = "Vec<Text>")]
struct Table {
    texts: Vec<Text>,
    indices: FxHashMap<Text, u32>,
}

impl From<Vec<Text>> for Table {
    fn from(texts: Vec<Text>) -> Self {
        Self { indices: texts.iter().cloned().zip(0..).collect(), texts }
    }
}

impl From<Table> for Vec<Text> {
    fn from(table: Table) -> Self {
        table.texts
    }
}

impl Table {
    fn get(&self, text: &str) -> Option<u32> {
        self.indices.get(text).copied()
    }

    fn len(&self) -> u32 {
        self.texts.len() as u32
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    node_types: Table,
    features: Table,
    subwords: Table,
    /// Subwords outside the table share this many embeddings, by hash.
    hashed_subwords: std::num::NonZeroU32,
    edge_types: Table,
    /// The tokens that tasks name, and then the open ones.
    tokens: Table,
    named_tokens: u32,
}

/// A graph in numbers.
#[derive(Clone, Debug)]
pub struct Encoded {
    /// For each node, the rows of the embedding table that it sums.
    pub(crate) symbols: Vec<Vec<u32>>,
    /// Source, destination and relation, with each edge also reversed. In the order of their sources.
    pub(crate) edges: Vec<[u32; 3]>,
    pub(crate) labels: Vec<Text>,
    /// The node that the decoder starts from.
    pub(crate) start: NodeIndex,
}

impl Encoded {
    pub fn nodes(&self) -> usize {
        self.symbols.len()
    }

    pub(crate) fn edges_from(&self, node: NodeIndex) -> &[[u32; 3]] {
        let first = self.edges.partition_point(|&[src, ..]| src < node);
        &self.edges[first..self.edges.partition_point(|&[src, ..]| src <= node)]
    }
}

/// One way to produce an element: one logit of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Token(u32),
    Copy(NodeIndex),
    Pointer(NodeIndex),
}

impl Vocabulary {
    /// The rows of the embedding table. Row 0 is padding.
    pub fn symbols(&self) -> usize {
        (1 + self.node_types.len() + self.features.len() + self.subwords.len()) as usize
            + self.hashed_subwords.get() as usize
    }

    /// Each edge type, forwards and reversed.
    pub fn relations(&self) -> usize {
        2 * self.edge_types.texts.len()
    }

    pub fn tokens(&self) -> usize {
        self.tokens.texts.len()
    }

    pub fn features(&self) -> Vec<String> {
        self.features.texts.iter().map(Text::to_string).collect()
    }

    pub fn edge_types(&self) -> Vec<String> {
        self.edge_types.texts.iter().map(Text::to_string).collect()
    }

    pub fn token(&self, text: &str) -> Option<u32> {
        self.tokens.get(text)
    }

    /// Whether a task names this token, as opposed to its being learned from data.
    pub(crate) fn is_named(&self, text: &str) -> bool {
        self.token(text).is_some_and(|token| token < self.named_tokens)
    }

    /// Node types, features and edge types that are not in the vocabulary are left out.
    pub fn encode(&self, graph: &Graph) -> Encoded {
        let first_feature = 1 + self.node_types.len();
        let first_subword = first_feature + self.features.len();
        let subword = |word: Text| {
            let hashed = || {
                self.subwords.len()
                    + (xxh3_64(word.as_bytes()) % u64::from(self.hashed_subwords.get())) as u32
            };
            first_subword + self.subwords.get(&word).unwrap_or_else(hashed)
        };
        let symbols = graph.nodes.iter().map(|node| {
            let mut symbols = Vec::with_capacity(1 + node.features.len() + MAX_SUBWORDS);
            symbols.extend(self.node_types.get(&node.kind).map(|index| 1 + index));
            symbols.extend(
                node.features.iter().filter_map(|feature| Some(first_feature + self.features.get(feature)?)),
            );
            symbols.extend(label_words(&node.label).map(subword));
            symbols
        });
        let mut edges = Vec::with_capacity(2 * graph.edges.len());
        for edge in &graph.edges {
            if let Some(kind) = self.edge_types.get(&edge.kind) {
                edges.extend([[edge.src, edge.dst, 2 * kind], [edge.dst, edge.src, 2 * kind + 1]]);
            }
        }
        Encoded {
            symbols: symbols.collect(),
            edges: by_source(&edges, graph.nodes.len()),
            labels: graph.nodes.iter().map(|node| node.label.clone()).collect(),
            start: graph.nodes.iter().position(|node| node.kind == TASK_NODE).unwrap_or(0) as NodeIndex,
        }
    }

    /// The choices that `allowed` leaves to this model.
    pub fn choices(&self, allowed: &Allowed) -> Vec<Choice> {
        let (named, open) = match &allowed.tokens {
            Tokens::Only(named) => (named, 0..0),
            Tokens::OpenAnd(named) => (named, self.named_tokens..self.tokens.len()),
        };
        let tokens = named.iter().filter_map(|token| self.token(token)).chain(open).map(Choice::Token);
        let copies = allowed.copies.iter().copied().map(Choice::Copy);
        tokens.chain(copies).chain(allowed.pointers.iter().copied().map(Choice::Pointer)).collect()
    }

    /// The element that `choice` produces.
    pub fn element(&self, graph: &Encoded, choice: Choice) -> Element {
        match choice {
            Choice::Token(token) => Element::Token(self.tokens.texts[token as usize].clone()),
            Choice::Copy(node) => Element::Token(graph.labels[node as usize].clone()),
            Choice::Pointer(node) => Element::Pointer(node),
        }
    }
}

/// A stable counting sort.
fn by_source(edges: &[[u32; 3]], nodes: usize) -> Vec<[u32; 3]> {
    let mut next = vec![0; nodes + 1];
    edges.iter().for_each(|&[src, ..]| next[src as usize + 1] += 1);
    (0..nodes).for_each(|node| next[node + 1] += next[node]);
    let mut sorted = vec![[0; 3]; edges.len()];
    for &edge @ [src, ..] in edges {
        sorted[next[src as usize]] = edge;
        next[src as usize] += 1;
    }
    sorted
}

/// A label without words, such as an operator, is its own subword.
fn label_words(label: &Text) -> impl Iterator<Item = Text> + '_ {
    let mut words = subwords(label).take(MAX_SUBWORDS).peekable();
    let whole = (words.peek().is_none() && !label.is_empty()).then(|| label.clone());
    words.chain(whole)
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VocabularyLimits {
    pub subwords: usize,
    pub hashed_subwords: std::num::NonZeroU32,
    pub open_tokens: usize,
}

/// Gathers a [`Vocabulary`] from examples.
#[derive(Default)]
pub struct VocabularyCounts {
    node_types: BTreeSet<Text>,
    features: BTreeSet<Text>,
    edge_types: BTreeSet<Text>,
    subwords: FxHashMap<Text, u32>,
    open_tokens: FxHashMap<Text, u32>,
}

impl VocabularyCounts {
    /// `open` says whether the example's output draws on the open vocabulary.
    pub fn add(&mut self, example: &Example, open: bool) {
        let (nodes, edges) = (&example.graph.nodes, &example.graph.edges);
        self.node_types.extend(nodes.iter().map(|node| node.kind.clone()));
        self.features.extend(nodes.iter().flat_map(|node| node.features.iter().cloned()));
        self.edge_types.extend(edges.iter().map(|edge| edge.kind.clone()));
        let distinct: BTreeSet<Text> = nodes.iter().flat_map(|node| label_words(&node.label)).collect();
        distinct.into_iter().for_each(|word| *self.subwords.entry(word).or_default() += 1);
        for token in example.output.iter().filter(|_| open).filter_map(Element::as_token) {
            *self.open_tokens.entry(token.into()).or_default() += 1;
        }
    }

    pub fn finish(
        mut self,
        named_tokens: impl IntoIterator<Item = &'static str>,
        limits: VocabularyLimits,
    ) -> Vocabulary {
        let named: BTreeSet<Text> = named_tokens.into_iter().chain([DONE]).map(Text::const_new).collect();
        self.open_tokens.retain(|token, _| !named.contains(token));
        let sorted = |texts: BTreeSet<Text>| Table::from(Vec::from_iter(texts));
        Vocabulary {
            node_types: sorted(self.node_types),
            features: sorted(self.features),
            subwords: commonest(self.subwords, limits.subwords).collect::<Vec<_>>().into(),
            hashed_subwords: limits.hashed_subwords,
            edge_types: sorted(self.edge_types),
            named_tokens: named.len() as u32,
            tokens: named
                .into_iter()
                .chain(commonest(self.open_tokens, limits.open_tokens))
                .collect::<Vec<_>>()
                .into(),
        }
    }
}

/// At most `limit` of the texts that were seen more than once.
fn commonest(counts: FxHashMap<Text, u32>, limit: usize) -> impl Iterator<Item = Text> {
    let mut counts: Vec<(Text, u32)> = counts.into_iter().filter(|(_, count)| *count > 1).collect();
    counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    counts.into_iter().take(limit).map(|(text, _)| text)
}
