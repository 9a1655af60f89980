//! A function's surroundings, made ready to be searched.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tocopo_graph::Text;

use super::likeness::{ALIKE, Spelling, in_library};
use crate::{Function, Kind, Name, Namespace, Role, Surroundings, Usage};

/// [`Surroundings::near`] keeps so many of each name's likeliest siblings, which is more than are ever chosen.
const KEPT_SIBLINGS: usize = 5;

/// The names of a namespace that one function is told of.
pub(super) struct Pool<'a> {
    names: Vec<(&'a Name, Spelling<'a>)>,
    pub is_whole: bool,
}

impl<'a> Pool<'a> {
    fn new(namespace: &'a Namespace, is_own: impl Fn(&Name) -> bool) -> Self {
        let names = namespace
            .names
            .iter()
            .filter(|name| !(name.has_one_source && is_own(name)));
        Self {
            names: names.map(|name| (name, Spelling::of(&name.text))).collect(),
            is_whole: namespace.is_whole,
        }
    }

    pub fn of_file(namespace: &'a Namespace, function: &Function) -> Self {
        let tree = function.tree();
        let used = tree
            .ids()
            .filter_map(|id| Some((&tree[id].label, function.usage(id)?)));
        let used = FxHashSet::from_iter(used);
        Self::new(namespace, |name| used.contains(&(&name.text, name.usage)))
    }

    pub fn of_members(namespace: &'a Namespace, function: &Function) -> Self {
        let attributes = function
            .tree()
            .nodes()
            .iter()
            .filter(|node| node.kind == Kind::Attribute);
        let set = FxHashSet::from_iter(
            attributes
                .filter(|node| node.role == Role::Target)
                .map(|node| &node.label),
        );
        Self::new(namespace, |name| set.contains(&name.text))
    }

    pub fn called(&self, text: &str) -> impl Iterator<Item = &'a Name> {
        self.names
            .iter()
            .map(|&(name, _)| name)
            .filter(move |name| name.text == text)
    }

    /// The other names of a usage that are like `name`, each with how much.
    pub fn like(&self, name: &Spelling, usage: Usage) -> impl Iterator<Item = (f32, &'a Text)> {
        let others = self
            .names
            .iter()
            .filter(move |(other, _)| other.usage == usage && other.text != name.text);
        let weighed = others.map(|&(other, ref spelling)| (name.likeness(spelling), &other.text));
        weighed.filter(|&(likeness, _)| likeness >= ALIKE)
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
        let names = self
            .names
            .iter()
            .filter(|(name, _)| kept.contains(name.text.as_str()));
        Namespace {
            names: names
                .map(|&(name, _)| Name {
                    has_one_source: false,
                    ..name.clone()
                })
                .collect(),
            is_whole: self.is_whole,
        }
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
