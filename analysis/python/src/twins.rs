//! Finds code that has the shape of the code just before it, as a copied and edited line has.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{NodeId, Tree};

const LEAST_NODES: usize = 3;

/// Two subtrees of one shape, whose nodes pair up in order.
pub struct Twins {
    first: NodeId,
    second: NodeId,
    nodes: usize,
}

impl Twins {
    /// Each node of the earlier subtree, with that of the later.
    pub fn pairs(&self) -> impl Iterator<Item = (NodeId, NodeId)> + use<> {
        (self.first..self.first + self.nodes).zip(self.second..)
    }
}

/// The largest subtrees that have a twin. The smaller they are, the closer the twin must be.
pub fn twins(tree: &Tree) -> Vec<Twins> {
    let mut shapes = vec![0; tree.nodes().len()];
    for id in tree.ids().rev() {
        let mut hasher = FxBuildHasher.build_hasher();
        tree[id].kind.hash(&mut hasher);
        tree.children(id)
            .for_each(|child| (tree[child].role, shapes[child]).hash(&mut hasher));
        shapes[id] = hasher.finish();
    }
    let mut found = Vec::new();
    let mut latest = FxHashMap::default();
    let mut covered = 0;
    for second in tree.ids() {
        let nodes = tree.subtree(second).len();
        if nodes >= LEAST_NODES
            && let Some(first) = latest.insert((shapes[second], nodes), second)
            && second >= covered
            && second - first <= 2 * nodes * nodes
        {
            found.push(Twins { first, second, nodes });
            covered = second + nodes;
        }
    }
    found
}
