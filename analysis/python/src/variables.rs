//! What scopes and data flow say about a function's local variables.

use tocopo_graph::Text;

use crate::{FlowFacts, Function, Kind, NodeId, Role, Variable, VariableId, stems};

impl Function {
    /// Each local variable and parameter, by its [`VariableId`].
    pub fn variables(&self) -> &[Variable] {
        &self.scopes.variables
    }

    /// The variable that the node names. Globals, built-ins and attributes name none.
    pub fn variable_at(&self, id: NodeId) -> Option<VariableId> {
        self.scopes.variable_at[id]
    }

    pub fn is_variable(&self, id: NodeId) -> bool {
        self.variable_at(id).is_some()
    }

    /// The variable that `name` would mean if it were written at `site`.
    pub fn resolve(&self, name: &Text, site: NodeId) -> Option<VariableId> {
        self.scopes.lookup(&self.tree, site, name)
    }

    /// Whether its name would mean `variable` at `site`, and no other that shadows it.
    pub fn is_visible(&self, variable: VariableId, site: NodeId) -> bool {
        self.resolve(&self.variables()[variable].name, site) == Some(variable)
    }

    /// Whether `variable` can have a value when the name at `site` is evaluated.
    pub fn may_be_bound(&self, variable: VariableId, site: NodeId) -> bool {
        self.flow.may_be_bound(variable, site) || self.scopes.captures(&self.tree, site, variable)
    }

    /// Whether `variable` could be read at `site`.
    pub fn is_available(&self, variable: VariableId, site: NodeId) -> bool {
        self.may_be_bound(variable, site) && self.is_visible(variable, site)
    }

    /// Whether every read of `variable` is in a condition, as in a guard clause. It has at least one.
    pub fn is_only_tested(&self, variable: VariableId) -> bool {
        let tree = &self.tree;
        let is_test = |read: NodeId| {
            let mut around = tree.ancestry(read).take_while(|&id| {
                id == read || matches!(tree[id].kind, Kind::Comparison | Kind::Unary | Kind::Boolean)
            });
            around.any(|id| tree[id].role == Role::Condition)
        };
        let mut reads = self.reads(variable).peekable();
        reads.peek().is_some() && reads.all(is_test)
    }

    fn reads(&self, variable: VariableId) -> impl Iterator<Item = NodeId> {
        let occurrences = self.variables()[variable].occurrences.iter().copied();
        occurrences.filter(|&id| self.tree[id].kind.reads())
    }

    /// The function's parameters that `call` does not get and may be meant to: those that its callee takes too,
    /// and those that the function has no use for.
    pub fn unpassed_parameters(&self, call: NodeId) -> Vec<NodeId> {
        /// A function with more idle parameters than this ignores them on purpose.
        const MOST: usize = 4;
        let tree = &self.tree;
        let arguments = || tree.children_in(call, Role::Argument);
        let signature = self.name_facts(call).signature.as_ref();
        let is_unpassed = |&parameter: &NodeId| {
            let node = &tree[parameter];
            let Some(variable) = self.variable_at(parameter) else {
                return false;
            };
            let is_plain = node.span.start == node.token.start
                && !node.label.starts_with('_')
                && !matches!(&*node.label, "self" | "cls");
            let is_passed = |argument: NodeId| {
                let value = tree
                    .child(argument, Role::Value)
                    .filter(|_| tree[argument].kind == Kind::Keyword);
                value.is_some() && tree[argument].label == node.label
                    || self.variable_at(value.unwrap_or(argument)) == Some(variable)
            };
            let is_taken = || {
                signature
                    .is_some_and(|callee| callee.parameters().any(|name| stems(name) == stems(&node.label)))
            };
            let is_idle = || self.reads(variable).next().is_none() || self.is_only_tested(variable);
            is_plain
                && (is_idle() || is_taken())
                && !arguments().any(is_passed)
                && self.is_visible(variable, call)
        };
        let parameters = tree
            .children_in(0, Role::Parameter)
            .take(2 * crate::Context::MAX_PARAMETERS);
        parameters.filter(is_unpassed).take(MOST).collect()
    }

    /// What data flow knows of the occurrence at `id`.
    pub fn flow_facts(&self, id: NodeId) -> &FlowFacts {
        &self.flow.facts[id]
    }
}
