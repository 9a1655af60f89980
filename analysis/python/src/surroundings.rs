//! The names around a function that it may have meant: those of its file, and the members of its objects.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use tocopo_graph::Text;

use crate::siblings::Lookup;

/// How a name is written. One is only ever mistaken for another of the same usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Usage {
    /// `name`
    Name,
    /// `name()`
    Function,
    /// `a.name`
    Attribute,
    /// `a.name()`
    Method,
    /// `f(name=1)`
    Keyword,
    /// `a["name"]`
    Key,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    /// Without `self`.
    pub positional: Vec<Text>,
    pub keyword_only: Vec<Text>,
    pub is_async: bool,
}

impl Signature {
    pub fn parameters(&self) -> impl Iterator<Item = &Text> {
        self.positional.iter().chain(&self.keyword_only)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    pub text: Text,
    pub usage: Usage,
    /// Whether it is known from one function alone. That function is not told of it, since it would not be there
    /// if the function had it wrong.
    pub has_one_source: bool,
    pub signature: Option<Box<Signature>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Namespace {
    names: Vec<Name>,
    /// Whether a name that it lacks does not exist.
    pub is_whole: bool,
    #[serde(skip)]
    lookup: OnceLock<Lookup>,
}

impl Namespace {
    /// Each function is compared with all of them, so there are no more than this.
    pub const MAX_NAMES: usize = 1024;
    pub const MAX_NAME_BYTES: usize = 64;

    pub fn new(names: Vec<Name>, is_whole: bool) -> Self {
        Self {
            names,
            is_whole,
            ..Self::default()
        }
    }

    pub fn names(&self) -> &[Name] {
        &self.names
    }

    pub(crate) fn lookup(&self) -> &Lookup {
        self.lookup.get_or_init(|| Lookup::of(&self.names))
    }
}

impl PartialEq for Namespace {
    fn eq(&self, other: &Self) -> bool {
        (&self.names, self.is_whole) == (&other.names, other.is_whole)
    }
}

impl Eq for Namespace {}

impl Hash for Namespace {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.names, self.is_whole).hash(hasher);
    }
}

/// The functions of a file share its namespaces.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Surroundings {
    /// What the module binds, and what its functions use.
    pub file: Arc<Namespace>,
    /// The members of the variables and globals whose class or module is known.
    pub objects: Vec<(Text, Arc<Namespace>)>,
    /// By [`crate::Function::callee_key`].
    pub signatures: BTreeMap<Text, Signature>,
}
