//! Resolves each name to a variable of the function, by Python's scoping rules.

use rustc_hash::FxHashMap;
use tocopo_graph::Text;

use crate::{Kind, NodeId, Role, Tree};

pub type VariableId = usize;

/// Scopes are named by the node that opens them. `None` is the module around the function.
type Scope = Option<NodeId>;

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Text,
    /// The function, lambda, class or comprehension that it belongs to.
    pub scope: NodeId,
    /// In source order; never empty.
    pub occurrences: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug)]
enum Binding {
    Local(VariableId),
    Global,
    Nonlocal,
}

#[derive(Clone, Debug)]
pub(crate) struct Scopes {
    pub variables: Vec<Variable>,
    /// For each node, the variable that it names. Globals, built-ins and attributes name none.
    pub variable_at: Vec<Option<VariableId>>,
    /// For each node, the scope that it is evaluated in.
    scope_at: Vec<Scope>,
    bindings: FxHashMap<(NodeId, Text), Binding>,
}

impl Scopes {
    pub fn resolve(tree: &Tree) -> Self {
        let variables = Default::default();
        let bindings = Default::default();
        let mut scopes = Self {
            variables,
            variable_at: Vec::new(),
            scope_at: vec![None],
            bindings,
        };
        for id in tree.ids().skip(1) {
            scopes.scope_at.push(scopes.scope_of(tree, id));
            scopes.bind(tree, id);
        }
        for (id, node) in tree.nodes().iter().enumerate() {
            let variable = node
                .kind
                .is_name()
                .then(|| scopes.lookup(tree, id, &node.label))
                .flatten();
            scopes.variable_at.push(variable);
            if let Some(variable) = variable {
                scopes.variables[variable].occurrences.push(id);
            }
        }
        scopes
    }

    /// Needs the scopes of the nodes before `id`.
    fn scope_of(&self, tree: &Tree, id: NodeId) -> Scope {
        let role = tree[id].role;
        let parent = tree[id].parent;
        let around = |opener: Scope| opener.and_then(|opener| self.scope_at[opener]);
        match (tree[parent].kind, role) {
            (Kind::Function | Kind::Lambda | Kind::Class, Role::Body | Role::Result | Role::Parameter) => {
                Some(parent)
            }
            (Kind::Comprehension, _) => Some(parent),
            // Defaults, and a comprehension's first iterable, are evaluated outside.
            (Kind::Parameter, _) => around(self.scope_at[parent]),
            (Kind::ForClause, Role::Value)
                if tree.child(tree[parent].parent, Role::Clause) == Some(parent) =>
            {
                around(self.scope_at[parent])
            }
            (Kind::Walrus, Role::Target) => self
                .enclosing(parent)
                .find(|&scope| tree[scope].kind != Kind::Comprehension),
            _ => self.scope_at[parent],
        }
    }

    fn bind(&mut self, tree: &Tree, id: NodeId) {
        let node = &tree[id];
        let Some(scope) = self.scope_at[id].filter(|_| node.kind.is_name() && node.kind != Kind::Read) else {
            return;
        };
        self.bindings
            .entry((scope, node.label.clone()))
            .or_insert_with(|| match tree[node.parent].kind {
                Kind::Global => Binding::Global,
                Kind::Nonlocal => Binding::Nonlocal,
                _ => {
                    self.variables.push(Variable {
                        name: node.label.clone(),
                        scope,
                        occurrences: Vec::new(),
                    });
                    Binding::Local(self.variables.len() - 1)
                }
            });
    }

    /// The scopes around `id`, innermost first.
    fn enclosing(&self, id: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        std::iter::successors(self.scope_at[id], |&scope| self.scope_at[scope])
    }

    /// The variable that `name` would mean if it were written at `id`.
    pub fn lookup(&self, tree: &Tree, id: NodeId, name: &Text) -> Option<VariableId> {
        // A class body's names are hidden from the scopes inside it.
        let visible = |&scope: &NodeId| tree[scope].kind != Kind::Class || self.scope_at[id] == Some(scope);
        for scope in self.enclosing(id).filter(visible) {
            match self.bindings.get(&(scope, name.clone())) {
                Some(Binding::Local(variable)) => return Some(*variable),
                Some(Binding::Global) => return None,
                Some(Binding::Nonlocal) | None => {}
            }
        }
        None
    }

    /// Whether `id` is in a function nested in `variable`'s scope, and so may run at any later time.
    pub fn captures(&self, tree: &Tree, id: NodeId, variable: VariableId) -> bool {
        let mut inside = self
            .enclosing(id)
            .take_while(|&scope| scope != self.variables[variable].scope);
        inside.any(|scope| matches!(tree[scope].kind, Kind::Function | Kind::Lambda))
    }
}
