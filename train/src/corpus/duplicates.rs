//! Finds functions that are the same as another, or nearly so.
//!
//! A function is compared by its syntax nodes, without its docstring, annotations and decorators
//! and with its variables unnamed. So an older version, a renamed copy or a copy with an injected
//! bug all count. MinHash finds the candidates, and their Jaccard similarity decides.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use tocopo_graph::{Function, Kind};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

const NEAR: f64 = 0.7;

// A pair with a similarity of 0.7 shares a band with probability 1 - (1 - 0.7³)¹⁶ = 0.9988.
const BANDS: u64 = 16;
const ROWS: u64 = 3;

pub struct Sketch {
    /// Equal for functions that differ only in layout, name, docstring, annotations and decorators.
    pub exact: u64,
    /// The hashes of each three nodes in a row, in order.
    shingles: Vec<u64>,
    bands: Vec<u64>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Sketch {
    pub fn of(function: &Function) -> Self {
        let nodes = function.tree().nodes().iter().enumerate().skip(1);
        let nodes = nodes
            .filter(|(_, node)| !matches!(node.kind, Kind::Docstring | Kind::Annotation | Kind::Decorator));
        let (mut named, mut unnamed) = (Vec::new(), vec![0, 0]);
        for (id, node) in nodes {
            let shape = (node.kind as u64) << 8 | node.role as u64;
            named.push(xxh3_64_with_seed(node.label.as_bytes(), shape));
            unnamed.push(xxh3_64_with_seed(
                if function.is_variable(id) { b"" } else { node.label.as_bytes() },
                shape,
            ));
        }
        let mut shingles: Vec<u64> = unnamed
            .windows(3)
            .map(|three| three[0] ^ three[1].rotate_left(21) ^ three[2].rotate_left(42))
            .collect();
        shingles.sort_unstable();
        shingles.dedup();
        let least = |seed: u64| {
            shingles.iter().map(|shingle| xxh3_64_with_seed(&shingle.to_le_bytes(), seed)).min().unwrap_or(0)
        };
        let bands = (0..BANDS)
            .map(|band| (0..ROWS).fold(band, |key, row| key.rotate_left(21) ^ least(band * ROWS + row)))
            .collect();
        Self { exact: hash(named), shingles, bands }
    }
}

#[derive(Default)]
pub struct NearIndex {
    shingles: Vec<Vec<u64>>,
    by_band: FxHashMap<u64, Vec<usize>>,
}

impl NearIndex {
    pub fn insert(&mut self, sketch: Sketch) {
        sketch.bands.iter().for_each(|&band| self.by_band.entry(band).or_default().push(self.shingles.len()));
        self.shingles.push(sketch.shingles);
    }

    pub fn has_near(&self, sketch: &Sketch) -> bool {
        let mut candidates = sketch.bands.iter().filter_map(|band| self.by_band.get(band)).flatten();
        candidates.any(|&candidate| is_near(&self.shingles[candidate], &sketch.shingles))
    }
}

fn is_near(a: &[u64], b: &[u64]) -> bool {
    (a.len().min(b.len()) as f64) >= NEAR * a.len().max(b.len()) as f64 && {
        let shared = a.iter().filter(|shingle| b.binary_search(shingle).is_ok()).count();
        shared as f64 >= NEAR * (a.len() + b.len() - shared) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_copy_is_near_and_other_code_is_not() {
        let sketch = |source: &str| Sketch::of(&Function::parse(source).unwrap());
        let original = "def load(path, mode):\n    with open(path, mode) as f:\n        data = json.load(f)\n    \
                        for key in sorted(data):\n        data[key] = clean(data[key], strict=True)\n    \
                        log.info('loaded', path)\n    return data";
        let mut index = NearIndex::default();
        index.insert(sketch(original));
        let edited = original
            .replace("data", "d")
            .replace("mode):\n", "mode: str):\n    'Loads.'\n")
            .replace("info", "debug");
        assert!(index.has_near(&sketch(&edited)));
        assert!(!index.has_near(&sketch(
            "def save(path, data):\n    with open(path, 'w') as f:\n        json.dump(data, f)"
        )));
    }
}
