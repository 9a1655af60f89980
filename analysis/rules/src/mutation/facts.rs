//! Facts about a function that rules use to describe their mutations. They are computed once for all sites.

use rustc_hash::FxHashSet;
use tocopo_graph::Text;
use tocopo_python::{Function, Kind, NodeId, Role, VariableId, name_stems, twins};

/// How a name is used: its parent's label and kind, and its role there.
type Usage<'a> = (&'a str, Kind, Role);

pub(crate) struct FunctionFacts<'a> {
    pub function: &'a Function,
    /// For each node, the stems of its name.
    pub stems: Vec<Vec<Text>>,
    /// For each node in code that repeats the shape of earlier code, its counterpart there.
    pub earlier_twins: Vec<Option<NodeId>>,
    /// Each variable, with each that it is computed from.
    derivations: FxHashSet<(VariableId, VariableId)>,
    usages: FxHashSet<(VariableId, Usage<'a>)>,
}

impl<'a> FunctionFacts<'a> {
    pub fn of(function: &'a Function) -> Self {
        let tree = function.tree();
        let mut earlier_twins = vec![None; tree.nodes().len()];
        for (first, second) in twins(tree).iter().flat_map(|twins| twins.pairs()) {
            earlier_twins[second] = Some(first);
        }
        let mut derivations = FxHashSet::default();
        let mut usages = FxHashSet::default();
        for (id, variable) in tree.ids().filter_map(|id| Some((id, function.variable_at(id)?))) {
            if tree[id].kind.assigns() {
                let sources = function
                    .sources(id)
                    .filter_map(|source| function.variable_at(source));
                derivations.extend(sources.map(|source| (variable, source)));
            }
            usages.insert((variable, usage(function, id)));
        }
        Self {
            function,
            stems: name_stems(tree),
            earlier_twins,
            derivations,
            usages,
        }
    }

    pub fn is_computed_from(&self, variable: VariableId, source: VariableId) -> bool {
        self.derivations.contains(&(variable, source))
    }

    /// Whether `variable` is anywhere used in the way that the name at `site` is.
    pub fn is_used_like(&self, variable: VariableId, site: NodeId) -> bool {
        self.usages.contains(&(variable, usage(self.function, site)))
    }
}

fn usage(function: &Function, id: NodeId) -> Usage<'_> {
    let tree = function.tree();
    let parent = &tree[tree[id].parent];
    (&parent.label, parent.kind, tree[id].role)
}

/// Buckets a count: 0, 1, 2 to 3, 4 to 7, and so on.
pub(crate) fn magnitude(number: usize) -> u32 {
    usize::BITS - number.leading_zeros()
}
