//! Remembers each class's bases, since nearly every question about a method follows them again.

use std::sync::{PoisonError, RwLock};

use rustc_hash::FxHashMap;
use tocopo_graph::Text;

use super::{MAX_LOOKUPS, Resolver, Scope, Symbol};

/// By the class's file and name. It holds only while no file of the index changes.
#[derive(Default)]
pub(crate) struct KnownBases(RwLock<FxHashMap<(usize, Text), Known>>);

struct Known {
    bases: Vec<Base>,
    /// How many it took to find them. They count each time, so that no answer depends on what was asked before.
    lookups: usize,
}

enum Base {
    Class { file: usize, name: Text },
    Standard(String),
    Unknown,
}

impl<'a> Resolver<'a> {
    /// What [`Self::find_bases`] gives, where anything but a class counts as unknown.
    pub(super) fn bases(&mut self, class: Scope<'a>) -> Option<Vec<Option<Symbol<'a>>>> {
        let memo = &self.index.known_bases.0;
        let key = (class.file, Text::from(class.class));
        if let Some(known) = memo.read().unwrap_or_else(PoisonError::into_inner).get(&key)
            && self.lookups + known.lookups <= MAX_LOOKUPS
        {
            self.lookups += known.lookups;
            return Some(known.bases.iter().map(|base| self.symbol_of(base)).collect());
        }
        let before = self.lookups;
        let known = Known {
            bases: self.find_bases(class)?.into_iter().map(Base::from).collect(),
            lookups: self.lookups - before,
        };
        let bases = known.bases.iter().map(|base| self.symbol_of(base)).collect();
        if self.lookups <= MAX_LOOKUPS {
            memo.write()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(key, known);
        }
        Some(bases)
    }

    fn symbol_of(&self, base: &Base) -> Option<Symbol<'a>> {
        match *base {
            Base::Class { file, ref name } => {
                let (class, _) = self.summary(file).bindings.get_key_value(name)?;
                Some(Symbol::Class(Scope { file, class }))
            }
            Base::Standard(ref name) => Some(Symbol::Standard(name.clone())),
            Base::Unknown => None,
        }
    }
}

impl From<Option<Symbol<'_>>> for Base {
    fn from(symbol: Option<Symbol>) -> Self {
        match symbol {
            Some(Symbol::Class(Scope { file, class })) => Self::Class {
                file,
                name: class.into(),
            },
            Some(Symbol::Standard(name)) => Self::Standard(name),
            _ => Self::Unknown,
        }
    }
}
