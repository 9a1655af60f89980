//! Turns a graph's and an output's text into the numbers that the network reads.

mod counts;
mod growth;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tocopo_graph::{Allowed, Element, Graph, NodeIndex, TASK_NODE, Text, Tokens, spelling, subwords};
use xxhash_rust::xxh3::xxh3_64;

pub use self::counts::{VocabularyCounts, VocabularyLimits};

/// How many of a label's subwords are embedded, and how many pieces of a subword that is not in the table.
const MAX_SUBWORDS: usize = 5;
const MAX_PIECES: usize = 4;

/// The most characters in a piece.
pub const PIECE_LENGTH: usize = 16;

/// Without pointers, this many nodes have a token that stands for their position.
const POSITION_TOKENS: u32 = 1024;

/// A list of distinct texts, each known by its index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Text>", into = "Vec<Text>")]
struct StringTable {
    texts: Vec<Text>,
    indices: FxHashMap<Text, u32>,
}

impl From<Vec<Text>> for StringTable {
    fn from(texts: Vec<Text>) -> Self {
        Self {
            indices: texts.iter().cloned().zip(0..).collect(),
            texts,
        }
    }
}

impl From<StringTable> for Vec<Text> {
    fn from(table: StringTable) -> Self {
        table.texts
    }
}

impl StringTable {
    fn get(&self, text: &str) -> Option<u32> {
        self.indices.get(text).copied()
    }

    fn len(&self) -> u32 {
        self.texts.len() as u32
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    node_types: StringTable,
    features: StringTable,
    subwords: StringTable,
    /// Subwords outside the table share this many embeddings, by hash.
    hashed_subwords: std::num::NonZeroU32,
    edge_types: StringTable,
    /// The tokens that tasks name, and then the open ones.
    tokens: StringTable,
    named_tokens: u32,
    /// Whether both tables hold pieces, from which rare subwords and tokens are put together.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pieces: bool,
    #[serde(default, skip_serializing_if = "Mechanisms::are_all_on")]
    mechanisms: Mechanisms,
}

/// What the decoder has besides tokens. Turning one off is for ablations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mechanisms {
    /// Without copies, a label can only be produced if it is a token of the vocabulary.
    pub copies: bool,
    /// Without pointers, a node is named by a token for its position.
    pub pointers: bool,
}

impl Default for Mechanisms {
    fn default() -> Self {
        Self {
            copies: true,
            pointers: true,
        }
    }
}

impl Mechanisms {
    fn are_all_on(&self) -> bool {
        self.copies && self.pointers
    }
}

/// A graph whose text has been replaced by indices into the vocabulary.
#[derive(Clone, Debug)]
pub struct Encoded {
    /// For each node, the rows of the embedding table that it sums.
    pub(crate) symbols: Vec<Vec<u32>>,
    /// Source, destination and relation, with each edge also reversed. They are sorted by source.
    pub(crate) edges: Vec<[u32; 3]>,
    pub(crate) labels: Vec<Text>,
    /// The node that the decoder starts from.
    pub(crate) start: NodeIndex,
}

impl Encoded {
    pub fn nodes(&self) -> usize {
        self.symbols.len()
    }

    /// The source, destination and relation of each edge that leaves one of `nodes`.
    pub(crate) fn edges_from(&self, nodes: std::ops::Range<NodeIndex>) -> &[[u32; 3]] {
        let first_from = |node| self.edges.partition_point(|&[src, ..]| src < node);
        &self.edges[first_from(nodes.start)..first_from(nodes.end)]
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
        2 * self.edge_types.texts.len().max(1)
    }

    pub fn tokens(&self) -> usize {
        self.tokens.texts.len()
            + if self.mechanisms.pointers {
                0
            } else {
                POSITION_TOKENS as usize
            }
    }

