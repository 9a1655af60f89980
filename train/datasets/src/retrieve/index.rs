//! An inverted index of graphs, searched by the cosine of their TF-IDF vectors.

use rustc_hash::FxHashMap;
use tocopo_graph::{Graph, Text, subwords};

/// How many postings a search reads to find candidates, from its rarest word on.
const BUDGET: usize = 20_000;
/// How many of the best candidates are compared in full.
const FINALISTS: usize = 32;
/// How many may be tried for that, as some turn out to be too similar.
const SHORTLIST: usize = 256;

/// The subwords of a graph's labels, and how often each occurs.
pub struct Bag(FxHashMap<Text, u32>);

impl Bag {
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
pub struct Builder(Index);

impl Builder {
    /// Documents are numbered from 0, as they come.
    pub fn add(&mut self, bag: Bag) {
        let Index { postings, documents } = &mut self.0;
        for (word, weight) in bag.frequencies() {
            postings.entry(word).or_default().push(Posting {
                document: *documents as u32,
                weight,
            });
        }
        *documents += 1;
    }

    pub fn finish(self) -> Index {
        let Index {
            mut postings,
            documents,
        } = self.0;
        let mut squares = vec![0.0; documents];
        for list in postings.values_mut() {
            let rarity = rarity(list.len(), documents);
            for Posting { document, weight } in list {
                *weight *= rarity;
                squares[*document as usize] += weight.powi(2);
            }
        }
        for Posting { document, weight } in postings.values_mut().flatten() {
            *weight /= squares[*document as usize].sqrt();
        }
        Index { postings, documents }
    }
}

/// The smoothed inverse document frequency.
fn rarity(holders: usize, documents: usize) -> f32 {
    1.0 + ((1 + documents) as f32 / (1 + holders) as f32).ln()
}

#[derive(Default)]
pub struct Index {
    /// Each list is in the order of its documents, whose vectors have length 1.
    postings: FxHashMap<Text, Vec<Posting>>,
    documents: usize,
}

/// A sum for each document. All are 0 between searches.
#[derive(Default)]
pub struct Scratch(Vec<f32>);

/// A word of a query: its weight there, and the documents that hold it.
type Term<'a> = (f32, &'a [Posting]);

impl Index {
    /// The allowed document that is most similar without exceeding `ceiling`, and its similarity.
    pub fn nearest(
        &self,
        bag: Bag,
        ceiling: f32,
        is_allowed: impl Fn(usize) -> bool,
        scratch: &mut Scratch,
    ) -> Option<(usize, f32)> {
        let best_first = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let terms = self.terms(bag);
        let mut candidates = self.candidates(&terms, scratch);
        candidates.retain(|&(document, least)| least <= ceiling && is_allowed(document));
        if candidates.len() > SHORTLIST {
            candidates.select_nth_unstable_by(SHORTLIST, best_first);
            candidates.truncate(SHORTLIST);
        }
        candidates.sort_unstable_by(best_first);
        let compared = candidates
            .into_iter()
            .map(|(document, _)| (document, cosine(&terms, document)));
        compared
            .filter(|&(_, similarity)| similarity <= ceiling)
            .take(FINALISTS)
            .min_by(best_first)
    }

    /// Rarest first.
    fn terms(&self, bag: Bag) -> Vec<Term<'_>> {
        let mut terms = Vec::from_iter(bag.frequencies().map(|(word, frequency)| {
            let list = self.postings.get(&word).map_or(&[][..], Vec::as_slice);
            (frequency * rarity(list.len(), self.documents), list)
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

    /// The documents met within the budget, each with a lower bound on its similarity.
    fn candidates(&self, terms: &[Term], Scratch(sums): &mut Scratch) -> Vec<(usize, f32)> {
        sums.resize(self.documents, 0.0);
        let postings = terms
            .iter()
            .flat_map(|&(weight, list)| list.iter().map(move |posting| (weight, posting)));
        let mut met = Vec::new();
        for (weight, posting) in postings.take(BUDGET) {
            let document = posting.document as usize;
            if sums[document] == 0.0 {
                met.push(document);
            }
            sums[document] += weight * posting.weight;
        }
        met.into_iter()
            .map(|document| (document, std::mem::take(&mut sums[document]).min(1.0)))
            .collect()
    }
}

fn cosine(terms: &[Term], document: usize) -> f32 {
    let product = |&(weight, list): &Term| {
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

    fn bag(counts: &[u32]) -> Bag {
        let present = counts.iter().enumerate().filter(|&(_, &count)| count > 0);
        Bag(present
            .map(|(word, &count)| (word.to_string().into(), count))
            .collect())
    }

    #[test]
    fn a_search_beyond_its_budget_agrees_with_brute_force() {
        let documents: Vec<_> = (0..3000).map(document).collect();
        let mut builder = Builder::default();
        documents.iter().for_each(|counts| builder.add(bag(counts)));
        let index = builder.finish();

        let holders = Vec::from_iter((0..WORDS).map(|word| documents.iter().filter(|d| d[word] > 0).count()));
        let vector = |counts: &Vec<u32>| {
            let weight = |(&count, &holders): (&u32, &usize)| match count {
                0 => 0.0,
                _ => (1.0 + f64::from(count).ln()) * (1.0 + (3001.0 / (1.0 + holders as f64)).ln()),
            };
            let weights = Vec::from_iter(counts.iter().zip(&holders).map(weight));
            let length = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
            Vec::from_iter(weights.iter().map(|weight| weight / length))
        };
        let vectors: Vec<_> = documents.iter().map(vector).collect();

        let mut scratch = Scratch::default();
        for query in (5000..5020).map(document) {
            assert!(
                index
                    .terms(bag(&query))
                    .iter()
                    .map(|(_, list)| list.len())
                    .sum::<usize>()
                    > BUDGET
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
