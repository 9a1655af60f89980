//! An inverted index of graphs, searched by the cosine of their TF-IDF vectors.

use rustc_hash::FxHashMap;
use tocopo_graph::{Graph, Text, subwords};

/// How many postings a search reads to find candidates, from its rarest word on.
const MAX_POSTINGS: usize = 20_000;
/// How many of the best candidates are compared in full.
const MAX_COMPARED: usize = 32;
/// How many candidates are kept. It is more than are compared, as some turn out to be too similar.
const MAX_CANDIDATES: usize = 256;

/// The subwords of a graph's labels, and how often each occurs.
pub struct BagOfWords(FxHashMap<Text, u32>);

impl BagOfWords {
    pub fn of(graph: &Graph) -> Self {
        let mut counts = FxHashMap::default();
        for word in graph.nodes.iter().flat_map(|node| subwords(&node.label)) {
            *counts.entry(word).or_default() += 1;
        }
        Self(counts)
    }

    fn frequencies(self) -> impl Iterator<Item = (Text, f32)> {
        self.0
            .into_iter()
            .map(|(word, count)| (word, 1.0 + (count as f32).ln()))
    }
}

struct Posting {
    document: u32,
    weight: f32,
}

#[derive(Default)]
pub struct TfIdfIndexBuilder(TfIdfIndex);

impl TfIdfIndexBuilder {
    /// Documents are numbered from 0, as they come.
    pub fn add(&mut self, bag: BagOfWords) {
        let TfIdfIndex { postings, documents } = &mut self.0;
        for (word, weight) in bag.frequencies() {
            postings.entry(word).or_default().push(Posting {
                document: *documents as u32,
                weight,
            });
        }
        *documents += 1;
    }

    pub fn finish(self) -> TfIdfIndex {
        let TfIdfIndex {
            mut postings,
            documents,
        } = self.0;
        let mut squares = vec![0.0; documents];
        for list in postings.values_mut() {
            let idf = idf(list.len(), documents);
            for Posting { document, weight } in list {
                *weight *= idf;
                squares[*document as usize] += weight.powi(2);
            }
        }
        for Posting { document, weight } in postings.values_mut().flatten() {
            *weight /= squares[*document as usize].sqrt();
        }
        TfIdfIndex { postings, documents }
    }
}

/// The smoothed inverse document frequency.
fn idf(document_frequency: usize, documents: usize) -> f32 {
    1.0 + ((1 + documents) as f32 / (1 + document_frequency) as f32).ln()
}

#[derive(Default)]
pub struct TfIdfIndex {
    /// Each list is in the order of its documents, whose vectors have length 1.
    postings: FxHashMap<Text, Vec<Posting>>,
    documents: usize,
}

/// A sum for each document. All are 0 between searches.
#[derive(Default)]
pub struct ScoreAccumulator(Vec<f32>);

/// A word of a query: its weight there, and the documents that hold it.
type QueryTerm<'a> = (f32, &'a [Posting]);

impl TfIdfIndex {
    /// The allowed document that is most similar without exceeding `max_similarity`, and its similarity.
    pub fn nearest(
        &self,
        bag: BagOfWords,
        max_similarity: f32,
        is_allowed: impl Fn(usize) -> bool,
        scratch: &mut ScoreAccumulator,
    ) -> Option<(usize, f32)> {
        let best_first = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let terms = self.terms(bag);
        let mut candidates = self.candidates(&terms, scratch);
        candidates.retain(|&(document, least)| least <= max_similarity && is_allowed(document));
        if candidates.len() > MAX_CANDIDATES {
            candidates.select_nth_unstable_by(MAX_CANDIDATES, best_first);
            candidates.truncate(MAX_CANDIDATES);
        }
        candidates.sort_unstable_by(best_first);
        let compared = candidates
            .into_iter()
            .map(|(document, _)| (document, cosine(&terms, document)));
        compared
            .filter(|&(_, similarity)| similarity <= max_similarity)
            .take(MAX_COMPARED)
            .min_by(best_first)
    }

