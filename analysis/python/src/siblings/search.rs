//! Chooses each name's siblings, and looks up what else the surroundings say of it.

use std::collections::BTreeMap;

use tocopo_graph::Text;

use super::likeness::{ALIKE, Spelling, in_library};
use super::pool::Pool;
use super::{Kinship, NameFacts, Sibling, Widening};
use crate::{Context, Function, Kind, NodeId, Role, Signature, Surroundings, Usage};

/// The most siblings that a name gets from its own function.
const MAX_INSIDE: usize = 5;
/// The most nodes that are added to a graph.
const MAX_ADDED_NODES: usize = 256;

/// The mentions of one name, with one usage and on one object.
struct Mentions<'a> {
    spelling: Spelling<'a>,
    usage: Usage,
    object: Option<u64>,
    nodes: Vec<NodeId>,
}

pub(super) struct Search<'a> {
    function: &'a Function,
    context: &'a Context,
    surroundings: &'a Surroundings,
    file: Pool<'a>,
    objects: BTreeMap<&'a str, Pool<'a>>,
    /// Without those of variables, which are each other's candidates anyway.
    mentions: Vec<Mentions<'a>>,
    added: Vec<(Text, Usage)>,
}

impl<'a> Search<'a> {
    pub fn new(function: &'a Function, context: &'a Context, surroundings: &'a Surroundings) -> Self {
        let tree = function.tree();
        let mut grouped = BTreeMap::<_, Vec<NodeId>>::new();
        for id in tree.ids().filter(|&id| !function.is_variable(id)) {
            if let Some(usage) = function.usage(id) {
                grouped
                    .entry((usage, tree[id].label.as_str(), function.object_hash(id)))
                    .or_default()
                    .push(id);
            }
        }
        let mentions = grouped
            .into_iter()
            .map(|((usage, text, object), nodes)| Mentions {
                spelling: Spelling::of(text),
                usage,
                object,
                nodes,
            });
        let objects = surroundings.objects.iter();
        Self {
            function,
            context,
            surroundings,
            file: Pool::of_file(&surroundings.file, function),
            objects: objects
                .map(|(object, members)| (object.as_str(), Pool::of_members(members, function)))
                .collect(),
            mentions: mentions.collect(),
            added: Vec::new(),
        }
    }

    pub fn run(mut self) -> Widening {
        let mut names = Vec::<NameFacts>::new();
        for id in self.function.tree().ids() {
            let parent = names.get(self.function.tree()[id].parent);
            let facts = self.facts(id, parent.and_then(|call| call.signature.as_ref()));
            names.push(facts);
        }
        Widening {
            names,
            added: self.added,
            knows_globals: self.file.is_whole,
        }
    }

    /// `callee` is that of the call that the node is an argument of.
    fn facts(&mut self, id: NodeId, callee: Option<&Signature>) -> NameFacts {
        let node = &self.function.tree()[id];
        let usage = self.function.usage(id);
        let is_bare = node.kind == Kind::Write || matches!(usage, Some(Usage::Name | Usage::Function));
        let usages = |pool: &Pool| Vec::from_iter(pool.called(&node.label).map(|name| name.usage));
        let as_member = self.members(id).map(|pool| (usages(pool), pool.is_whole));
        NameFacts {
            in_file: usage.map_or_else(Vec::new, |_| usages(&self.file)),
            as_member: as_member
                .and_then(|(usages, is_whole)| (is_whole || !usages.is_empty()).then_some(usages)),
            on_self: if is_bare {
                self.on_self(&node.label)
            } else {
                Vec::new()
            },
            signature: self.signature(id),
            siblings: usage.map_or_else(Vec::new, |usage| self.siblings(id, usage, callee)),
        }
    }

