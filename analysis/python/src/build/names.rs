//! Relations between things that are named alike.

use std::collections::BTreeMap;

use strum::IntoStaticStr;
use tocopo_graph::{Text, subwords};

use super::GraphBuilder;
use crate::{Kind, NodeId, Role, Tree};

/// How many variables one name is linked to.
const MAX_SIMILAR_VARIABLES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Similarity {
    None,
    Similar,
    Same,
}

fn is_named(tree: &Tree, id: NodeId) -> bool {
    let kind = tree[id].kind;
    kind.is_name()
        || matches!(
            kind,
            Kind::Attribute | Kind::Call | Kind::Keyword | Kind::String | Kind::Function
        )
}

/// The stems of each node's name, if it has one.
pub fn name_stems(tree: &Tree) -> Vec<Vec<Text>> {
    tree.ids()
        .map(|id| {
            if is_named(tree, id) {
                stems(&tree[id].label)
            } else {
                Vec::new()
            }
        })
        .collect()
}

impl GraphBuilder<'_> {
    pub(super) fn names(&mut self, words: &[Vec<Text>]) {
        let function = self.function;
        let tree = &function.tree;
        let mut by_label: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
        let mut by_use: BTreeMap<(&str, &str), Vec<NodeId>> = BTreeMap::new();
        for id in tree
            .ids()
            .filter(|&id| is_named(tree, id) && !tree[id].label.is_empty())
        {
            let node = &tree[id];
            let parent = &tree[tree[id].parent];
            if let Some(style) = style(&node.label) {
                self.feature(id, "style", style);
            }
            self.link_similar_names(id, words);
            if !function.is_variable(id) {
                by_label.entry(&node.label).or_default().push(id);
            } else if node.kind == Kind::Read {
                self.fit(id, words);
                let usage = if parent.label.is_empty() {
                    parent.kind.into()
                } else {
                    parent.label.as_str()
                };
                by_use.entry((usage, node.role.into())).or_default().push(id);
            }
        }
        by_label
            .values()
            .for_each(|ids| self.link_within(ids, 4, "same-label"));
        by_use
            .values()
            .for_each(|ids| self.link_within(ids, 4, "same-use"));
    }

    /// The other variables whose names are like `name`, best first, each by its occurrence nearest to `id`.
    fn similar_variables(&self, id: NodeId, name: &[Text], words: &[Vec<Text>]) -> Vec<(Similarity, NodeId)> {
        let scopes = &self.function.scopes;
        let others = scopes
            .variables
            .iter()
            .enumerate()
            .filter(|&(variable, _)| scopes.variable_at[id] != Some(variable));
        let mut found: Vec<(Similarity, NodeId)> = others
            .map(|(_, variable)| {
                (
                    similarity(name, &words[variable.occurrences[0]]),
                    &variable.occurrences,
                )
            })
            .filter(|(similarity, _)| *similarity != Similarity::None)
            .filter_map(|(similarity, occurrences)| {
                Some((
                    similarity,
                    *occurrences.iter().min_by_key(|other| other.abs_diff(id))?,
                ))
            })
            .collect();
        found.sort_by_key(|&(similarity, other)| (std::cmp::Reverse(similarity), other.abs_diff(id)));
        found.truncate(MAX_SIMILAR_VARIABLES);
        found
    }

    fn link_similar_names(&mut self, id: NodeId, words: &[Vec<Text>]) {
        for (similarity, other) in self.similar_variables(id, &words[id], words) {
            let kind = match similarity {
                _ if self.function.is_variable(id) => "similar-variable",
                Similarity::Same => "same-name",
                _ => "similar-name",
            };
            self.edge(id, other, kind);
        }
    }

    /// Says how well a read fits the name that its place gives it, and whether another fits better.
    fn fit(&mut self, id: NodeId, words: &[Vec<Text>]) {
        let Some(naming) = naming_node(&self.function.tree, id) else {
            return;
        };
        let own = similarity(&words[id], &words[naming]);
        self.feature(id, "fit", own.into());
        self.edge(id, naming, "named-by");
        let better = self.better_fits(id, &words[naming], words);
        let variable_at = &self.function.scopes.variable_at;
        if let Some(&(similarity, other_variable)) = better
            .iter()
            .find(|(_, other)| variable_at[*other] != variable_at[naming])
        {
            self.feature(id, "rival", similarity.into());
            self.edge(id, other_variable, "fits-better");
        }
    }

    /// The variables that could be read at `id` instead, and are more like `name`, best first.
    pub(super) fn better_fits(
        &self,
        id: NodeId,
        name: &[Text],
        words: &[Vec<Text>],
    ) -> Vec<(Similarity, NodeId)> {
        let own = similarity(&words[id], name);
        let mut better = self.similar_variables(id, name, words);
        better.retain(|&(similarity, other)| {
            let variable = self.function.scopes.variable_at[other];
            similarity > own && variable.is_some_and(|variable| self.function.is_available(variable, id))
        });
        better
    }
}

/// The node that names the value at `id`: `x` in `f(x=…)`, `a.x = …`, `{"x": …}` or `a.x == …`.
pub fn naming_node(tree: &Tree, id: NodeId) -> Option<NodeId> {
    let parent = tree[id].parent;
    let named = match (tree[parent].kind, tree[id].role) {
        (Kind::Keyword, _) => parent,
        (Kind::Assign, Role::Value) => tree.child(parent, Role::Target)?,
        (Kind::Pair, Role::Value) => tree.child(parent, Role::Key)?,
        (Kind::Comparison, _) => tree.children(parent).find(|&other| other != id)?,
        // In `x = f(…)` and `self.x = f(…)`, the arguments tend to be named after the target.
        (Kind::Call, _) if tree[parent].role == Role::Value => {
            return naming_node(tree, parent).or(Some(parent));
        }
        (Kind::Call, Role::Argument) => parent,
        _ => return None,
    };
    if tree[named].kind == Kind::Subscript {
        tree.child(named, Role::Index)
    } else {
        Some(named)
    }
}

pub const MAX_STEMS: usize = 6;

/// A name's subwords without a plural ending.
pub fn stems(label: &str) -> Vec<Text> {
    each_stem(label).collect()
}

pub fn each_stem(label: &str) -> impl Iterator<Item = Text> {
    subwords(label).take(MAX_STEMS).map(|mut word| {
        if word.len() > 2 && word.ends_with('s') {
            word.pop();
        }
        word
    })
}

pub fn similarity(a: &[Text], b: &[Text]) -> Similarity {
    let abbreviates =
        |short: &Text, long: &Text| short == long || short.len() >= 3 && long.starts_with(short.as_str());
    if !a
        .iter()
        .any(|x| b.iter().any(|y| abbreviates(x, y) || abbreviates(y, x)))
    {
        Similarity::None
    } else if a == b {
        Similarity::Same
    } else {
        Similarity::Similar
    }
}

/// What splitting into lower-case subwords loses.
pub(super) fn style(label: &str) -> Option<&'static str> {
    match label.chars().next()? {
        '_' => Some("private"),
        first if first.is_uppercase() && label.chars().any(char::is_lowercase) => Some("title"),
        first if first.is_uppercase() => Some("capitals"),
        _ => None,
    }
}
