//! Finds near-duplicates. MinHash finds the candidates, and their Jaccard similarity decides.

use rustc_hash::FxHashMap;
use tocopo_graph::{Example, Graph, Node};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The Jaccard similarity from which two sets are near.
const MIN_SIMILARITY: f64 = 0.7;

/// Sets of similarity s become candidates with probability 1 - (1 - s^rows)^bands.
#[derive(Clone, Copy)]
pub struct Banding {
    pub bands: u64,
    pub rows: u64,
}

/// A set of hashes, ready to be compared with others of the same [`Banding`].
pub struct MinHashedSet {
    /// They are sorted, so that two sets can be compared by binary search.
    hashes: Vec<u64>,
    bands: Vec<u64>,
}

impl MinHashedSet {
    pub fn new(mut hashes: Vec<u64>, Banding { bands, rows }: Banding) -> Self {
        hashes.sort_unstable();
        hashes.dedup();
        let min_hash = |seed: u64| {
            hashes
                .iter()
                .map(|hash| xxh3_64_with_seed(&hash.to_le_bytes(), seed))
                .min()
                .unwrap_or(0)
        };
        let bands = (0..bands)
            .map(|band| (0..rows).fold(band, |key, row| key.rotate_left(21) ^ min_hash(band * rows + row)))
            .collect();
        Self { hashes, bands }
    }
}

#[derive(Default)]
pub struct MinHashIndex {
    sets: Vec<Vec<u64>>,
    by_band: FxHashMap<u64, Vec<usize>>,
}

impl MinHashIndex {
    pub fn insert(&mut self, MinHashedSet { hashes, bands }: MinHashedSet) {
        bands
            .into_iter()
            .for_each(|band| self.by_band.entry(band).or_default().push(self.sets.len()));
        self.sets.push(hashes);
    }

    pub fn has_near(&self, MinHashedSet { hashes, bands }: &MinHashedSet) -> bool {
        let mut candidates = bands.iter().filter_map(|band| self.by_band.get(band)).flatten();
        candidates.any(|&candidate| is_near(&self.sets[candidate], hashes))
    }
}

/// Whether the Jaccard similarity of two sorted sets is at least [`MIN_SIMILARITY`].
fn is_near(a: &[u64], b: &[u64]) -> bool {
    let smaller = a.len().min(b.len()) as f64;
    let larger = a.len().max(b.len()) as f64;
    if smaller < MIN_SIMILARITY * larger {
        return false;
    }
    let shared = a.iter().filter(|hash| b.binary_search(hash).is_ok()).count();
    let union = a.len() + b.len() - shared;
    shared as f64 >= MIN_SIMILARITY * union as f64
}

/// Compares examples by their graphs' labels, as a multiset: some formats keep no order of nodes.
#[derive(Default)]
pub struct NearDuplicateGraphs(MinHashIndex);

impl NearDuplicateGraphs {
    /// This finds 99.7% of the pairs whose similarity is 0.7. The bands are long because unrelated code
    /// shares many labels.
    const BANDING: Banding = Banding { bands: 32, rows: 5 };

    pub fn insert(&mut self, example: &Example) {
        self.0
            .insert(MinHashedSet::new(labels(&example.graph), Self::BANDING));
    }

    pub fn has_near(&self, example: &Example) -> bool {
        self.0
            .has_near(&MinHashedSet::new(labels(&example.graph), Self::BANDING))
    }
}

/// Whether the label is more than punctuation or the node's type again, which all code shares.
pub(crate) fn is_informative(node: &Node) -> bool {
    node.label != node.kind && node.label.chars().any(char::is_alphanumeric)
}

/// A sorted hash for each occurrence of an informative label, or of any label in a graph that has none.
fn labels(graph: &Graph) -> Vec<u64> {
    let takes_all = !graph.nodes.iter().any(is_informative);
    let nodes = graph
        .nodes
        .iter()
        .filter(|node| takes_all || is_informative(node));
    let mut occurrences: FxHashMap<&str, u64> = FxHashMap::default();
    let mut hashes = Vec::from_iter(nodes.map(|node| {
        let occurrence = occurrences
            .entry(&node.label)
            .and_modify(|count| *count += 1)
            .or_default();
        xxh3_64(node.label.as_bytes()).wrapping_add(*occurrence)
    }));
    hashes.sort_unstable();
    hashes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(labels: &str) -> Example {
        let mut example = Example::default();
        for label in labels.split(' ') {
            example.graph.add_node("leaf", label, Vec::new());
        }
        example
    }

    #[test]
    fn graphs_are_near_when_most_of_their_informative_labels_are_shared() {
        for (a, b, expected) in [
            ("a b c d e f g h i j", "j i h g f e d c b a", true),
            ("a b c d e f g h i j", "a b c d e f g h i x", true),
            ("a b c d e f g h i j", "a b c d e f g h x y", false),
            ("a a a a b", "a b b b b", false),
            (
                "f ( ( ( , , ) ) ) leaf leaf",
                "g ( ( ( , , ) ) ) leaf leaf",
                false,
            ),
            ("+ -", "- +", true),
            ("+ -", "* /", false),
        ] {
            let mut index = NearDuplicateGraphs::default();
            index.insert(&example(a));
            assert_eq!(index.has_near(&example(b)), expected, "{a} and {b}");
        }
    }

    #[test]
    fn bands_miss_few_pairs_at_the_threshold() {
        let set = |start: u64| MinHashedSet::new((start..start + 17).collect(), NearDuplicateGraphs::BANDING);
        let mut index = MinHashIndex::default();
        (0..200).for_each(|pair| index.insert(set(100 * pair)));
        let found = |shift: u64| {
            (0..200)
                .filter(|pair| index.has_near(&set(100 * pair + shift)))
                .count()
        };
        assert!(found(3) >= 197, "14 of 20 are shared");
        assert_eq!(found(4), 0, "13 of 21 are shared");
    }
}