    fn members(&self, id: NodeId) -> Option<&Pool<'a>> {
        let tree = self.function.tree();
        let object = &tree[tree.child(id, Role::Object)?];
        let is_member = object.kind == Kind::Read && tree[id].kind != Kind::Subscript;
        self.objects.get(object.label.as_str()).filter(|_| is_member)
    }

    fn on_self(&self, text: &str) -> Vec<Usage> {
        let tree = self.function.tree();
        let is_on_self = |mentions: &&Mentions| {
            let object = || {
                tree.child(mentions.nodes[0], Role::Object)
                    .map(|object| &tree[object])
            };
            mentions.spelling.text == text
                && object().is_some_and(|object| object.kind == Kind::Read && object.label == "self")
        };
        let members = self
            .objects
            .get("self")
            .into_iter()
            .flat_map(|pool| pool.called(text));
        let mentioned = self
            .mentions
            .iter()
            .filter(is_on_self)
            .map(|mentions| mentions.usage);
        members.map(|name| name.usage).chain(mentioned).collect()
    }

    /// A name has the same signature whether it is the one that was written or one that was injected.
    fn signature(&self, call: NodeId) -> Option<Signature> {
        let key = self.function.callee_key(call)?;
        let in_pool = |pool: &Pool<'a>| {
            let usage = self.function.usage(call);
            let mut names = pool.called(&self.function.tree()[call].label);
            names.find(|name| Some(name.usage) == usage)?.signature.as_deref()
        };
        let known = self
            .members(call)
            .and_then(in_pool)
            .or(self.surroundings.signatures.get(&key));
        known.or_else(|| in_pool(&self.file)).cloned().or_else(|| {
            let parameters = self
                .context
                .callees
                .get(key.as_str())?
                .iter()
                .take(Context::MAX_PARAMETERS);
            Some(Signature {
                positional: parameters.map(Text::from).collect(),
                ..Signature::default()
            })
        })
    }

    fn siblings(&mut self, id: NodeId, usage: Usage, callee: Option<&Signature>) -> Vec<Sibling> {
        let function = self.function;
        let own = Spelling::of(&function.tree()[id].label);
        if matches!(own.text, "self" | "cls") {
            return Vec::new();
        }
        let mut siblings = Vec::new();
        let is_new = |siblings: &[Sibling], name: &str| {
            siblings.iter().all(|sibling| sibling.name != name) && can_stand_at(function, id, usage, name)
        };
        for sibling in self.inside(id, &own, usage) {
            if siblings.len() < MAX_INSIDE && is_new(&siblings, &sibling.name) {
                siblings.push(sibling);
            }
        }
        // Each costs a node, and few variables are meant to be globals.
        let limit = siblings.len() + if function.is_variable(id) { 1 } else { 3 };
        for (name, kinship) in self.outside(id, &own, usage, callee) {
            if siblings.len() < limit && is_new(&siblings, &name) {
                siblings.extend(
                    self.added_node(&name, usage)
                        .map(|node| Sibling { name, node, kinship }),
                );
            }
        }
        siblings
    }

    /// Those that the function mentions, likeliest first.
    fn inside(&self, id: NodeId, own: &Spelling, usage: Usage) -> Vec<Sibling> {
        let object = self.function.object_hash(id);
        let others = self
            .mentions
            .iter()
            .filter(|other| other.usage == usage && other.spelling.text != own.text);
        let mut found = Vec::from_iter(others.filter_map(|other| {
            let has_same_object = object.is_some() && other.object == object;
            let likeness = own.likeness(&other.spelling);
            let score =
                if likeness >= ALIKE { likeness } else { 0.0 } + if has_same_object { 0.3 } else { 0.0 };
            let node = *other
                .nodes
                .iter()
                .filter(|_| score > 0.0)
                .min_by_key(|node| node.abs_diff(id))?;
            let kinship = if has_same_object {
                Kinship::SameObject
            } else {
                Kinship::SameFunction
            };
            Some((
                score,
                Sibling {
                    name: other.spelling.text.into(),
                    node,
                    kinship,
                },
            ))
        }));
        found.sort_by(|a, b| {
            b.0.total_cmp(&a.0)
                .then(a.1.node.abs_diff(id).cmp(&b.1.node.abs_diff(id)))
        });
        found.into_iter().map(|(_, sibling)| sibling).collect()
    }

    /// Those of the surroundings and of the library, likeliest first.
    fn outside(
        &self,
        id: NodeId,
        own: &Spelling,
        usage: Usage,
        callee: Option<&Signature>,
    ) -> Vec<(Text, Kinship)> {
        let tree = self.function.tree();
        let library = in_library(own.text, usage).iter();
        let mut found = Vec::from_iter(library.map(|&name| (1.0, name, Kinship::Library)));
        let members = self
            .members(id)
            .into_iter()
            .flat_map(|pool| pool.like(own, usage));
        found.extend(members.map(|(likeness, name)| (likeness + 0.2, name.as_str(), Kinship::Member)));
        if let Some(callee) = callee.filter(|_| usage == Usage::Keyword) {
            let unfilled = callee.parameters().skip(
                tree.positional_arguments(tree[id].parent)
                    .count()
                    .min(callee.positional.len()),
            );
            let others = unfilled.filter(|name| *name != own.text);
            found.extend(others.map(|name| {
                (
                    own.likeness(&Spelling::of(name)) + ALIKE,
                    name.as_str(),
                    Kinship::Member,
                )
            }));
        }
        found.extend(
            self.file
                .like(own, usage)
                .map(|(likeness, name)| (likeness, name.as_str(), Kinship::SameFile)),
        );
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found
            .into_iter()
            .map(|(_, name, kinship)| (name.into(), kinship))
            .collect()
    }

    fn added_node(&mut self, name: &Text, usage: Usage) -> Option<NodeId> {
        let known = self
            .added
            .iter()
            .position(|(other, its)| (other, *its) == (name, usage));
        let place = known.or_else(|| {
            (self.added.len() < MAX_ADDED_NODES).then(|| {
                self.added.push((name.clone(), usage));
                self.added.len() - 1
            })
        })?;
        Some(self.function.tree().nodes().len() + place)
    }
}

/// A global must not be hidden by a variable, and a call or a dictionary must not get the same name twice.
fn can_stand_at(function: &Function, id: NodeId, usage: Usage, name: &str) -> bool {
    let tree = function.tree();
    let parent = tree[id].parent;
    match usage {
        Usage::Name | Usage::Function => function.resolve(&name.into(), id).is_none(),
        Usage::Keyword => !tree
            .children(parent)
            .any(|other| tree[other].kind == Kind::Keyword && tree[other].label == name),
        Usage::Key if tree[id].role == Role::Key => !tree
            .children(tree[parent].parent)
            .filter_map(|pair| tree.child(pair, Role::Key))
            .any(|key| tree[key].label == name),
        Usage::Attribute | Usage::Method | Usage::Key => true,
    }
}
