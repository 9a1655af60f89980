//! All that the index needs of one file.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tocopo_graph::Text;
use tocopo_python::{Deadline, Declaration, Function, LineIndex, Module, Reference};

use crate::function::{FunctionSummary, Signature, shortened};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// By qualified name. A class's include the attributes that its methods set.
    pub(crate) bindings: BTreeMap<Text, Binding>,
    /// Those of the attributes that nothing but one method binds.
    pub(crate) set_once: BTreeSet<Text>,
    pub(crate) star_imports: Vec<Text>,
    /// What is called outside functions, by [`Function::callee_key`].
    pub(crate) calls: BTreeMap<Text, BTreeSet<Option<Reference>>>,
    /// One for each outermost function, in order.
    pub(crate) functions: Vec<Defined>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Binding {
    Import(Text),
    Class(Class),
    /// Its place in [`Summary::functions`].
    Function(usize),
    Value(Reference),
    /// It has a value that cannot be followed, or several.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Class {
    pub line: u32,
    pub bases: Vec<Option<Reference>>,
    /// Its own fields, if they make its constructor, as a data class's do.
    pub fields: Option<Vec<Text>>,
}

/// It is cryptographic, since the code that we check must not be able to pass for other code.
type TextHash = [u8; 16];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Defined {
    pub name: Text,
    pub line: u32,
    hash: TextHash,
    /// `None` if it cannot be parsed.
    pub summary: Option<FunctionSummary>,
}

impl Defined {
    /// Empty outside any class.
    pub fn class(&self) -> &str {
        scope_of(&self.name)
    }
}

pub(crate) fn scope_of(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(scope, _)| scope)
}

impl Summary {
    /// Of a file's decoded text. A notebook's cells count as one module.
    ///
    /// The functions that an `earlier` version of the file also has are not parsed again.
    pub fn of(path: &str, text: &str, earlier: Option<&Self>, deadline: Deadline) -> Self {
        let earlier = earlier.iter().flat_map(|summary| &summary.functions);
        let earlier = FxHashMap::from_iter(earlier.map(|defined| (defined.hash, &defined.summary)));
        let mut summary = Self::default();
        if tocopo_python::is_notebook(path) {
            for cell in tocopo_python::cells(text).unwrap_or_default() {
                summary.add(&cell.text, &earlier, deadline);
            }
        } else {
            summary.add(text, &earlier, deadline);
        }
        summary.bind_functions();
        summary
    }

    /// How many outermost functions the file has.
    pub fn functions(&self) -> usize {
        self.functions.len()
    }

    /// The top-level names of what it imports, some more than once.
    pub(crate) fn imported_names(&self) -> impl Iterator<Item = &str> {
        let imports = self.bindings.values().filter_map(|binding| match binding {
            Binding::Import(target) => Some(target),
            _ => None,
        });
        let names = imports
            .chain(&self.star_imports)
            .filter_map(|target| target.split('.').next());
        names.filter(|name| !name.is_empty())
    }

    /// Whether each name of an `earlier` version stands for the same as it did. If so, no caller is stale.
    pub fn keeps_definitions_of(&self, earlier: &Self) -> bool {
        let is_kept = |(name, then): (&Text, &Binding)| match (self.bindings.get(name), then) {
            (Some(&Binding::Function(now)), &Binding::Function(then)) => {
                self.signature(now) == earlier.signature(then)
            }
            (Some(Binding::Class(now)), Binding::Class(then)) => {
                (&now.bases, &now.fields) == (&then.bases, &then.fields)
            }
            (now, then) => now == Some(then),
        };
        // A new method may hide an inherited one.
        let hides_nothing = |name: &Text| {
            earlier.bindings.contains_key(name)
                || !matches!(earlier.bindings.get(scope_of(name)), Some(Binding::Class(class)) if !class.bases.is_empty())
        };
        self.star_imports == earlier.star_imports
            && earlier.bindings.iter().all(is_kept)
            && self.bindings.keys().all(hides_nothing)
    }

