//! What the project says about one file's functions. It is all that a review reads of other files.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tocopo_graph::Text;
use tocopo_python::{
    Context, Deadline, Definition, Function, Name, Namespace, Reference, Signature, Surroundings,
};

use crate::function::FunctionSummary;
use crate::index::MAX_PATH_BYTES;
use crate::names::{MAX_OBJECTS, Members};
use crate::resolve::{Lookup, Resolver, Scope, Symbol};
use crate::summary::Defined;
use crate::{INSTALLED, Index, Summary};

/// The network reads no more callees than this.
const MAX_CALLEES: usize = 32;

/// No more variables than this are checked for attributes in one function.
const MAX_TYPED_VARIABLES: usize = 16;

/// By the class that they are called in, and by how they are written. A class's methods tend to call the same things.
type ResolvedCallees<'a> = FxHashMap<(&'a str, &'a [Reference]), Option<Callee>>;

/// Whether facts have namespaces. Those are large and change often, so only a model that reads them gets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breadth {
    Narrow,
    Wide,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts {
    /// One for each outermost function, in order.
    pub functions: Vec<FunctionFacts>,
    /// For the code outside functions.
    pub outside: FunctionFacts,
    /// What the module binds, and what its functions use.
    pub names: Arc<Namespace>,
    /// The members of the classes and modules that its functions' objects have.
    pub members: Vec<Arc<Namespace>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionFacts {
    /// By [`tocopo_python::Function::callee_key`], where every call with that key takes the same parameters.
    pub callees: BTreeMap<Text, Callee>,
    pub inheritance: Inheritance,
    /// A variable whose class is known, an attribute that the function reads, and whether that class has it.
    pub attributes: Vec<(Text, Text, bool)>,
    /// Its variables and globals whose members are known, each with a place in [`Facts::members`].
    pub objects: Vec<(Text, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Callee {
    /// Those that a call can fill by position.
    pub parameters: Vec<Text>,
    pub keyword_only: Vec<Text>,
    pub is_async: bool,
    /// `None` in the standard library.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// From the project's root.
    pub path: String,
    /// In a notebook, it counts in some cell.
    pub line: u32,
}

impl Place {
    /// Whether it is in an installed package, where no report can point.
    pub fn is_installed(&self) -> bool {
        self.path.starts_with(INSTALLED)
    }
}

impl Hash for Place {
    /// The line decides no finding, and any edit above the callee moves it.
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.path.hash(hasher);
    }
}

/// Whether a base class dictates a method's parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Inheritance {
    #[default]
    Free,
    Overrides,
    /// Its class has a base that the index does not have.
    Unknown,
}

impl Callee {
    pub(crate) fn new(mut parameters: Vec<Text>, place: Option<Place>) -> Self {
        parameters.truncate(Context::MAX_PARAMETERS);
        Self {
            parameters,
            keyword_only: Vec::new(),
            is_async: false,
            place,
        }
    }

    /// `None` in the standard library, of which the network is not told.
    pub(crate) fn signature(&self) -> Option<Signature> {
        self.place.as_ref().map(|_| Signature {
            positional: self.parameters.clone(),
            keyword_only: self.keyword_only.clone(),
            is_async: self.is_async,
        })
    }

    /// Whether an argument that was meant for `earlier` now goes to a parameter of another name.
    pub fn displaces(&self, earlier: &Self) -> bool {
        self.parameters
            .iter()
            .zip(&earlier.parameters)
            .any(|(now, then)| now != then)
    }
}

impl Facts {
    /// Raised whenever the same project would give other facts, so that a client and a server can agree.
    pub const FORMAT: u32 = 2;

    /// Those of a file that is a project of its own.
    pub fn of_text(path: &str, text: &str, breadth: Breadth, deadline: Deadline) -> Self {
        let summary = Arc::new(Summary::of(path, text, None, deadline));
        let path = if path.len() > MAX_PATH_BYTES { "" } else { path };
        Index::new(vec![(path.into(), summary)]).facts_of(0, breadth)
    }

    /// Those of the function with that number, or else of the code outside functions.
    pub fn of(&self, function: Option<usize>) -> &FunctionFacts {
        function.map_or(&self.outside, |number| &self.functions[number])
    }

    /// The context of one of its functions, with the surroundings.
    pub fn wide_context(&self, function: &FunctionFacts, definition: &Definition) -> Context {
        let objects = function.objects.iter();
        let signatures = function
            .callees
            .iter()
            .filter_map(|(key, callee)| Some((key.clone(), callee.signature()?)));
        let surroundings = Surroundings {
            file: self.names.clone(),
            objects: objects
                .filter_map(|(name, place)| Some((name.clone(), self.members.get(*place)?.clone())))
                .collect(),
            signatures: signatures.take(MAX_CALLEES).collect(),
        };
        Context {
            surroundings: Some(surroundings.into()),
            ..function.context(definition)
        }
    }

    /// Whether the namespaces, which every function reads anew, are no larger than an index makes them.
    pub fn are_within_limits(&self) -> bool {
        let is_short = |text: &Text| text.chars().count() <= Namespace::MAX_NAME_BYTES;
        let is_modest = |name: &Name| {
            let parameters = || name.signature.iter().flat_map(|signature| signature.parameters());
            is_short(&name.text)
                && parameters().count() <= 2 * Context::MAX_PARAMETERS
                && parameters().all(is_short)
        };
        let mut namespaces = self.members.iter().chain([&self.names]);
        self.functions
            .iter()
            .chain([&self.outside])
            .all(|function| function.objects.len() <= MAX_OBJECTS)
            && namespaces.all(|namespace| {
                namespace.names().len() <= Namespace::MAX_NAMES && namespace.names().iter().all(is_modest)
            })
    }

    /// Where the callees are defined, which a hash of the facts leaves out.
    pub fn lines(&self) -> impl Iterator<Item = u32> {
        let callees = self
            .functions
            .iter()
            .chain([&self.outside])
            .flat_map(|function| function.callees.values());
        callees.flat_map(|callee| &callee.place).map(|place| place.line)
    }
}

impl FunctionFacts {
    /// What the network is told of the function. It was trained without the standard library's signatures,
    /// and gains nothing from them.
    pub fn context(&self, definition: &Definition) -> Context {
        let own_name = definition.name.rsplit('.').next().unwrap_or_default();
        let is_told = |(key, callee): &(&Text, &Callee)| {
            key.trim_start_matches('.') != own_name && !callee.parameters.is_empty() && callee.place.is_some()
        };
        let callees = self.callees.iter().filter(is_told).take(MAX_CALLEES);
        let callees = callees.map(|(key, callee)| {
            (
                key.to_string(),
                callee.parameters.iter().map(Text::to_string).collect(),
            )
        });
        Context {
            callees: callees.collect(),
            ..definition.context()
        }
    }
}

impl Index {
    /// `None` if the index has no such file.
    pub fn facts(&self, path: &str, breadth: Breadth) -> Option<Facts> {
        Some(self.facts_of(self.file(path)?, breadth))
    }

    /// The lines of the file's functions that call something which took other parameters `before`.
    pub fn stale_callers(&self, before: &Self, path: &str) -> Vec<u32> {
        let Some(file) = self.file(path) else {
            return Vec::new();
        };
        let is_stale = |defined: &&Defined| {
            let scope = Scope {
                file,
                class: defined.class(),
            };
            defined
                .summary
                .iter()
                .flat_map(|summary| &summary.calls)
                .any(|(_, references)| {
                    let callees = self
                        .callee(scope, references)
                        .and_then(|now| Some((now, before.callee(scope, references)?)));
                    callees.is_some_and(|(now, then)| now.displaces(&then))
                })
        };
        self.files[file]
            .1
            .functions
            .iter()
            .filter(is_stale)
            .map(|defined| defined.line)
            .collect()
    }

    /// A file's `known` facts after an edit that left just its function of that `number` and `name` with another
    /// `source`. That is far quicker than a new summary, and leaves what the function tells the others as it was.
    pub fn facts_after_edit(
        &self,
        path: &str,
        known: &Facts,
        breadth: Breadth,
        (number, name): (usize, &str),
        source: &str,
    ) -> Option<Facts> {
        let file = self.file(path)?;
        let defined = self.files[file]
            .1
            .functions
            .get(number)
            .filter(|defined| defined.name == name)?;
        let summary = Function::parse(source)
            .ok()
            .map(|function| FunctionSummary::of(&function, name.contains('.')));
        let mut members = Members::after(self, known.members.clone());
        let mut facts = known.clone();
        let mut resolved = ResolvedCallees::default();
        *facts.functions.get_mut(number)? = self.function_facts(
            file,
            defined,
            summary.as_ref(),
            breadth,
            &mut resolved,
            &mut members,
        );
        facts.members = members.finish();
        Some(facts)
    }

    fn function_facts<'a>(
        &'a self,
        file: usize,
        defined: &'a Defined,
        summary: Option<&'a FunctionSummary>,
        breadth: Breadth,
        resolved: &mut ResolvedCallees<'a>,
        members: &mut Members<'a>,
    ) -> FunctionFacts {
        let Some(summary) = summary else {
            return FunctionFacts::default();
        };
        let scope = Scope {
            file,
            class: defined.class(),
        };
        let callees = summary.calls.iter().filter_map(|(key, references)| {
            let callee = resolved
                .entry((scope.class, references))
                .or_insert_with(|| self.callee(scope, references));
            Some((key.clone(), callee.clone()?))
        });
        FunctionFacts {
            callees: callees.collect(),
            inheritance: self.inheritance(scope, defined),
            attributes: self.attributes(scope, summary),
            objects: match breadth {
                Breadth::Wide => members.of_objects(scope, summary),
                Breadth::Narrow => Vec::new(),
            },
        }
    }

    fn facts_of(&self, file: usize, breadth: Breadth) -> Facts {
        let is_wide = breadth == Breadth::Wide;
        let mut resolved = ResolvedCallees::default();
        let mut members = Members::after(self, Vec::new());
        let functions = Vec::from_iter(self.files[file].1.functions.iter().map(|defined| {
            self.function_facts(
                file,
                defined,
                defined.summary.as_ref(),
                breadth,
                &mut resolved,
                &mut members,
            )
        }));
        Facts {
            outside: self.facts_outside(file),
            names: if is_wide {
                self.names(file, &functions).into()
            } else {
                Arc::default()
            },
            members: members.finish(),
            functions,
        }
    }

    fn facts_outside(&self, file: usize) -> FunctionFacts {
        let callees = self.files[file].1.calls.iter().filter_map(|(key, references)| {
            let references = references.iter().cloned().collect::<Option<Vec<_>>>()?;
            Some((key.clone(), self.callee(Scope { file, class: "" }, &references)?))
        });
        FunctionFacts {
            callees: callees.collect(),
            ..FunctionFacts::default()
        }
    }

    fn callee(&self, scope: Scope, references: &[Reference]) -> Option<Callee> {
        let mut callees = references.iter().map(|reference| {
            let mut resolver = Resolver::new(self);
            let symbol = resolver.resolve(scope, reference)?;
            resolver.callee(symbol)
        });
        let first = callees.next()??;
        callees
            .all(|other| other.is_some_and(|other| other.parameters == first.parameters))
            .then_some(first)
    }

    fn inheritance(&self, scope: Scope, defined: &Defined) -> Inheritance {
        let Some((_, name)) = defined.name.rsplit_once('.') else {
            return Inheritance::Free;
        };
        match Resolver::new(self).inherited(scope, name) {
            Lookup::Found(_) | Lookup::Opaque => Inheritance::Overrides,
            Lookup::Absent => Inheritance::Free,
            Lookup::Unknown => Inheritance::Unknown,
        }
    }

    fn attributes(&self, scope: Scope, summary: &FunctionSummary) -> Vec<(Text, Text, bool)> {
        let classes = summary.values.iter().filter_map(|(variable, reference)| {
            match Resolver::new(self).resolve(scope, reference)? {
                Symbol::Instance(class) => Some((variable, class)),
                _ => None,
            }
        });
        let mut found = Vec::new();
        for (variable, class) in classes.take(MAX_TYPED_VARIABLES) {
            let lacks = |name: &&str| matches!(Resolver::new(self).member(class, name), Lookup::Absent);
            let is_closed = ["__getattr__", "__getattribute__", "__slots__"].iter().all(lacks);
            for attribute in summary
                .attributes_read
                .iter()
                .filter(|name| !name.starts_with("__"))
            {
                let has_it = match Resolver::new(self).member(class, attribute) {
                    Lookup::Found(_) | Lookup::Opaque => true,
                    Lookup::Absent if is_closed => false,
                    Lookup::Absent | Lookup::Unknown => continue,
                };
                found.push((variable.clone(), attribute.clone(), has_it));
            }
        }
        found
    }
}
