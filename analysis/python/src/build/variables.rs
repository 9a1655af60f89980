//! What scope and flow analysis know about each occurrence of a variable.

use super::GraphBuilder;
use crate::{Function, Kind, NodeId, Role, Tree};

/// How many reaching writes, or previous uses, an occurrence is linked to.
const MAX_FLOW_EDGES: usize = 8;

impl GraphBuilder<'_> {
    pub(super) fn variables(&mut self) {
        let function = self.function;
        let occurrences: Vec<NodeId> = function
            .tree
            .ids()
            .filter(|&id| function.is_variable(id))
            .collect();
        for variable in 0..function.scopes.variables.len() {
            self.variable(variable);
        }
        self.neighbours(&occurrences);
        self.unread(&occurrences);
        self.successors(&occurrences);
        for &id in &occurrences {
            self.headers(id);
        }
    }

    fn variable(&mut self, variable: usize) {
        let tree = &self.function.tree;
        let flow = &self.function.flow;
        let occurrences = &self.function.scopes.variables[variable].occurrences;
        let reads = occurrences.iter().filter(|&&id| tree[id].kind.reads()).count();
        let writes = occurrences.iter().filter(|&&id| tree[id].kind.assigns()).count();
        self.link_within(occurrences, 1, "next-occurrence");
        self.link_within(occurrences, 16, "same-variable");
        for &id in occurrences {
            let facts = &flow.facts[id];
            self.count(id, "reads", reads);
            self.count(id, "writes", writes);
            let source = facts.writes.last().copied().unwrap_or(id);
            self.feature(id, "from", origin(tree, source));
            facts
                .previous
                .iter()
                .rev()
                .take(MAX_FLOW_EDGES)
                .for_each(|&previous| self.edge(id, previous, "last-use"));
            facts
                .writes
                .iter()
                .rev()
                .take(MAX_FLOW_EDGES)
                .for_each(|&write| self.edge(id, write, "last-write"));
            if tree[id].kind.assigns() {
                self.count(id, "readers", facts.readers);
                self.function
                    .sources(id)
                    .for_each(|read| self.edge(id, read, "computed-from"));
            } else if facts.writes.is_empty() {
                self.flag(
                    id,
                    if facts.maybe_unbound {
                        "unbound"
                    } else {
                        "unreached"
                    },
                );
            } else {
                self.read(id, source);
            }
        }
    }

    /// Describes a read, whose last reaching write is `source`.
    fn read(&mut self, id: NodeId, source: NodeId) {
        let tree = &self.function.tree;
        let flow = &self.function.flow;
        let facts = &flow.facts[id];
        if facts.maybe_unbound {
            self.flag(
                id,
                if facts.writes[0] > id {
                    "written-below"
                } else {
                    "maybe-unbound"
                },
            );
        }
        // Without this read, some write would be dead.
        if facts.writes.iter().any(|&write| flow.facts[write].readers == 1) {
            self.flag(id, "only-reader");
        } else if facts
            .previous
            .iter()
            .any(|&previous| tree[previous].kind.assigns())
        {
            self.flag(id, "first-reader");
        }
        let block = tree.statement(source);
        let block = if matches!(tree[block].kind, Kind::For | Kind::Except) {
            block
        } else {
            tree[block].parent
        };
        if !tree.subtree(block).contains(&id) {
            self.feature(id, "outside", tree[block].kind.into());
        }
        if let Some(value) = value_of(tree, source) {
            self.edge(id, value, "value");
        }
    }

    fn neighbours(&mut self, occurrences: &[NodeId]) {
        let tree = &self.function.tree;
        let variable_at = &self.function.scopes.variable_at;
        let statements: Vec<NodeId> = occurrences.iter().map(|&id| tree.statement(id)).collect();
        let mut repeated = vec![false; occurrences.len()];
        for (index, &id) in occurrences.iter().enumerate() {
            self.edge(statements[index], id, "statement");
            for later in (index + 1..occurrences.len()).take(6) {
                let together = statements[later] == statements[index];
                self.edge(
                    id,
                    occurrences[later],
                    if together { "same-statement" } else { "nearby" },
                );
                if together && variable_at[id] == variable_at[occurrences[later]] {
                    repeated[index] = true;
                    repeated[later] = true;
                }
            }
            if repeated[index] {
                self.flag(id, "repeated");
            }
        }
    }

    /// Links each read to the nearest writes that nothing reads, and that it could have read.
    fn unread(&mut self, occurrences: &[NodeId]) {
        let function = self.function;
        let tree = &function.tree;
        let is_dead = |id: NodeId| tree[id].kind.assigns() && function.flow.facts[id].readers == 0;
        let is_meant = |id: NodeId| tree[id].label.starts_with('_');
        let dead: Vec<NodeId> = occurrences
            .iter()
            .copied()
            .filter(|&id| is_dead(id) && !is_meant(id))
            .collect();
        self.count(0, "unread", dead.len());
        self.count(
            0,
            "uses",
            occurrences
                .iter()
                .filter(|&&id| tree[id].kind == Kind::Read)
                .count(),
        );
        for &id in occurrences.iter().filter(|&&id| tree[id].kind == Kind::Read) {
            let own = function.scopes.variable_at[id];
            let available = |&&write: &&NodeId| {
                let variable = function.scopes.variable_at[write];
                variable != own && variable.is_some_and(|variable| function.is_available(variable, id))
            };
            let before = dead.partition_point(|&write| write < id);
            let nearest: Vec<NodeId> = dead[..before]
                .iter()
                .rev()
                .chain(&dead[before..])
                .filter(available)
                .take(4)
                .copied()
                .collect();
            if let Some(&write) = nearest.first() {
                self.feature(id, "unread", origin(tree, write));
            }
            nearest
                .into_iter()
                .for_each(|write| self.edge(id, write, "unread"));
        }
    }

    /// Links each read to the latest variable that was computed from it, and may have been meant to replace it.
    fn successors(&mut self, occurrences: &[NodeId]) {
        let tree = &self.function.tree;
        let scopes = &self.function.scopes;
        let mut latest: Vec<Option<NodeId>> = vec![None; scopes.variables.len()];
        for &id in occurrences {
            let Some(own) = scopes.variable_at[id] else {
                continue;
            };
            if tree[id].kind.assigns() {
                let sources = self
                    .function
                    .sources(id)
                    .filter_map(|source| scopes.variable_at[source]);
                sources.for_each(|source| latest[source] = Some(id));
                latest[own] = None;
            } else if let Some(write) =
                latest[own].filter(|&write| tree.statement(write) != tree.statement(id))
            {
                self.count(
                    id,
                    "since-successor",
                    tree.statement(id).saturating_sub(write) / 16,
                );
                self.edge(id, write, "successor");
            }
        }
    }

    /// Links an occurrence to the variables in the headers of the two blocks around it.
    fn headers(&mut self, id: NodeId) {
        let function = self.function;
        let tree = &function.tree;
        let in_header = |child: NodeId| !tree[child].role.is_statement() && tree[child].role != Role::Result;
        let blocks = tree
            .ancestry(id)
            .filter(|&child| !in_header(child))
            .map(|child| tree[child].parent);
        for block in blocks.filter(|&block| tree[block].kind != Kind::Function).take(2) {
            let header = tree
                .children(block)
                .filter(|&child| in_header(child))
                .flat_map(|child| tree.subtree(child));
            for other in header.filter(|&other| function.is_variable(other)).take(4) {
                self.edge(id, other, "guarded-by");
            }
        }
    }
}

