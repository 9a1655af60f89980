//! A function's surroundings, made ready to be searched.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tocopo_graph::Text;

use super::likeness::{ALIKE, Spelling, Words, in_library};
use crate::{Function, Kind, Name, Namespace, Role, Surroundings, Usage};

/// [`Surroundings::near`] keeps so many of each name's likeliest siblings, which is more than are ever chosen.
const KEPT_SIBLINGS: usize = 5;

/// What is worked out once about a namespace's names, since all the functions of a file search them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lookup {
    by_text: FxHashMap<Text, Vec<usize>>,
    by_usage: FxHashMap<Usage, Vec<(usize, Words)>>,
}

impl Lookup {
    pub fn of(names: &[Name]) -> Self {
        let mut lookup = Self::default();
        for (place, name) in names.iter().enumerate() {
            lookup.by_text.entry(name.text.clone()).or_default().push(place);
            lookup
                .by_usage
                .entry(name.usage)
                .or_default()
                .push((place, Words::of(&name.text)));
        }
        lookup
    }

    fn places(&self, text: &str) -> impl Iterator<Item = usize> {
        self.by_text.get(text).into_iter().flatten().copied()
    }
}

/// The names of a namespace that one function is told of.
pub(super) struct Pool<'a> {
    names: &'a [Name],
    lookup: &'a Lookup,
    /// By place.
    is_told: Vec<bool>,
    pub is_whole: bool,
}

impl<'a> Pool<'a> {
    /// A name that the function has, with that usage or else any, may be known from it alone.
    fn new<'f>(namespace: &'a Namespace, own: impl Iterator<Item = (&'f Text, Option<Usage>)>) -> Self {
        let (names, lookup) = (namespace.names(), namespace.lookup());
        let mut is_told = vec![true; names.len()];
        for (text, usage) in own {
            for place in lookup.places(text) {
                is_told[place] &=
                    !(names[place].has_one_source && usage.is_none_or(|usage| usage == names[place].usage));
            }
        }
        Self {
            names,
            lookup,
            is_told,
            is_whole: namespace.is_whole,
        }
    }

    pub fn of_file(namespace: &'a Namespace, function: &Function) -> Self {
        let tree = function.tree();
        Self::new(
            namespace,
            tree.ids()
                .filter_map(|id| Some((&tree[id].label, Some(function.usage(id)?)))),
        )
    }

    pub fn of_members(namespace: &'a Namespace, function: &Function) -> Self {
        let set = function
            .tree()
            .nodes()
            .iter()
            .filter(|node| node.kind == Kind::Attribute && node.role == Role::Target);
        Self::new(namespace, set.map(|node| (&node.label, None)))
    }

    fn told(&self, place: usize) -> Option<&'a Name> {
        self.is_told[place].then(|| &self.names[place])
    }

    pub fn called(&self, text: &str) -> impl Iterator<Item = &'a Name> {
        self.lookup.places(text).filter_map(|place| self.told(place))
    }

    /// The other names of a usage that are like `name`, each with how much.
    pub fn like(&self, name: &Spelling, usage: Usage) -> impl Iterator<Item = (f32, &'a Text)> {
        self.lookup
            .by_usage
            .get(&usage)
            .into_iter()
            .flatten()
            .filter_map(|&(place, words)| {
                let text = &self.told(place)?.text;
                let likeness = name.likeness(&Spelling { text, words });
                (likeness >= ALIKE && text != name.text).then_some((likeness, text))
            })
    }

    /// The names in `seeds`, their siblings, and those of the siblings.
    fn near(&self, seeds: &FxHashSet<(&str, Usage)>) -> Namespace {
        let mut kept = seeds.clone();
        let mut latest = Vec::from_iter(seeds.iter().copied());
        for _ in 0..2 {
            for (text, usage) in std::mem::take(&mut latest) {
                let mut alike = Vec::from_iter(self.like(&Spelling::of(text), usage));
                alike.sort_by(|a, b| b.0.total_cmp(&a.0));
                let best = alike
                    .into_iter()
                    .take(KEPT_SIBLINGS)
                    .map(|(_, text)| text.as_str());
                let siblings = best.chain(in_library(text, usage).iter().copied());
                latest.extend(
                    siblings
                        .map(|text| (text, usage))
                        .filter(|&sibling| kept.insert(sibling)),
                );
            }
        }
        let kept = FxHashSet::from_iter(kept.into_iter().map(|(text, _)| text));
        let names = (0..self.names.len())
            .filter_map(|place| self.told(place))
            .filter(|name| kept.contains(name.text.as_str()));
        Namespace::new(
            names
                .map(|name| Name {
                    has_one_source: false,
                    ..name.clone()
                })
                .collect(),
            self.is_whole,
        )
    }
}

impl Surroundings {
    /// The part that matters to `function`, and to any copy of it with a wrong name. A corpus stores only that.
    pub(crate) fn near(self, function: &Function) -> Self {
        let tree = function.tree();
        let mut seeds = FxHashSet::default();
        for id in tree.ids() {
            // A mistake may add or drop `self.`, or a call's parentheses.
            let usages: &[Usage] = match function.usage(id) {
                None if tree[id].kind == Kind::Write => &[Usage::Attribute],
                None => &[],
                Some(Usage::Name | Usage::Attribute) => &[Usage::Name, Usage::Attribute],
                Some(Usage::Function) => &[Usage::Name, Usage::Function, Usage::Method],
                Some(Usage::Method) => &[Usage::Attribute, Usage::Function, Usage::Method],
                Some(Usage::Keyword) => &[Usage::Keyword],
                Some(Usage::Key) => &[Usage::Key],
            };
            seeds.extend(usages.iter().map(|&usage| (tree[id].label.as_str(), usage)));
        }
        let members = |(object, members): (Text, Arc<Namespace>)| {
            (
                object,
                Arc::new(Pool::of_members(&members, function).near(&seeds)),
            )
        };
        Self {
            file: Arc::new(Pool::of_file(&self.file, function).near(&seeds)),
            objects: self.objects.into_iter().map(members).collect(),
            signatures: self.signatures,
        }
    }
}
