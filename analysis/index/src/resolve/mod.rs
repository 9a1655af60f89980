//! Follows names through imports, classes and assignments to their definitions.

mod classes;
mod memo;

use tocopo_graph::Text;
use tocopo_python::Reference;

pub(crate) use self::memo::KnownBases;
use crate::function::{CLASS, SELF, SUPER, Signature};
use crate::modules::{ModulePath, folder_of, join};
use crate::summary::{Binding, Class, Summary, scope_of};
use crate::{Callee, Index, Place, standard};

/// How many names one question may look up. It ends cycles of imports and of bases.
const MAX_LOOKUPS: usize = 200;

/// A module's or a class's names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    pub fn new(index: &'a Index) -> Self {
        Self { index, lookups: 0 }
    }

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
                let signature = self.signature(file, index)?;
                let parameters = signature.parameters.get(is_bound.into()..)?;
                Some(Callee {
                    keyword_only: signature.keyword_only.clone(),
                    is_async: signature.is_async,
                    ..Callee::new(
                        parameters.into(),
                        place(file, self.summary(file).functions[index].line),
                    )
                })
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
