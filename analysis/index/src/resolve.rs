//! Follows names through imports, classes and assignments to their definitions.

use std::sync::Arc;

use tocopo_graph::Text;
use tocopo_python::{Context, Reference};

use crate::function::{Access, CLASS, SELF, SUPER, Signature};
use crate::modules::{ModulePath, Modules, folder_of, join};
use crate::summary::{Binding, Class, Summary, scope_of};
use crate::{Callee, Place, standard};

/// How many names one question may look up. It ends cycles of imports and of bases.
const MAX_LOOKUPS: usize = 200;

/// Each call gets a copy of its callee's path, so a file with an absurd one is left out.
const MAX_PATH_BYTES: usize = 1024;

/// Bases that give a class no attributes of note.
const EMPTY_BASES: [&str; 4] = ["builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"];

pub struct Index {
    /// Sorted by path.
    pub(crate) files: Vec<(String, Arc<Summary>)>,
    modules: Arc<Modules>,
}

impl Index {
    /// Paths count from the project's root, with forward slashes. Of two with one path, the first holds.
    pub fn new(mut files: Vec<(String, Arc<Summary>)>) -> Self {
        files.retain(|(path, _)| path.len() <= MAX_PATH_BYTES);
        files.sort_by(|a, b| a.0.cmp(&b.0));
        files.dedup_by(|a, b| a.0 == b.0);
        Self {
            modules: Modules::new(files.iter().map(|(path, _)| path.as_str())).into(),
            files,
        }
    }

    /// The project before a change, from the old summary of each changed file. A new file's is empty.
    pub fn before(&self, changed: impl IntoIterator<Item = (String, Arc<Summary>)>) -> Self {
        let mut files = self.files.clone();
        for (path, summary) in changed {
            if let Some(file) = self.file(&path) {
                files[file].1 = summary;
            }
        }
        Self {
            files,
            modules: self.modules.clone(),
        }
    }

    pub fn summary(&self, path: &str) -> Option<&Summary> {
        Some(&self.files[self.file(path)?].1)
    }

    pub(crate) fn file(&self, path: &str) -> Option<usize> {
        self.files
            .binary_search_by(|(known, _)| known.as_str().cmp(path))
            .ok()
    }

    pub(crate) fn resolver(&self) -> Resolver<'_> {
        Resolver {
            index: self,
            lookups: 0,
        }
    }
}

/// A module's or a class's names.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub file: usize,
    /// Empty for the module.
    pub class: &'a str,
}

pub(crate) enum Symbol<'a> {
    Module(ModulePath),
    Class(Scope<'a>),
    Instance(Scope<'a>),
    /// What `super()` gives in a class.
    Bases(Scope<'a>),
    Function {
        file: usize,
        index: usize,
        is_bound: bool,
    },
    /// As the table of the standard library would name it.
    Standard(String),
}

/// What looking for a name gave.
pub(crate) enum Lookup<'a> {
    Found(Symbol<'a>),
    /// It is there, but its value cannot be followed.
    Opaque,
    Absent,
    /// It may be in code that the index does not have.
    Unknown,
}

impl<'a> Lookup<'a> {
    fn symbol(self) -> Option<Symbol<'a>> {
        match self {
            Self::Found(symbol) => Some(symbol),
            _ => None,
        }
    }
}

/// Answers one question.
pub(crate) struct Resolver<'a> {
    index: &'a Index,
    lookups: usize,
}