impl Function {
    /// The first variables in the value that is written at `write`.
    pub fn sources(&self, write: NodeId) -> impl Iterator<Item = NodeId> {
        let value = value_of(&self.tree, write)
            .into_iter()
            .flat_map(|value| self.tree.subtree(value));
        value.filter(|&id| self.is_variable(id)).take(MAX_FLOW_EDGES)
    }
}

/// The statement or expression that makes the write at `id`.
fn binder(tree: &Tree, id: NodeId) -> NodeId {
    tree.ancestry(id)
        .skip(1)
        .find(|&up| !matches!(tree[up].kind, Kind::Collection | Kind::Splat | Kind::Pattern))
        .unwrap_or(0)
}

/// The kind of statement or expression that makes the write, such as `for` or `parameter`.
pub fn origin(tree: &Tree, write: NodeId) -> &'static str {
    match tree[write].kind {
        Kind::Parameter => "parameter",
        Kind::Write | Kind::Update => tree[binder(tree, write)].kind.into(),
        _ => "nowhere",
    }
}

/// The expression that a write takes its value from; for a parameter, its annotation or default.
fn value_of(tree: &Tree, write: NodeId) -> Option<NodeId> {
    match tree[write].kind {
        Kind::Parameter => tree.children(write).next(),
        _ => tree.child(binder(tree, write), Role::Value),
    }
}
