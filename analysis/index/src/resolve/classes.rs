//! Finds a class's members, in its own body and through its bases.

use tocopo_graph::Text;
use tocopo_python::{Context, Reference};

use super::{Lookup, Resolver, Scope, Symbol};
use crate::function::Access;
use crate::standard;

/// Bases that give a class no attributes of note.
const EMPTY_BASES: [&str; 4] = ["builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"];

impl<'a> Resolver<'a> {
    pub fn member(&mut self, class: Scope<'a>, name: &str) -> Lookup<'a> {
        match self.binding(class.file, &Text::from_iter([class.class, ".", name])) {
            Lookup::Absent => self.inherited(class, name),
            own => own,
        }
    }

    pub(super) fn find_bases(&mut self, class: Scope<'a>) -> Option<Vec<Option<Symbol<'a>>>> {
        let module = Scope { class: "", ..class };
        let bases = self
            .class(class)?
            .bases
            .iter()
            .map(|base| self.follow(module, base.as_ref()?));
        let is_empty = |base: &Option<Symbol>| matches!(base, Some(Symbol::Standard(name)) if EMPTY_BASES.contains(&name.as_str()));
        Some(bases.filter(|base| !is_empty(base)).collect())
    }

    /// The class and those of its ancestors that the index has, and whether they are all.
    pub fn lineage(&mut self, class: Scope<'a>) -> (Vec<Scope<'a>>, bool) {
        let mut lineage = vec![class];
        let mut is_whole = true;
        let mut next = 0;
        while let Some(&class) = lineage.get(next) {
            next += 1;
            for base in self.bases(class).unwrap_or_else(|| vec![None]) {
                match base {
                    Some(Symbol::Class(base)) => lineage.push(base),
                    _ => is_whole = false,
                }
            }
        }
        (lineage, is_whole)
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
    pub(super) fn fields(&mut self, class: Scope<'a>) -> Option<Vec<Text>> {
        let own = self.class(class)?.fields.as_ref()?;
        let mut fields = Vec::new();
        for base in self.bases(class)?.into_iter().rev() {
            match base? {
                Symbol::Class(base) if self.class(base)?.fields.is_some() => {
                    fields.extend(self.fields(base)?);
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

    /// A member as it is got from an object, or else from its class.
    pub(super) fn bound(&mut self, member: Symbol<'a>, is_on_object: bool) -> Option<Symbol<'a>> {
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
}