impl<'a> Resolver<'a> {
    fn summary(&self, file: usize) -> &'a Summary {
        &self.index.files[file].1
    }

    fn class(&self, scope: Scope) -> Option<&'a Class> {
        match self.summary(scope.file).bindings.get(scope.class)? {
            Binding::Class(class) => Some(class),
            _ => None,
        }
    }

    fn signature(&self, file: usize, index: usize) -> Option<&'a Signature> {
        self.summary(file).signature(index)
    }

    /// `reference` is written in the module, or in a method of the class.
    pub fn resolve(&mut self, scope: Scope<'a>, reference: &Reference) -> Option<Symbol<'a>> {
        let mut steps = reference.steps();
        let first = match steps.next()? {
            SELF => Symbol::Instance(scope),
            CLASS => Symbol::Class(scope),
            SUPER => Symbol::Bases(scope),
            name => match self.global(scope.file, name) {
                Lookup::Absent => {
                    let builtin = format!("builtins.{name}");
                    (name == "object" || standard::has(&builtin)).then_some(Symbol::Standard(builtin))?
                }
                other => other.symbol()?,
            },
        };
        steps.try_fold(first, |symbol, step| self.step(symbol, step))
    }

    fn step(&mut self, symbol: Symbol<'a>, step: &str) -> Option<Symbol<'a>> {
        match (symbol, step) {
            (Symbol::Standard(name), _) => Some(Symbol::Standard(format!("{name}.{step}"))),
            (Symbol::Class(class), Reference::CALL) => Some(Symbol::Instance(class)),
            (Symbol::Function { file, index, .. }, Reference::CALL) => self.follow(
                Scope { file, class: "" },
                self.signature(file, index)?.returns.as_ref()?,
            ),
            (Symbol::Function { .. }, _) | (_, Reference::CALL) => None,
            (Symbol::Module(module), name) => {
                let inner = join(&module, name);
                let file = self.index.modules.file(&module);
                // `from . import a` in a package's own file means its module `a`, and would lead back here.
                let binding = file.and_then(|file| self.summary(file).bindings.get(name));
                let is_itself = |target: &Text| {
                    let path = target.trim_start_matches('.').replace('.', "/");
                    inner == path || inner.ends_with(&format!("/{path}"))
                };
                let is_inner = match binding {
                    None => true,
                    Some(Binding::Import(target)) => is_itself(target),
                    Some(_) => false,
                };
                if is_inner && self.index.modules.exists(&inner) {
                    return Some(Symbol::Module(inner));
                }
                self.global(file?, name).symbol()
            }
            (Symbol::Class(class), name) => self
                .member(class, name)
                .symbol()
                .and_then(|found| self.bound(found, false)),
            (Symbol::Instance(class), name) => self
                .member(class, name)
                .symbol()
                .and_then(|found| self.bound(found, true)),
            (Symbol::Bases(class), name) => self
                .inherited(class, name)
                .symbol()
                .and_then(|found| self.bound(found, true)),
        }
    }

    /// A member as it is got from an object, or else from its class.
    fn bound(&mut self, member: Symbol<'a>, is_on_object: bool) -> Option<Symbol<'a>> {
        match member {
            Symbol::Function {
                file,
                index,
                is_bound: false,
            } if !self.summary(file).functions[index].class().is_empty() => {
                let is_bound = match self.signature(file, index)?.access {
                    Access::Plain => is_on_object,
                    Access::Static => false,
                    Access::ClassMethod => true,
                    Access::Property => return self.step(member, Reference::CALL).filter(|_| is_on_object),
                };
                Some(Symbol::Function {
                    file,
                    index,
                    is_bound,
                })
            }
            // A function that was assigned is bound if the class holds it, and not if the object does.
            Symbol::Function { is_bound: false, .. } => None,
            // The table's methods have no `self`.
            Symbol::Standard(_) if !is_on_object => None,
            other => Some(other),
        }
    }

    fn follow(&mut self, scope: Scope<'a>, reference: &Reference) -> Option<Symbol<'a>> {
        self.may_go_on().then(|| self.resolve(scope, reference))?
    }

    fn may_go_on(&mut self) -> bool {
        self.lookups += 1;
        self.lookups <= MAX_LOOKUPS
    }

    fn global(&mut self, file: usize, name: &str) -> Lookup<'a> {
        let own = self.binding(file, name);
        if !matches!(own, Lookup::Absent) {
            return own;
        }
        for module in self.summary(file).star_imports.iter().rev() {
            let found = match self.may_go_on().then(|| self.import(file, module)).flatten() {
                Some(Symbol::Module(module)) => match self.index.modules.file(&module) {
                    Some(file) => self.global(file, name),
                    None => Lookup::Absent,
                },
                Some(Symbol::Standard(module)) if standard::has(&format!("{module}.{name}")) => {
                    Lookup::Found(Symbol::Standard(format!("{module}.{name}")))
                }
                Some(Symbol::Standard(_)) => Lookup::Absent,
                _ => Lookup::Unknown,
            };
            if !matches!(found, Lookup::Absent) {
                return found;
            }
        }
        Lookup::Absent
    }

    fn binding(&mut self, file: usize, qualified: &str) -> Lookup<'a> {
        let Some((name, binding)) = self.summary(file).bindings.get_key_value(qualified) else {
            return Lookup::Absent;
        };
        let symbol = match binding {
            Binding::Import(target) => self.may_go_on().then(|| self.import(file, target)).flatten(),
            Binding::Class(_) => Some(Symbol::Class(Scope { file, class: name })),
            &Binding::Function(index) => Some(Symbol::Function {
                file,
                index,
                is_bound: false,
            }),
            Binding::Value(reference) => self.follow(
                Scope {
                    file,
                    class: scope_of(name),
                },
                reference,
            ),
            Binding::Unknown => None,
        };
        symbol.map_or(Lookup::Opaque, Lookup::Found)
    }

    fn import(&mut self, file: usize, target: &str) -> Option<Symbol<'a>> {
        let importer = self.index.files[file].0.as_str();
        let path = target.trim_start_matches('.');
        let mut names = path.split('.').filter(|name| !name.is_empty());
        let start = match target.len() - path.len() {
            0 => {
                let name = names.next()?;
                match self.index.modules.top_level(name, importer, standard::has(name)) {
                    Some(module) => Symbol::Module(module),
                    None => standard::has(name).then(|| Symbol::Standard(name.into()))?,
                }
            }
            levels if levels > importer.split('/').count() => return None,
            levels => Symbol::Module((0..levels).fold(importer, |path, _| folder_of(path)).into()),
        };
        let last = names.next_back();
        // A package may bind a function to the name of one of its modules, which a dotted path still reaches.
        let package = names.try_fold(start, |symbol, name| match symbol {
            Symbol::Module(module) if self.index.modules.exists(&join(&module, name)) => {
                Some(Symbol::Module(join(&module, name)))
            }
            other => self.step(other, name),
        })?;
        match last {
            Some(name) => self.step(package, name),
            None => Some(package),
        }
    }

    pub fn member(&mut self, class: Scope<'a>, name: &str) -> Lookup<'a> {
        match self.binding(class.file, &format!("{}.{name}", class.class)) {
            Lookup::Absent => self.inherited(class, name),
            own => own,
        }
    }

    fn bases(&mut self, class: Scope<'a>) -> Option<Vec<Option<Symbol<'a>>>> {
        let module = Scope { class: "", ..class };
        let bases = self
            .class(class)?
            .bases
            .iter()
            .map(|base| self.follow(module, base.as_ref()?));
        let is_empty = |base: &Option<Symbol>| matches!(base, Some(Symbol::Standard(name)) if EMPTY_BASES.contains(&name.as_str()));
        Some(bases.filter(|base| !is_empty(base)).collect())
    }

    /// Searches the bases from left to right, and each one's own bases before the next.
    pub fn inherited(&mut self, class: Scope<'a>, name: &str) -> Lookup<'a> {
        let Some(bases) = self.bases(class) else {
            return Lookup::Unknown;
        };
        let mut otherwise = Lookup::Absent;
        for (number, base) in bases.iter().enumerate() {
            match base {
                &Some(Symbol::Class(base)) => match self.member(base, name) {
                    Lookup::Absent => {}
                    found if self.may_be_overridden(base, name, &found, &bases[number + 1..]) => {
                        return Lookup::Opaque;
                    }
                    found => return found,
                },
                Some(Symbol::Standard(base)) if standard::has(&format!("{base}.().{name}")) => {
                    return Lookup::Found(Symbol::Standard(format!("{base}.().{name}")));
                }
                // The table lists such a base's public methods, so a mixin's comes next. It lists no other attributes.
                Some(Symbol::Standard(_)) if !name.starts_with('_') => otherwise = Lookup::Unknown,
                _ => return Lookup::Unknown,
            }
        }
        otherwise
    }

    /// Python looks at `later` bases before an ancestor that they share with `base`. So a method that `base`
    /// only inherits is in doubt if one of those has another signature for it.
    fn may_be_overridden(
        &mut self,
        base: Scope<'a>,
        name: &str,
        found: &Lookup,
        later: &[Option<Symbol<'a>>],
    ) -> bool {
        let &Lookup::Found(Symbol::Function { file, index, .. }) = found else {
            return false;
        };
        let signature = self.signature(file, index);
        let is_inherited = (file, self.summary(file).functions[index].class()) != (base.file, base.class);
        is_inherited && later.iter().any(|other| match other {
            &Some(Symbol::Class(other)) => matches!(
                self.member(other, name),
                Lookup::Found(Symbol::Function { file, index, .. }) if self.signature(file, index) != signature
            ),
            _ => false,
        })
    }

    /// A data class's fields, after those of its bases.
    fn fields(&mut self, class: Scope<'a>) -> Option<Vec<Text>> {
        let own = self.class(class)?.fields.as_ref()?;
        let mut fields = Vec::new();
        for base in self.bases(class)?.into_iter().rev() {
            match base? {
                Symbol::Class(base) if self.class(base)?.fields.is_some() => {
                    fields.extend(self.fields(base)?)
                }
                Symbol::Class(_) | Symbol::Standard(_) => {}
                _ => return None,
            }
        }
        // `_: KW_ONLY` ends the positions.
        let own = own
            .iter()
            .take(Context::MAX_PARAMETERS)
            .take_while(|field| *field != "_");
        let added = Vec::from_iter(own.filter(|field| !fields.contains(field)).cloned());
        Some([fields, added].concat())
    }

    /// What calling `symbol` takes.
    pub fn callee(&mut self, symbol: Symbol<'a>) -> Option<Callee> {
        let place = |file: usize, line| {
            Some(Place {
                path: self.index.files[file].0.clone(),
                line,
            })
        };
        match symbol {
            Symbol::Standard(name) => Some(Callee::new(standard::parameters(&name)?, None)),
            Symbol::Function {
                file,
                index,
                is_bound,
            } => {
                let parameters = self.signature(file, index)?.parameters.get(is_bound.into()..)?;
                Some(Callee::new(
                    parameters.into(),
                    place(file, self.summary(file).functions[index].line),
                ))
            }
            Symbol::Class(class) => {
                let definition = self.class(class)?;
                let constructor = format!("{}.__init__", class.class);
                if definition.fields.is_some()
                    && !self
                        .summary(class.file)
                        .bindings
                        .contains_key(constructor.as_str())
                {
                    let place = place(class.file, definition.line);
                    return Some(Callee::new(self.fields(class)?, place));
                }
                let constructor = self.step(Symbol::Instance(class), "__init__")?;
                self.may_go_on().then(|| self.callee(constructor))?
            }
            Symbol::Instance(class) => {
                let method = self.step(Symbol::Instance(class), "__call__")?;
                self.may_go_on().then(|| self.callee(method))?
            }
            Symbol::Module(_) | Symbol::Bases(_) => None,
        }
    }
}