    /// The query's terms. The rarest come first, since a search may stop before it has read them all.
    fn terms(&self, bag: BagOfWords) -> Vec<QueryTerm<'_>> {
        let mut terms = Vec::from_iter(bag.frequencies().map(|(word, frequency)| {
            let list = self.postings.get(&word).map_or(&[][..], Vec::as_slice);
            (frequency * idf(list.len(), self.documents), list)
        }));
        terms.sort_by_key(|(_, list)| list.len());
        let length = terms
            .iter()
            .map(|(weight, _)| weight * weight)
            .sum::<f32>()
            .sqrt();
        terms.iter_mut().for_each(|(weight, _)| *weight /= length);
        terms
    }

    /// The documents among the first [`MAX_POSTINGS`] postings, each with a lower bound on its similarity.
    fn candidates(
        &self,
        terms: &[QueryTerm],
        ScoreAccumulator(sums): &mut ScoreAccumulator,
    ) -> Vec<(usize, f32)> {
        sums.resize(self.documents, 0.0);
        let postings = terms
            .iter()
            .flat_map(|&(weight, list)| list.iter().map(move |posting| (weight, posting)));
        let mut seen = Vec::new();
        for (weight, posting) in postings.take(MAX_POSTINGS) {
            let document = posting.document as usize;
            if sums[document] == 0.0 {
                seen.push(document);
            }
            sums[document] += weight * posting.weight;
        }
        seen.into_iter()
            .map(|document| (document, std::mem::take(&mut sums[document]).min(1.0)))
            .collect()
    }
}

fn cosine(terms: &[QueryTerm], document: usize) -> f32 {
    let product = |&(weight, list): &QueryTerm| {
        let at = list
            .binary_search_by_key(&document, |posting| posting.document as usize)
            .ok()?;
        Some(weight * list[at].weight)
    };
    terms.iter().filter_map(product).sum::<f32>().min(1.0)
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    use super::*;

    const WORDS: usize = 300;

    /// The counts of 40 words, drawn by Zipf's law.
    fn document(seed: u64) -> Vec<u32> {
        let mut counts = vec![0; WORDS];
        for draw in 0..40u8 {
            let uniform = (xxh3_64_with_seed(&[draw], seed) % 10_000) as f64 / 10_000.0;
            counts[(WORDS as f64).powf(uniform) as usize] += 1;
        }
        counts
    }

    fn bag(counts: &[u32]) -> BagOfWords {
        let present = counts.iter().enumerate().filter(|&(_, &count)| count > 0);
        BagOfWords(
            present
                .map(|(word, &count)| (word.to_string().into(), count))
                .collect(),
        )
    }

    #[test]
    fn a_search_beyond_its_budget_agrees_with_brute_force() {
        let documents: Vec<_> = (0..3000).map(document).collect();
        let mut builder = TfIdfIndexBuilder::default();
        documents.iter().for_each(|counts| builder.add(bag(counts)));
        let index = builder.finish();

        let frequencies =
            Vec::from_iter((0..WORDS).map(|word| documents.iter().filter(|d| d[word] > 0).count()));
        let vector = |counts: &Vec<u32>| {
            let weight = |(&count, &frequency): (&u32, &usize)| match count {
                0 => 0.0,
                _ => (1.0 + f64::from(count).ln()) * (1.0 + (3001.0 / (1.0 + frequency as f64)).ln()),
            };
            let weights = Vec::from_iter(counts.iter().zip(&frequencies).map(weight));
            let length = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
            Vec::from_iter(weights.iter().map(|weight| weight / length))
        };
        let vectors: Vec<_> = documents.iter().map(vector).collect();

        let mut scratch = ScoreAccumulator::default();
        for query in (5000..5020).map(document) {
            assert!(
                index
                    .terms(bag(&query))
                    .iter()
                    .map(|(_, list)| list.len())
                    .sum::<usize>()
                    > MAX_POSTINGS
            );
            let ours = vector(&query);
            let cosines = vectors
                .iter()
                .map(|other| other.iter().zip(&ours).map(|(a, b)| a * b).sum::<f64>());
            let (best, cosine) = cosines.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            let (found, similarity) = index.nearest(bag(&query), 1.0, |_| true, &mut scratch).unwrap();
            assert_eq!(found, best);
            assert!((f64::from(similarity) - cosine).abs() < 1e-5);
        }
    }
}
