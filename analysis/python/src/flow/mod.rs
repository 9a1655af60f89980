//! Data flow: which writes reach a read, which are never read, and what is bound where.

mod cfg;

use self::cfg::{Cfg, CfgPoint};
use crate::scope::{Scopes, VariableId};
use crate::{Kind, NodeId, Tree};

/// What is known of one occurrence of a variable.
#[derive(Clone, Debug, Default)]
pub struct FlowFacts {
    /// The occurrences that can come directly before it.
    pub previous: Vec<NodeId>,
    /// For a read, the writes whose value it can see.
    pub writes: Vec<NodeId>,
    /// For a read, whether some path reaches it with no write.
    pub maybe_unbound: bool,
    /// For a write, how many reads can see it.
    pub readers: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Flow {
    /// By node.
    pub facts: Vec<FlowFacts>,
    /// Pairs of statements where the second can run directly after the first.
    pub steps: Vec<(NodeId, NodeId)>,
    /// By variable and then by point: whether some write comes before it.
    bound: Vec<Vec<bool>>,
}

impl Flow {
    pub fn analyse(tree: &Tree, scopes: &Scopes) -> Self {
        let cfg = Cfg::build(tree);
        let mut search = Traversal {
            seen: vec![0; cfg.predecessors.len()],
            round: 0,
            stack: Vec::new(),
        };
        let mut flow = Self {
            facts: vec![FlowFacts::default(); tree.nodes().len()],
            steps: Vec::new(),
            bound: Vec::new(),
        };
        for id in tree.ids().filter(|&id| tree[id].role.is_statement()) {
            let is_statement = |point: CfgPoint| {
                tree.nodes()
                    .get(point)
                    .is_some_and(|node| node.role.is_statement())
            };
            flow.steps.extend(
                search
                    .nearest(&cfg.predecessors, &[id], is_statement)
                    .into_iter()
                    .map(|from| (from, id)),
            );
        }
        for (variable, details) in scopes.variables.iter().enumerate() {
            let all_writes: Vec<NodeId> = details
                .occurrences
                .iter()
                .copied()
                .filter(|&id| tree[id].kind.assigns())
                .collect();
            search.nearest(&cfg.successors, &all_writes, |_| false);
            flow.bound
                .push(search.seen.iter().map(|&round| round == search.round).collect());

            let occurs = |point: CfgPoint| scopes.variable_at.get(point) == Some(&Some(variable));
            let captured = |&id: &NodeId| scopes.captures(tree, id, variable);
            let captured_writes: Vec<NodeId> = all_writes.iter().copied().filter(captured).collect();
            for &id in &details.occurrences {
                flow.facts[id].previous = search.nearest(&cfg.predecessors, &[id], occurs);
                if !tree[id].kind.reads() {
                    continue;
                }
                let mut writes = if captured(&id) {
                    all_writes.clone()
                } else {
                    let settles = |point: CfgPoint| {
                        point == 0
                            || occurs(point)
                                && (tree[point].kind.assigns() || tree[point].kind == Kind::Unbind)
                    };
                    let mut reaching = search.nearest(&cfg.predecessors, &[id], settles);
                    reaching.extend(&captured_writes);
                    reaching
                };
                flow.facts[id].maybe_unbound = writes
                    .extract_if(.., |write| !tree[*write].kind.assigns())
                    .count()
                    > 0;
                writes.iter().for_each(|&write| flow.facts[write].readers += 1);
                flow.facts[id].writes = writes;
            }
        }
        flow
    }

    /// Whether some path writes `variable` before it reaches the name at `id`.
    pub fn may_be_bound(&self, variable: VariableId, id: NodeId) -> bool {
        self.bound[variable][id]
    }
}

struct Traversal {
    /// The last round in which each point was reached.
    seen: Vec<u32>,
    round: u32,
    stack: Vec<CfgPoint>,
}

impl Traversal {
    /// The first points that satisfy `stop` on each path from `starts`, in order.
    fn nearest(
        &mut self,
        edges: &[Vec<CfgPoint>],
        starts: &[CfgPoint],
        stop: impl Fn(CfgPoint) -> bool,
    ) -> Vec<CfgPoint> {
        self.round += 1;
        self.stack.extend(starts);
        let mut found = Vec::new();
        while let Some(point) = self.stack.pop() {
            for &next in &edges[point] {
                if std::mem::replace(&mut self.seen[next], self.round) != self.round {
                    if stop(next) {
                        found.push(next);
                    } else {
                        self.stack.push(next);
                    }
                }
            }
        }
        found.sort_unstable();
        found
    }
}
