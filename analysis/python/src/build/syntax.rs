//! The shape of the tree, source order, control flow, and code that repeats.

use super::GraphBuilder;
use crate::twins::twins;
use crate::{Kind, NodeId, Role};

impl GraphBuilder<'_> {
    pub(super) fn syntax(&mut self) {
        let tree = &self.function.tree;
        self.count(0, "size", tree.nodes().len());
        for parent in tree.ids() {
            let children: Vec<NodeId> = tree.children(parent).collect();
            for (index, &id) in children.iter().enumerate() {
                let node = &tree[id];
                self.feature(id, "role", node.role.into());
                self.feature(id, "in", tree[parent].kind.into());
                if matches!(node.role, Role::Argument | Role::Parameter | Role::Item)
                    || tree[parent].kind == Kind::Collection
                {
                    self.count(
                        id,
                        "place",
                        children[..index]
                            .iter()
                            .rev()
                            .take(5)
                            .filter(|&&other| tree[other].role == node.role)
                            .count(),
                    );
                }
                if node.role.is_statement()
                    && children
                        .get(index + 1)
                        .is_none_or(|&next| tree[next].role != node.role)
                {
                    self.flag(id, "last");
                }
                if node.kind == Kind::Parameter {
                    let source = self.function.source();
                    match source[node.span].bytes().take_while(|&byte| byte == b'*').count() {
                        0 => {}
                        stars => self.count(id, "stars", stars),
                    }
                }
                self.edge(id - 1, id, "next");
                self.edge(parent, id, if index == 0 { "first-child" } else { "child" });
                if parent != 0 {
                    self.edge(tree[parent].parent, id, "grandchild");
                }
            }
            self.link_within(&children, 1, "next-sibling");
            self.link_within(&children, 3, "sibling");
        }
        for &(from, to) in &self.function.flow.steps {
            self.edge(from, to, "control-flow");
        }
    }

    /// Says of each node in a copy whether it was edited, and how many were.
    pub(super) fn twins(&mut self) {
        let tree = &self.function.tree;
        for twins in twins(tree) {
            let is_edited = |&(first, second): &(NodeId, NodeId)| tree[first].label != tree[second].label;
            let edits = twins.pairs().filter(is_edited).count();
            for (first, second) in twins.pairs().filter(|&(_, id)| !tree[id].label.is_empty()) {
                self.count(
                    second,
                    if is_edited(&(first, second)) {
                        "edited"
                    } else {
                        "copied"
                    },
                    edits.min(4),
                );
                self.edge(second, first, "twin");
            }
        }
    }
}
