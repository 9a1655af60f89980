//! What widening adds to a graph: siblings as nodes, and what speaks for each name and against it.

use std::collections::BTreeMap;

use tocopo_graph::Text;

use super::GraphBuilder;
use super::names::{naming_node, stems, style};
use crate::siblings::Widening;
use crate::{Kind, NodeId, Role, Signature, Usage};

/// A hint is looked for among so many nodes on each side of a name.
const HINT_DISTANCE: usize = 16;

/// Where a word that tells two siblings apart stands, beside the name itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum Hint {
    None,
    FunctionName,
    Header,
    Statement,
    NamingNode,
}

impl GraphBuilder<'_> {
    pub(super) fn widening(&mut self, widening: &Widening, words: &[Vec<Text>]) {
        let function = self.function;
        let tree = &function.tree;
        for (name, usage) in &widening.added {
            let node = self.graph.add_node("sibling", name.clone(), Vec::new()) as NodeId;
            self.feature(node, "usage", usage.into());
            style(name)
                .into_iter()
                .for_each(|style| self.feature(node, "style", style));
        }
        for (id, facts) in widening.names.iter().enumerate() {
            if function.is_async(id) {
                self.flag(id, "async");
            }
            if function.usage(id).is_some() {
                self.knowledge(id, widening);
                self.siblings(id, words);
            }
            if let Some(usage) = facts.on_self.first() {
                self.feature(id, "on-self", usage.into());
            }
            if let Some(signature) = &facts.signature {
                self.signature(id, signature);
            }
            if tree[id].kind == Kind::Call {
                for parameter in function.unpassed_parameters(id) {
                    self.edge(id, parameter, "could-pass");
                }
            }
        }
        for variable in (0..function.variables().len()).filter(|&variable| function.is_only_tested(variable))
        {
            function.variables()[variable]
                .occurrences
                .iter()
                .for_each(|&id| self.flag(id, "only-tested"));
        }
        self.repeats();
    }

    /// Whether the name exists, and whether it is something that is called.
    fn knowledge(&mut self, id: NodeId, widening: &Widening) {
        let facts = &widening.names[id];
        if !self.function.is_variable(id) && widening.knows_globals {
            self.count(id, "usages", facts.in_file.len());
            facts
                .in_file
                .iter()
                .for_each(|usage| self.feature(id, "elsewhere", usage.into()));
        }
        if let Some(usages) = &facts.as_member {
            self.feature(id, "member", usages.last().map_or("none", Into::into));
        }
        let tree = &self.function.tree;
        let variable = self.function.resolve(&tree[id].label, id);
        if tree[id].kind == Kind::Attribute && variable.is_some() {
            self.flag(id, "also-variable");
        }
    }

    fn siblings(&mut self, id: NodeId, words: &[Vec<Text>]) {
        let mut best = (Hint::None, Hint::None);
        for sibling in &self.function.name_facts(id).siblings {
            self.edge(id, sibling.node, sibling.kinship.into());
            let theirs = stems(&sibling.name);
            let own = self.hint(id, &words[id], &theirs, words);
            let rival = self.hint(id, &theirs, &words[id], words);
            if rival > own {
                self.edge(id, sibling.node, "hinted");
                best.1 = best.1.max(rival);
            }
            best.0 = best.0.max(own);
        }
        for (name, hint) in [("supported", best.0), ("doubted", best.1)] {
            if hint != Hint::None {
                self.feature(id, name, hint.into());
            }
        }
    }

    /// The best place near `id` that has a word of `name` which `other` lacks.
    fn hint(&self, id: NodeId, name: &[Text], other: &[Text], words: &[Vec<Text>]) -> Hint {
        let tree = &self.function.tree;
        let has_word = |node: NodeId| {
            node != id
                && words[node]
                    .iter()
                    .any(|word| name.contains(word) && !other.contains(word))
        };
        let statement = tree.statement(id);
        let is_in = |statement: NodeId, nodes: std::ops::Range<NodeId>| {
            nodes
                .filter(|&node| has_word(node))
                .any(|node| tree.statement(node) == statement)
        };
        let near = id.saturating_sub(HINT_DISTANCE)..tree.ids().end.min(id + HINT_DISTANCE);
        let block = tree[statement].parent;
        if naming_node(tree, id).is_some_and(has_word) {
            Hint::NamingNode
        } else if is_in(statement, near) {
            Hint::Statement
        } else if block != 0 && is_in(block, block..statement.min(block + HINT_DISTANCE)) {
            Hint::Header
        } else if has_word(0) {
            Hint::FunctionName
        } else {
            Hint::None
        }
    }

    /// How a call's arguments fill its callee's parameters.
    fn signature(&mut self, call: NodeId, signature: &Signature) {
        let tree = &self.function.tree;
        self.feature(call, "callee", if signature.is_async { "async" } else { "known" });
        let positional = tree.positional_arguments(call).count();
        if positional > signature.positional.len() {
            self.flag(call, "more-arguments");
        }
        let mut filled = positional;
        for keyword in tree
            .children_in(call, Role::Argument)
            .filter(|&id| tree[id].kind == Kind::Keyword)
        {
            let is_taken = signature.parameters().any(|name| *name == tree[keyword].label);
            self.feature(keyword, "taken", if is_taken { "yes" } else { "no" });
            filled += usize::from(is_taken);
        }
        self.count(
            call,
            "unfilled",
            signature.parameters().count().saturating_sub(filled).min(4),
        );
    }

    /// How often the function has the same attribute, method or key of the same object.
    fn repeats(&mut self) {
        let function = self.function;
        let tree = &function.tree;
        let mut grouped = BTreeMap::<_, Vec<NodeId>>::new();
        for id in tree.ids().filter(|&id| !function.is_variable(id)) {
            if function.usage(id).is_some_and(|usage| usage != Usage::Keyword) {
                grouped
                    .entry((&tree[id].label, function.object_hash(id)))
                    .or_default()
                    .push(id);
            }
        }
        for nodes in grouped.values() {
            nodes
                .iter()
                .for_each(|&id| self.count(id, "mentions", nodes.len().min(4)));
            self.link_within(nodes, 2, "same-reference");
            for together in nodes
                .chunk_by(|&a, &b| tree.statement(a) == tree.statement(b))
                .filter(|run| run.len() > 1)
            {
                together.iter().for_each(|&id| self.flag(id, "repeated"));
            }
        }
    }
}
