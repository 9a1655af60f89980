//! Finds functions that are the same as another, or nearly so.
//!
//! A function is compared by its syntax nodes, without its docstring, annotations and decorators
//! and with its variables unnamed. So an older version, a renamed copy or a copy with an injected
//! bug all count.

use std::hash::{Hash, Hasher};

use tocopo_datasets::duplicates::{Banding, MinHashIndex, MinHashedSet};
use tocopo_python::{Function, Kind};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

// A pair with a similarity of 0.7 shares a band with probability 1 - (1 - 0.7³)¹⁶ = 0.9988.
const BANDING: Banding = Banding { bands: 16, rows: 3 };

pub struct FunctionSketch {
    /// Equal for functions that differ only in layout, name, docstring, annotations and decorators.
    pub exact: u64,
    /// A hash of each run of three nodes, with the variables unnamed.
    shingles: MinHashedSet,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl FunctionSketch {
    pub fn of(function: &Function) -> Self {
        let nodes = function.tree().nodes().iter().enumerate().skip(1);
        let nodes = nodes
            .filter(|(_, node)| !matches!(node.kind, Kind::Docstring | Kind::Annotation | Kind::Decorator));
        let mut named = Vec::new();
        let mut unnamed = vec![0, 0];
        for (id, node) in nodes {
            let shape = (node.kind as u64) << 8 | node.role as u64;
            named.push(xxh3_64_with_seed(node.label.as_bytes(), shape));
            unnamed.push(xxh3_64_with_seed(
                if function.is_variable(id) {
                    b""
                } else {
                    node.label.as_bytes()
                },
                shape,
            ));
        }
        let shingles = unnamed
            .windows(3)
            .map(|three| three[0] ^ three[1].rotate_left(21) ^ three[2].rotate_left(42))
            .collect();
        Self {
            exact: hash(named),
            shingles: MinHashedSet::new(shingles, BANDING),
        }
    }
}

#[derive(Default)]
pub struct NearDuplicateFunctions(MinHashIndex);

impl NearDuplicateFunctions {
    pub fn insert(&mut self, sketch: FunctionSketch) {
        self.0.insert(sketch.shingles);
    }

    pub fn has_near(&self, sketch: &FunctionSketch) -> bool {
        self.0.has_near(&sketch.shingles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_copy_is_near_and_other_code_is_not() {
        let sketch = |source: &str| FunctionSketch::of(&Function::parse(source).unwrap());
        let original = "def load(path, mode):\n    with open(path, mode) as f:\n        data = json.load(f)\n    \
                        for key in sorted(data):\n        data[key] = clean(data[key], strict=True)\n    \
                        log.info('loaded', path)\n    return data";
        let mut index = NearDuplicateFunctions::default();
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
