//! How easily one name is written for another.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Usage;
use crate::build::names::{MAX_STEMS, each_stem};

/// Names that are less alike than this are siblings only if they have something else in common.
pub(super) const ALIKE: f32 = 0.5;

/// Words that take each other's place in names, as stems.
const COUNTERPARTS: &str = "x y z|width height depth|min max|left right|top bottom|start end stop begin|first last|\
    src dst source dest destination target|in out|input output|old new|prev previou next|before after|lower upper|\
    low high|row col column|key value|lat lon latitude longitude|encode decode|encrypt decrypt|read write|get set|\
    load save dump|open close|add remove|enable disable|show hide|send recv receive|push pop|request response|\
    parent child|local remote|client server|train test|horizontal vertical|success failure|on off|up down";

/// Built-in functions that are mistaken for each other, which a file need not mention.
const FUNCTIONS: &str = "min max|any all|isinstance issubclass|sorted reversed|len sum|int float";
/// The same for the methods and functions of the standard library and of NumPy.
const METHODS: &str = "strip lstrip rstrip|startswith endswith|append extend|append add|keys values items|encode decode|\
    upper lower|split rsplit|find rfind|partition rpartition|ljust rjust|load loads|dump dumps|readline readlines|\
    match search|floor ceil|sin cos|min max|argmin argmax|any all|zeros ones|dirname basename|isfile isdir|\
    remove pop|union intersection|strftime strptime|assertTrue assertFalse|assertIn assertNotIn";

fn groups(table: &'static str) -> impl Iterator<Item = std::str::Split<'static, char>> {
    table.split('|').map(|group| group.split(' '))
}

/// The library's siblings of a name.
pub(super) fn in_library(name: &str, usage: Usage) -> &'static [&'static str] {
    static SIBLINGS: LazyLock<[FxHashMap<&str, Vec<&str>>; 2]> = LazyLock::new(|| {
        [FUNCTIONS, METHODS].map(|table| {
            let mut siblings = FxHashMap::<_, Vec<_>>::default();
            for group in groups(table) {
                for name in group.clone() {
                    siblings
                        .entry(name)
                        .or_default()
                        .extend(group.clone().filter(|&other| other != name));
                }
            }
            siblings
        })
    });
    let table = [Usage::Function, Usage::Method]
        .iter()
        .position(|&called| called == usage);
    table
        .and_then(|table| SIBLINGS[table].get(name))
        .map_or(&[], Vec::as_slice)
}

/// A name, made ready to be compared with many others.
#[derive(Clone, Copy)]
pub(super) struct Spelling<'a> {
    pub text: &'a str,
    pub words: Words,
}

/// The hashes of a name's stems.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Words {
    hashes: [u64; MAX_STEMS],
    count: usize,
    /// A bit for each, so that most names are seen at once to share none.
    bits: u64,
    /// The same for names that differ only in counterparts.
    family: u64,
}

impl Words {
    pub fn of(text: &str) -> Self {
        static FIRSTS: LazyLock<FxHashMap<u64, u64>> = LazyLock::new(|| {
            let with_first = |group: std::str::Split<'static, char>| group.clone().zip(group.take(1).cycle());
            groups(COUNTERPARTS)
                .flat_map(with_first)
                .map(|(word, first)| (hash(word), hash(first)))
                .collect()
        });
        let mut words = Self {
            hashes: [0; MAX_STEMS],
            count: 0,
            bits: 0,
            family: 0,
        };
        for stem in each_stem(text).map(|stem| hash(&stem)) {
            words.hashes[words.count] = stem;
            words.count += 1;
            words.bits |= 1 << (stem % 64);
            words.family = FxBuildHasher.hash_one((words.family, FIRSTS.get(&stem).unwrap_or(&stem)));
        }
        words
    }

    /// How many of its own `other` has, up to as many as that has.
    fn shared_with(&self, other: &Self) -> usize {
        if self.bits & other.bits == 0 {
            return 0;
        }
        let theirs = &other.hashes[..other.count];
        self.hashes[..self.count]
            .iter()
            .filter(|word| theirs.contains(word))
            .count()
            .min(other.count)
    }
}

fn hash(word: &str) -> u64 {
    FxBuildHasher.hash_one(word)
}

impl<'a> Spelling<'a> {
    pub fn of(text: &'a str) -> Self {
        Self {
            text,
            words: Words::of(text),
        }
    }

    /// From 0 to 1, by the words that they share and by the letters at their ends.
    pub fn likeness(&self, other: &Self) -> f32 {
        if self.words.family == other.words.family && self.words.count > 0 {
            return 1.0;
        }
        let [a, b] = [self, other].map(|name| name.text.as_bytes());
        let is_same = |(a, b): &(&u8, &u8)| a.eq_ignore_ascii_case(b);
        let start = a.iter().zip(b).take_while(is_same).count();
        let end = a[start..]
            .iter()
            .rev()
            .zip(b[start..].iter().rev())
            .take_while(is_same)
            .count();
        let is_chance = start + end < 3.min(a.len().max(b.len()) - 1);
        let shared = self.words.shared_with(&other.words);
        if is_chance && shared == 0 {
            return 0.0;
        }
        let share = |shared: usize, total: usize| (2 * shared) as f32 / total.max(1) as f32;
        let words = share(shared, self.words.count + other.words.count);
        let letters = if is_chance {
            0.0
        } else {
            share(start + end, a.len() + b.len())
        };
        // The lesser measure breaks ties.
        0.9 * words.max(letters) + 0.1 * words.min(letters) + 0.05 * f32::from(words > 0.0)
    }
}

/// How easily `a` is written for `b`, from 0 to about 1.
pub fn likeness(a: &str, b: &str) -> f32 {
    Spelling::of(a).likeness(&Spelling::of(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_alike_by_words_by_letters_or_as_counterparts() {
        for (a, b) in [
            ("min_x", "min_y"),
            ("width", "height"),
            ("getName", "get_path"),
            ("uuid", "uuid4"),
        ] {
            assert!(likeness(a, b) >= ALIKE, "{a}");
        }
        for (a, b) in [("width", "name"), ("a", "b"), ("size", "state")] {
            assert!(likeness(a, b) < ALIKE, "{a}");
        }
        assert!(likeness("encode_key", "decode_key") > likeness("encode_key", "encode_name"));
    }
}
