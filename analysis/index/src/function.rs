//! What one function's text says, whichever class and file it is in.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tocopo_graph::Text;
use tocopo_python::{Context, Function, Kind, NodeId, Reference, Role, Usage, VariableId};

// A reference that starts with one of these stands for the method's own object, class or bases.
pub(crate) const SELF: &str = "<self>";
pub(crate) const CLASS: &str = "<class>";
pub(crate) const SUPER: &str = "<super>";

/// How many assignments and attributes are followed to find what a name stands for.
const MAX_STEPS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Access {
    #[default]
    Plain,
    Static,
    ClassMethod,
    Property,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signature {
    /// Those that can be passed by position, with any `self`.
    pub parameters: Vec<Text>,
    pub keyword_only: Vec<Text>,
    pub is_async: bool,
    pub access: Access,
    pub returns: Option<Reference>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FunctionSummary {
    pub signature: Signature,
    /// By [`Function::callee_key`]. A key is left out if any of its calls cannot be followed.
    pub calls: Vec<(Text, Vec<Reference>)>,
    /// The variables whose value can be followed.
    pub values: Vec<(Text, Reference)>,
    /// The attributes that it reads from any variable.
    pub attributes_read: Vec<Text>,
    /// What it assigns to each attribute of `self`.
    pub attributes_set: Vec<(Text, Option<Reference>)>,
    /// The functions, attributes, methods, keywords and keys that it names.
    pub names: Vec<(Text, Usage)>,
    /// The globals that it takes attributes from.
    pub global_objects: Vec<Text>,
}

impl FunctionSummary {
    pub fn of(function: &Function, is_method: bool) -> Self {
        let tree = function.tree();
        let signature = signature(function);
        let first = tree
            .child(0, Role::Parameter)
            .and_then(|id| function.variable_at(id));
        let own = first.filter(|_| is_method && signature.access != Access::Static);
        let is_class = signature.access == Access::ClassMethod || function.name() == "__new__";
        let reader = Reader {
            function,
            own: own.map(|own| (own, if is_class { CLASS } else { SELF })),
        };

        let mut calls = BTreeMap::<Text, BTreeSet<Option<Reference>>>::new();
        let mut attributes_read = BTreeSet::new();
        let mut attributes_set = Vec::new();
        for id in tree
            .ids()
            .filter(|&id| matches!(tree[id].kind, Kind::Call | Kind::Attribute))
        {
            let node = &tree[id];
            if let Some(key) = function.callee_key(id) {
                calls.entry(key).or_default().insert(reader.member(id, 0));
            }
            match tree
                .child(id, Role::Object)
                .and_then(|object| function.variable_at(object))
            {
                None => {}
                Some(_) if node.role != Role::Target => drop(attributes_read.insert(node.label.clone())),
                variable if variable == own => {
                    attributes_set.push((node.label.clone(), reader.assigned(id, 0)));
                }
                Some(_) => {}
            }
        }
        let followed = |(key, references): (Text, BTreeSet<_>)| {
            Some((key, references.into_iter().collect::<Option<_>>()?))
        };
        let variables = function.variables().iter().enumerate();
        let values =
            variables.filter_map(|(id, variable)| Some((variable.name.clone(), reader.variable(id, 0)?)));
        Self {
            signature,
            calls: calls.into_iter().filter_map(followed).collect(),
            values: values.collect(),
            attributes_read: attributes_read.into_iter().collect(),
            attributes_set,
            names: names(function),
            global_objects: global_objects(function),
        }
    }
}

fn names(function: &Function) -> Vec<(Text, Usage)> {
    let tree = function.tree();
    let names = tree
        .ids()
        .filter_map(|id| Some((&tree[id].label, function.usage(id)?)));
    let names = BTreeSet::from_iter(names.filter(|&(_, usage)| usage != Usage::Name));
    names
        .into_iter()
        .map(|(text, usage)| (text.clone(), usage))
        .collect()
}

fn global_objects(function: &Function) -> Vec<Text> {
    let tree = function.tree();
    let is_global_object = |&id: &NodeId| {
        (tree[id].kind, tree[id].role) == (Kind::Read, Role::Object) && !function.is_variable(id)
    };
    let names = BTreeSet::from_iter(tree.ids().filter(is_global_object).map(|id| &tree[id].label));
    names.into_iter().cloned().collect()
}

/// Each caller gets a copy of a parameter's name, so an absurd one is cut short.
pub(crate) fn shortened(name: &str) -> Text {
    name.chars().take(64).collect()
}

fn signature(function: &Function) -> Signature {
    let tree = function.tree();
    let mut signature = Signature {
        is_async: function.is_async(0),
        ..Signature::default()
    };
    for id in tree.children_in(0, Role::Header) {
        match (
            tree[id].kind,
            tree[id].label.rsplit(' ').next().unwrap_or_default(),
        ) {
            (Kind::Annotation, _) => {
                signature.returns = Reference::annotated(&function.source()[tree[id].span]);
            }
            (_, "staticmethod") => signature.access = Access::Static,
            (_, "classmethod") => signature.access = Access::ClassMethod,
            (_, name) if name.ends_with("property") => signature.access = Access::Property,
            _ => {}
        }
    }
    // A bare `*` has no node, so stars are looked for between the parameters.
    let mut end = tree[0].token.end;
    let mut is_positional = true;
    for id in tree
        .children_in(0, Role::Parameter)
        .take(1 + Context::MAX_PARAMETERS)
    {
        let node = &tree[id];
        let between = function.source()[end..node.token.start].lines();
        is_positional &= !between
            .filter_map(|line| line.split('#').next())
            .any(|code| code.contains('*'));
        if is_positional {
            signature.parameters.push(shortened(&node.label));
        } else if node.span.start == node.token.start {
            signature.keyword_only.push(shortened(&node.label));
        }
        end = node.span.end;
    }
    signature
}

/// Says what expressions stand for, in terms of the module's names.
struct Reader<'a> {
    function: &'a Function,
    /// A method's first parameter, and which of [`SELF`] and [`CLASS`] it is.
    own: Option<(VariableId, &'static str)>,
}

impl Reader<'_> {
    fn expression(&self, id: NodeId, steps: usize) -> Option<Reference> {
        let node = &self.function.tree()[id];
        match (node.kind, self.function.variable_at(id)) {
            _ if steps == MAX_STEPS => None,
            (Kind::Read, Some(variable)) => self.variable(variable, steps + 1),
            (Kind::Read, None) => Reference::new(&node.label),
            (Kind::Attribute, _) => self.member(id, steps + 1),
            (Kind::Call, _) if node.label == "super" => Reference::new(SUPER),
            (Kind::Call, _) => self.member(id, steps + 1)?.then(Reference::CALL),
            _ => None,
        }
    }

    /// An attribute, or what a call calls.
    fn member(&self, id: NodeId, steps: usize) -> Option<Reference> {
        let tree = self.function.tree();
        match (tree.child(id, Role::Object), tree.child(id, Role::Callee)) {
            (Some(object), _) => self.expression(object, steps)?.then(&tree[id].label),
            (None, Some(callee)) => self.expression(callee, steps),
            (None, None) => Reference::new(&tree[id].label),
        }
    }

    /// Known only of a variable that is given a value in one place.
    fn variable(&self, id: VariableId, steps: usize) -> Option<Reference> {
        let tree = self.function.tree();
        let variable = &self.function.variables()[id];
        let mut writes = variable
            .occurrences
            .iter()
            .copied()
            .filter(|&id| tree[id].kind.assigns());
        let write = writes.next().filter(|_| writes.next().is_none())?;
        match self.own {
            Some((own, stands_for)) if own == id => Reference::new(stands_for),
            _ if tree[write].kind == Kind::Parameter => self
                .annotation(write)
                .filter(|_| tree[write].span.start == tree[write].token.start),
            // A summary lists a function's imports with its module's.
            _ if tree[tree[write].parent].kind == Kind::Import => Reference::new(&variable.name),
            _ => self.assigned(write, steps),
        }
    }

    fn assigned(&self, target: NodeId, steps: usize) -> Option<Reference> {
        let tree = self.function.tree();
        let statement = Some(tree[target].parent).filter(|&parent| tree[parent].kind == Kind::Assign)?;
        self.annotation(statement)
            .or_else(|| self.expression(tree.child(statement, Role::Value)?, steps))
    }

    fn annotation(&self, id: NodeId) -> Option<Reference> {
        let tree = self.function.tree();
        Reference::annotated(&self.function.source()[tree[tree.child(id, Role::Header)?].span])
    }
}
