//! What a function's class and its callees' signatures say about it.

use tocopo_graph::Text;

use super::GraphBuilder;
use super::names::{similarity, stems};
use crate::{Context, Kind, NodeId, Role};

impl GraphBuilder<'_> {
    pub(super) fn context(&mut self, context: &Context, words: &[Vec<Text>]) {
        let tree = &self.function.tree;
        if context.inherits {
            tree.children_in(0, Role::Parameter)
                .chain([0])
                .for_each(|id| self.flag(id, "inherits"));
        }
        for call in tree.ids().filter(|&id| tree[id].kind == Kind::Call) {
            if let Some(parameters) = self.parameters(call, context) {
                self.arguments(call, &parameters, words);
            }
        }
    }

    /// The stems of the callee's positional parameters.
    fn parameters(&self, call: NodeId, context: &Context) -> Option<Vec<Vec<Text>>> {
        if self.function.is_widened() {
            let signature = self.function.name_facts(call).signature.as_ref()?;
            return Some(signature.positional.iter().map(|name| stems(name)).collect());
        }
        let parameters = context.callees.get(self.function.callee_key(call)?.as_str())?;
        Some(
            parameters
                .iter()
                .take(Context::MAX_PARAMETERS)
                .map(|name| stems(name))
                .collect(),
        )
    }

    /// Says how well each positional argument fits its parameter, and what would fit better.
    fn arguments(&mut self, call: NodeId, parameters: &[Vec<Text>], words: &[Vec<Text>]) {
        let tree = &self.function.tree;
        let arguments = tree.positional_arguments(call).zip(parameters);
        for (id, parameter) in arguments.clone() {
            let own = similarity(&words[id], parameter);
            self.feature(id, "parameter", own.into());
            let elsewhere = arguments
                .clone()
                .map(|(other, theirs)| (similarity(&words[id], theirs), other));
            if let Some((similarity, other)) = elsewhere.max().filter(|&(similarity, _)| similarity > own) {
                self.feature(id, "belongs", similarity.into());
                self.feature(other, "claimed", similarity.into());
                self.edge(id, other, "belongs-at");
            }
            if self.function.is_variable(id)
                && let Some(&(similarity, other_variable)) = self.better_fits(id, parameter, words).first()
            {
                self.feature(id, "wanted", similarity.into());
                self.edge(id, other_variable, "fits-parameter");
            }
        }
    }
}