    pub fn mechanisms(&self) -> Mechanisms {
        self.mechanisms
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

    /// The token that stands for `element`, if there is one.
    pub(crate) fn token_of(&self, element: &Element) -> Option<u32> {
        match *element {
            Element::Token(ref text) => self.token(text),
            Element::Class(ref name) => self.token(&spelling::class(name)),
            Element::Pointer(node) => {
                (!self.mechanisms.pointers && node < POSITION_TOKENS).then(|| self.tokens.len() + node)
            }
        }
    }

    /// Whether a task names this token, as opposed to its being learned from data.
    pub(crate) fn is_named(&self, text: &str) -> bool {
        self.token(text).is_some_and(|token| token < self.named_tokens)
    }

    /// Node types, features and edge types that are not in the vocabulary are left out.
    pub fn encode(&self, graph: &Graph) -> Encoded {
        let first_feature = 1 + self.node_types.len();
        let first_subword = first_feature + self.features.len();
        let symbols = graph.nodes.iter().map(|node| {
            let mut symbols = Vec::with_capacity(1 + node.features.len() + MAX_SUBWORDS);
            symbols.extend(self.node_types.get(&node.kind).map(|index| 1 + index));
            symbols.extend(
                node.features
                    .iter()
                    .filter_map(|feature| Some(first_feature + self.features.get(feature)?)),
            );
            for word in label_words(&node.label) {
                self.subword_rows(&word, |row| symbols.push(first_subword + row));
            }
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
            start: graph
                .nodes
                .iter()
                .rposition(|node| node.kind == TASK_NODE)
                .unwrap_or(0) as NodeIndex,
        }
    }

    /// Calls `row` with the word's row among the subwords. A word that has none gets the rows of its
    /// pieces, or failing that a row chosen by its hash.
    fn subword_rows(&self, mut word: &str, mut row: impl FnMut(u32)) {
        for _ in 0..if self.pieces { MAX_PIECES } else { 1 } {
            let whole = self.subwords.get(word).map(|index| (index, ""));
            let piece = || splits(word).find_map(|(piece, rest)| Some((self.subwords.get(piece)?, rest)));
            let Some((index, rest)) = whole.or_else(|| self.pieces.then(piece)?) else {
                let hash = xxh3_64(word.as_bytes()) % u64::from(self.hashed_subwords.get());
                return row(self.subwords.len() + hash as u32);
            };
            row(index);
            word = rest;
            if word.is_empty() {
                return;
            }
        }
    }

    /// Rewrites `output` as the decoder must produce it, with classes as tokens and rare tokens in pieces.
    /// Gives `None` if a token cannot be put together from the pieces.
    pub fn spell(&self, graph: &Encoded, output: &[Element]) -> Option<Vec<Element>> {
        let mut spelled = Vec::with_capacity(output.len());
        for element in output {
            let last = match element {
                Element::Pointer(_) => element.clone(),
                Element::Class(name) => Element::Token(spelling::class(name)),
                Element::Token(text) if !spelling::is_plain(text) => return None,
                Element::Token(text) if self.mechanisms.copies && graph.labels.contains(text) => {
                    element.clone()
                }
                Element::Token(text) => {
                    let mut rest = text.as_str();
                    while self.token(rest).is_none() {
                        let mut pieces = splits(rest).map(|(piece, rest)| (spelling::continued(piece), rest));
                        let piece;
                        (piece, rest) = pieces.find(|(piece, _)| self.token(piece).is_some())?;
                        spelled.push(Element::Token(piece));
                    }
                    Element::token(rest)
                }
            };
            spelled.push(last);
        }
        Some(spelled)
    }

    /// The choices that `allowed` leaves to this model, with the tokens that it names first.
    pub fn choices(&self, graph: &Encoded, allowed: &Allowed) -> Vec<Choice> {
        let (named, open) = match &allowed.tokens {
            Tokens::Only(named) => (named, 0..0),
            Tokens::OpenAnd(named) => (named, self.named_tokens..self.tokens.len()),
        };
        let tokens = named.iter().filter_map(|token| self.token(token)).chain(open);
        let mut choices = Vec::from_iter(tokens.map(Choice::Token));
        for &node in &allowed.copies {
            if self.mechanisms.copies {
                choices.push(Choice::Copy(node));
            } else if let Some(token) = self.token(&graph.labels[node as usize]).map(Choice::Token) {
                choices.extend((!choices.contains(&token)).then_some(token));
            }
        }
        choices.extend(
            allowed
                .pointers
                .iter()
                .filter_map(|&node| match self.mechanisms.pointers {
                    true => Some(Choice::Pointer(node)),
                    false => self.token_of(&Element::Pointer(node)).map(Choice::Token),
                }),
        );
        choices
    }

    /// Those of `choices` that produce `element`.
    pub fn producing_choices(&self, graph: &Encoded, choices: &[Choice], element: &Element) -> Vec<Choice> {
        let token = self.token_of(element);
        let produces = |choice: &Choice| match *choice {
            Choice::Token(own) => token == Some(own),
            Choice::Copy(node) => element.as_token() == Some(&graph.labels[node as usize]),
            Choice::Pointer(node) => *element == Element::Pointer(node),
        };
        choices.iter().copied().filter(produces).collect()
    }

    /// The element that `choice` produces.
    pub fn element(&self, graph: &Encoded, choice: Choice) -> Element {
        match choice {
            Choice::Token(token) => match self.tokens.texts.get(token as usize) {
                Some(text) => Element::Token(text.clone()),
                None => Element::Pointer(token - self.tokens.len()),
            },
            Choice::Copy(node) => Element::Token(graph.labels[node as usize].clone()),
            Choice::Pointer(node) => Element::Pointer(node),
        }
    }
}

/// The ways to take a piece off the front of `text` and leave some, longest piece first.
fn splits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let ends = Vec::from_iter(text.char_indices().skip(1).take(PIECE_LENGTH).map(|(end, _)| end));
    ends.into_iter().rev().map(|end| text.split_at(end))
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
