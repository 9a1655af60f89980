//! The names that a file's functions may have meant: the file's own, and the members of their objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tocopo_graph::Text;
use tocopo_python::{Name, Namespace, Reference, Signature, Usage};

use crate::function::{Access, FunctionSummary};
use crate::resolve::{Resolver, Scope, Symbol};
use crate::summary::{Binding, Summary};
use crate::{FunctionFacts, Index};

/// The most objects of one function whose members are listed.
pub(crate) const MAX_OBJECTS: usize = 8;
/// A class or a module with more members is left out, since every file that uses it would carry them all.
const MAX_MEMBERS: usize = 160;

fn name(text: &str, usage: Usage, signature: Option<Signature>) -> Name {
    Name {
        text: text.into(),
        usage,
        has_one_source: false,
        signature: signature.map(Box::new),
    }
}

fn is_short(name: &Name) -> bool {
    name.text.len() <= Namespace::MAX_NAME_BYTES
}

impl Summary {
    /// What a class or the module binds itself, by qualified and by plain name.
    fn bindings_in<'a>(&'a self, scope: &str) -> impl Iterator<Item = (&'a Text, &'a str, &'a Binding)> {
        let prefix = if scope.is_empty() {
            Text::default()
        } else {
            Text::from_iter([scope, "."])
        };
        let inside = self.bindings.range(prefix.clone()..);
        let inside = inside
            .map_while(move |(name, binding)| Some((name, name.strip_prefix(prefix.as_str())?, binding)));
        inside.filter(|(_, name, _)| !name.contains('.'))
    }
}

impl Index {
    /// What a file binds, and what its `functions` use. Where there are too many, those that one function uses go.
    pub(crate) fn names(&self, file: usize, functions: &[FunctionFacts]) -> Namespace {
        let summary = &*self.files[file].1;
        let mut names = BTreeMap::<(&str, Usage), Name>::new();
        for (defined, facts) in summary.functions.iter().zip(functions) {
            for &(ref text, usage) in defined.summary.iter().flat_map(|summary| &summary.names) {
                let callee = match usage {
                    Usage::Function => facts.callees.get(text),
                    Usage::Method => facts.callees.get(&Text::from_iter([".", text])),
                    _ => None,
                };
                let used = name(text, usage, callee.and_then(|callee| callee.signature()));
                let known = names.entry((text, usage)).and_modify(|known| {
                    known.has_one_source = false;
                    known
                        .signature
                        .take_if(|signature| Some(&*signature) != used.signature.as_ref());
                });
                known.or_insert(Name {
                    has_one_source: true,
                    ..used
                });
            }
        }
        for (_, text, binding) in summary.bindings_in("") {
            names.insert((text, Usage::Name), name(text, Usage::Name, None));
            let is_imported_callee =
                matches!(binding, Binding::Import(_)) && names.contains_key(&(text, Usage::Function));
            let callee = || {
                let mut resolver = Resolver::new(self);
                let symbol = resolver.resolve(Scope { file, class: "" }, &Reference::new(text)?)?;
                resolver.callee(symbol)?.signature()
            };
            if is_imported_callee || matches!(binding, Binding::Function(_) | Binding::Class(_)) {
                names.insert((text, Usage::Function), name(text, Usage::Function, callee()));
            } else if matches!(binding, Binding::Import(_)) {
                names.insert((text, Usage::Function), name(text, Usage::Function, None));
            }
        }
        let mut names = Vec::from_iter(names.into_values().filter(is_short));
        if names.len() > Namespace::MAX_NAMES {
            names.sort_by_key(|name| name.has_one_source);
            names.truncate(Namespace::MAX_NAMES);
        }
        Namespace::new(names, true)
    }
}

/// Lists the members of each class and module once, however many of a file's functions use it.
pub(crate) struct Members<'a> {
    index: &'a Index,
    places: FxHashMap<Scope<'a>, Option<usize>>,
    namespaces: Vec<Arc<Namespace>>,
}

impl<'a> Members<'a> {
    /// It adds to the `namespaces` that have their places already.
    pub fn after(index: &'a Index, namespaces: Vec<Arc<Namespace>>) -> Self {
        Self {
            index,
            places: FxHashMap::default(),
            namespaces,
        }
    }

    /// For a function in `scope`, each object with the place of its members.
    pub fn of_objects(&mut self, scope: Scope<'a>, summary: &FunctionSummary) -> Vec<(Text, usize)> {
        let globals = summary
            .global_objects
            .iter()
            .filter_map(|name| Some((name.clone(), Reference::new(name)?)));
        let objects = summary.values.iter().cloned().chain(globals);
        let placed = objects.filter_map(|(name, reference)| Some((name, self.place(scope, &reference)?)));
        placed.take(MAX_OBJECTS).collect()
    }

    pub fn finish(self) -> Vec<Arc<Namespace>> {
        self.namespaces
    }

    fn place(&mut self, scope: Scope<'a>, reference: &Reference) -> Option<usize> {
        let owner = match Resolver::new(self.index).resolve(scope, reference)? {
            Symbol::Class(class) | Symbol::Instance(class) => class,
            Symbol::Module(module) => Scope {
                file: self.index.modules.file(&module)?,
                class: "",
            },
            _ => return None,
        };
        *self.places.entry(owner).or_insert_with(|| {
            self.namespaces.push(members(self.index, owner)?.into());
            Some(self.namespaces.len() - 1)
        })
    }
}

fn members(index: &Index, owner: Scope) -> Option<Namespace> {
    // A module may get more names from its submodules and its star imports.
    let (scopes, is_whole) = if owner.class.is_empty() {
        (vec![owner], false)
    } else {
        Resolver::new(index).lineage(owner)
    };
    let mut names = BTreeMap::<&str, Name>::new();
    for Scope { file, class } in scopes {
        let summary = &*index.files[file].1;
        for (qualified, text, binding) in summary.bindings_in(class) {
            let known = names.entry(text).and_modify(|known| known.has_one_source = false);
            known.or_insert_with(|| Name {
                has_one_source: summary.set_once.contains(qualified),
                ..member(summary, !class.is_empty(), text, binding)
            });
            if names.len() > MAX_MEMBERS {
                return None;
            }
        }
    }
    let is_whole = is_whole && !names.contains_key("__getattr__");
    Some(Namespace::new(
        names.into_values().filter(is_short).collect(),
        is_whole,
    ))
}

fn member(summary: &Summary, is_in_class: bool, text: &str, binding: &Binding) -> Name {
    let function = match *binding {
        Binding::Function(function) => summary.signature(function),
        _ => None,
    };
    let Some(function) = function.filter(|function| function.access != Access::Property) else {
        return name(text, Usage::Attribute, None);
    };
    let has_self = is_in_class && function.access != Access::Static;
    let signature = Signature {
        positional: function
            .parameters
            .iter()
            .skip(has_self.into())
            .cloned()
            .collect(),
        keyword_only: function.keyword_only.clone(),
        is_async: function.is_async,
    };
    name(text, Usage::Method, Some(signature))
}