    pub(crate) fn signature(&self, function: usize) -> Option<&Signature> {
        Some(&self.functions[function].summary.as_ref()?.signature)
    }

    fn add(
        &mut self,
        text: &str,
        earlier: &FxHashMap<TextHash, &Option<FunctionSummary>>,
        deadline: Deadline,
    ) {
        let module = Module::split(text);
        let lines = LineIndex::new(text);
        for declaration in module.declarations(deadline) {
            self.declare(declaration, &lines);
        }
        for definition in &module.definitions {
            let source = &text[definition.span];
            let is_method = definition.name.contains('.');
            let mut hash = TextHash::default();
            blake3::Hasher::new()
                .update(&[is_method.into()])
                .update(source.as_bytes())
                .finalize_xof()
                .fill(&mut hash);
            let parse = || {
                Some(FunctionSummary::of(
                    &Function::parse_by(source, deadline).ok()?,
                    is_method,
                ))
            };
            self.functions.push(Defined {
                name: definition.name.as_str().into(),
                line: lines.line(definition.keyword),
                hash,
                summary: earlier.get(&hash).map_or_else(parse, |&summary| summary.clone()),
            });
        }
    }

    fn declare(&mut self, declaration: Declaration, lines: &LineIndex) {
        match declaration {
            Declaration::Import { name, target } => {
                bind(&mut self.bindings, &name, Binding::Import(target.into()));
            }
            Declaration::Call { key, callee } => {
                self.calls.entry(key.into()).or_default().insert(callee);
            }
            Declaration::StarImport { module } => self.star_imports.push(module.into()),
            Declaration::Class {
                name,
                offset,
                bases,
                decorators,
            } => {
                let mut words = bases
                    .iter()
                    .flatten()
                    .chain(&decorators)
                    .flat_map(Reference::steps);
                let has_fields =
                    words.any(|word| matches!(word, "dataclass" | "NamedTuple" | "define" | "frozen"));
                drop(words);
                let class = Class {
                    line: lines.line(offset),
                    bases,
                    fields: has_fields.then(Vec::new),
                };
                bind(&mut self.bindings, &name, Binding::Class(class));
            }
            Declaration::Assignment {
                name,
                value,
                is_field,
            } => {
                if let Some((scope, field)) = name.rsplit_once('.').filter(|_| is_field)
                    && let Some(Binding::Class(Class {
                        fields: Some(fields), ..
                    })) = self.bindings.get_mut(scope)
                {
                    fields.push(shortened(field));
                }
                bind(
                    &mut self.bindings,
                    &name,
                    value.map_or(Binding::Unknown, Binding::Value),
                );
            }
        }
    }

    fn bind_functions(&mut self) {
        for (index, defined) in self.functions.iter().enumerate() {
            match self.bindings.get(&defined.name) {
                // Each branch of an `if` may define it, alike.
                Some(&Binding::Function(first)) if self.signature(first) == self.signature(index) => {}
                _ => bind(&mut self.bindings, &defined.name, Binding::Function(index)),
            }
        }
        for defined in &self.functions {
            let mut own = BTreeSet::new();
            for (attribute, value) in defined.summary.iter().flat_map(|summary| &summary.attributes_set) {
                let name = Text::from_iter([defined.class(), ".", attribute]);
                if !self.bindings.contains_key(&name) {
                    own.insert(name.clone());
                }
                self.set_once.remove(&name);
                bind(
                    &mut self.bindings,
                    &name,
                    value.clone().map_or(Binding::Unknown, Binding::Value),
                );
            }
            self.set_once.extend(own);
        }
    }
}

fn bind(bindings: &mut BTreeMap<Text, Binding>, name: &str, binding: Binding) {
    match bindings.entry(name.into()) {
        Entry::Vacant(entry) => drop(entry.insert(binding)),
        Entry::Occupied(entry) if *entry.get() == binding => {}
        Entry::Occupied(mut entry) => drop(entry.insert(Binding::Unknown)),
    }
}
