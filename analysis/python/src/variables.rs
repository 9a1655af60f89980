//! What scopes and data flow say about a function's local variables.

use tocopo_graph::Text;

use crate::{FlowFacts, Function, NodeId, Variable, VariableId};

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

    /// What data flow knows of the occurrence at `id`.
    pub fn flow_facts(&self, id: NodeId) -> &FlowFacts {
        &self.flow.facts[id]
    }
}
