//! Which variables come into a window from the code before it, and which are read after it.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use tocopo_graph::Text;

use crate::layout::is_word;
use crate::{Function, Kind, Variable};

/// So many of the latest variables come into a window that does not mention them, since it may have meant them. So do
/// as many of the latest that nothing reads.
const LATEST: usize = 4;

/// How often each word could be a variable. An attribute or a keyword argument is none.
fn count_words<'a>(texts: impl Iterator<Item = &'a [u8]>) -> FxHashMap<&'a [u8], usize> {
    let mut counts = FxHashMap::default();
    for text in texts {
        let mut runs = text.chunk_by(|&a, &b| is_word(a) == is_word(b)).peekable();
        let mut before = None;
        while let Some(run) = runs.next() {
            let is_assigned = runs
                .peek()
                .is_some_and(|after| after.starts_with(b"=") && !after.starts_with(b"=="));
            let is_keyword = is_assigned && matches!(before, Some(b'(' | b','));
            if is_word(run[0]) && before != Some(b'.') && !is_keyword {
                *counts.entry(run).or_default() += 1;
            }
            before = run.trim_ascii_end().last().copied();
        }
    }
    counts
}

/// All the code that could read a body's variables.
pub(super) struct Readers<'a> {
    texts: Vec<&'a [u8]>,
    counts: OnceCell<FxHashMap<&'a [u8], usize>>,
}

impl<'a> Readers<'a> {
    pub fn new(texts: Vec<&'a [u8]>) -> Self {
        Self {
            texts,
            counts: OnceCell::new(),
        }
    }

    fn mentions(&self, name: &str) -> usize {
        let counts = self
            .counts
            .get_or_init(|| count_words(self.texts.iter().copied()));
        counts.get(name.as_bytes()).copied().unwrap_or(0)
    }
}

pub(super) enum Scope<'a> {
    Function,
    /// With the names that its imports and definitions bind, which no window shows.
    Module(FxHashSet<&'a [u8]>),
    /// Other code reads all of its names, and one that has no value yet is the module's.
    Class,
}

/// The variables of one body, as far as its windows have been made.
pub(super) struct Carried<'a> {
    readers: &'a Readers<'a>,
    scope: Scope<'a>,
    /// Each with the number of its latest write.
    bound: FxHashMap<Text, usize>,
    writes: usize,
    /// Oldest first.
    latest: Vec<Text>,
    unread: Vec<Text>,
}

/// A window is a function that takes these, and returns those.
#[derive(Default)]
pub(super) struct Interface {
    pub parameters: Vec<Text>,
    pub results: Vec<Text>,
}

impl<'a> Carried<'a> {
    pub fn new(readers: &'a Readers<'a>, scope: Scope<'a>) -> Self {
        Self {
            readers,
            scope,
            bound: FxHashMap::default(),
            writes: 0,
            latest: Vec::new(),
            unread: Vec::new(),
        }
    }

    /// Takes note of what a window writes. It is parsed as a function without parameters.
    pub fn bind(&mut self, draft: &Function) {
        for Variable { name, .. } in own_variables(draft) {
            self.writes += 1;
            self.bound.insert(name.clone(), self.writes);
            let is_unread = !self.is_read_elsewhere(name, 1);
            for list in [&mut self.latest]
                .into_iter()
                .chain(is_unread.then_some(&mut self.unread))
            {
                list.retain(|other| other != name);
                list.push(name.clone());
                list.drain(..list.len().saturating_sub(LATEST));
            }
        }
    }

    /// Besides the `known` mentions.
    fn is_read_elsewhere(&self, name: &str, known: usize) -> bool {
        let is_constant = !name.contains(char::is_lowercase) || name.starts_with("__");
        matches!(self.scope, Scope::Class) || is_constant || self.readers.mentions(name) > known
    }

    pub fn interface(&self, draft: &Function) -> Interface {
        let tree = draft.tree();
        let own_counts = count_words([draft.source().as_bytes()].into_iter());
        let here = |name: &Text| own_counts.get(name.as_bytes()).copied().unwrap_or(0);
        let is_given = |name: &Text| match &self.scope {
            Scope::Function => false,
            Scope::Module(given) => given.contains(name.as_bytes()),
            Scope::Class => true,
        };
        let comes_in = |&id: &usize| {
            let is_bound = self.bound.contains_key(&tree[id].label);
            match draft.variable_at(id) {
                Some(_) => draft.flow_facts(id).maybe_unbound && (is_bound || is_given(&tree[id].label)),
                None => tree[id].kind == Kind::Read && is_bound,
            }
        };
        let needed = tree.ids().filter(comes_in).map(|id| &tree[id].label);
        let mut parameters = Vec::from_iter(
            needed
                .chain(
                    self.latest
                        .iter()
                        .chain(&self.unread)
                        .filter(|name| here(name) == 0),
                )
                .cloned(),
        );
        parameters.sort_by_key(|name| (name != "self", self.bound.get(name), name.clone()));
        parameters.dedup();

        // One that comes in is written somewhere else, which is no use of it.
        let is_read_elsewhere =
            |name: &&Text| self.is_read_elsewhere(name, here(name) + usize::from(parameters.contains(name)));
        let written = own_variables(draft)
            .map(|variable| &variable.name)
            .filter(|name| !parameters.contains(name));
        let results = parameters
            .iter()
            .chain(written)
            .filter(is_read_elsewhere)
            .cloned()
            .collect();
        Interface { parameters, results }
    }
}

/// Without those of comprehensions and of nested functions.
fn own_variables(function: &Function) -> impl Iterator<Item = &Variable> {
    function.variables().iter().filter(|variable| variable.scope == 0)
}
