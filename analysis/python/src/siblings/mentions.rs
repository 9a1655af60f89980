//! The places where a function names something that it could have named wrongly.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;

use crate::layout::is_word;
use crate::{Function, Kind, NodeId, Role, Span, Usage};

/// The methods whose first argument is a key.
const TAKE_A_KEY: [&str; 3] = ["get", "pop", "setdefault"];

impl Function {
    /// How the node uses its label, if that is a name which another could replace.
    pub fn usage(&self, id: NodeId) -> Option<Usage> {
        let tree = &self.tree;
        let node = &tree[id];
        let usage = match node.kind {
            Kind::Read => Usage::Name,
            Kind::Attribute => Usage::Attribute,
            Kind::Call if tree.child(id, Role::Object).is_some() => Usage::Method,
            Kind::Call => Usage::Function,
            Kind::Keyword if tree[node.parent].kind == Kind::Call => Usage::Keyword,
            Kind::String if self.is_key(id) => Usage::Key,
            _ => return None,
        };
        let is_as_written = self.source.get(self.name_span(id).range()) == Some(&node.label);
        let is_name = !node.label.is_empty() && node.label.bytes().all(is_word);
        (is_as_written && is_name && tree[tree.statement(id)].kind != Kind::Case).then_some(usage)
    }

    fn is_key(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let is_asked_for = TAKE_A_KEY.contains(&&*self.tree[node.parent].label)
            && self.tree.positional_arguments(node.parent).next() == Some(id);
        (matches!(node.role, Role::Index | Role::Key) || is_asked_for)
            && node.span.range().len() == node.label.len() + 2
    }

    /// Where the name of a node with a [usage](Self::usage) is written.
    pub fn name_span(&self, id: NodeId) -> Span {
        let node = &self.tree[id];
        let label = Span::new(0, node.label.len());
        match node.kind {
            Kind::Keyword => label.shifted(node.span.start),
            Kind::String => label.shifted(node.span.start + 1),
            _ => node.token,
        }
    }

    /// What an attribute, a method or a key is taken from.
    pub fn object(&self, id: NodeId) -> Option<NodeId> {
        let node = &self.tree[id];
        self.tree.child(
            if node.kind == Kind::String {
                node.parent
            } else {
                id
            },
            Role::Object,
        )
    }

    /// The same for nodes whose objects are the same code.
    pub(crate) fn object_hash(&self, id: NodeId) -> Option<u64> {
        /// Enough to tell objects apart, and little enough for a long chain of calls.
        const NODES: usize = 8;
        let mut hasher = FxBuildHasher.build_hasher();
        let nodes = self.tree.subtree(self.object(id)?).take(NODES);
        nodes.for_each(|id| (self.tree[id].kind, &self.tree[id].label).hash(&mut hasher));
        Some(hasher.finish())
    }

    /// Whether the function or lambda at `id` is `async`.
    pub fn is_async(&self, id: NodeId) -> bool {
        let node = &self.tree[id];
        let mut words = self.source[node.span.start..node.token.start]
            .split_whitespace()
            .rev();
        node.kind == Kind::Function && words.nth(1) == Some("async")
    }
}
