//! What the rest of a file says about a function. It is read from layout alone, like the functions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Definition;
use crate::layout::{Layout, after_def, is_word};

// Each function has a copy of its context, so absurd ones are cut short.
const MAX_CALLEES: usize = 32;
pub(crate) const MAX_PARAMETERS: usize = 12;
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// Whether it is a method of a class with a base, which may dictate its parameters.
    pub inherits: bool,
    /// The positional parameters of what it calls, without `self`. A method's name starts with a dot.
    pub callees: BTreeMap<String, Vec<String>>,
}

/// Each way to call something in a file, with its parameters, or `None` if its definitions disagree.
#[derive(Default)]
pub struct Signatures(FxHashMap<(CallForm, String), Option<Vec<String>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
enum CallForm {
    Name,
    AnyObject,
    /// From a method of this class.
    Class(String),
}

impl Signatures {
    pub(crate) fn of(layout: &Layout, definitions: &[Definition]) -> Self {
        let mut signatures = Self::default();
        for definition in definitions {
            let mut lines = layout.lines[definition.lines.clone()]
                .iter()
                .map(|line| layout.text(line));
            let mut names = lines.find_map(after_def).map(parameters).unwrap_or_default();
            let (class, name) = definition.name.rsplit_once('.').unwrap_or(("", &definition.name));
            if !class.is_empty()
                && names
                    .first()
                    .is_some_and(|first| first == "self" || first == "cls")
            {
                names.remove(0);
            }
            let ways = match (class, name) {
                ("", _) => vec![(CallForm::Name, name)],
                (_, "__init__") => vec![(CallForm::Name, class.rsplit('.').next().unwrap_or(class))],
                _ => vec![(CallForm::AnyObject, name), (CallForm::Class(class.into()), name)],
            };
            for (reach, name) in ways {
                let known = signatures
                    .0
                    .entry((reach, name.into()))
                    .or_insert_with(|| Some(names.clone()));
                known.take_if(|known| *known != names);
            }
        }
        signatures
    }

    /// `text` is that of the file which these and `definition` are from.
    pub fn context(&self, text: &str, definition: &Definition) -> Context {
        let (class, own_name) = definition.name.rsplit_once('.').unwrap_or(("", &definition.name));
        let text = text[definition.span].as_bytes();
        let mut callees = BTreeMap::new();
        for before in text
            .split_inclusive(|&byte| byte == b'(')
            .filter_map(|piece| piece.strip_suffix(b"("))
        {
            let length = before.iter().rev().take_while(|&&byte| is_word(byte)).count();
            let (receiver, name) = before.split_at(before.len() - length);
            let name = String::from_utf8_lossy(name);
            if name == own_name || length > MAX_NAME_BYTES || callees.len() == MAX_CALLEES {
                continue;
            }
            let find = |reach| self.0.get(&(reach, name.to_string()));
            let (dot, found) = match receiver {
                _ if receiver.ends_with(b"self.") => (
                    ".",
                    find(CallForm::Class(class.into())).or_else(|| find(CallForm::AnyObject)),
                ),
                [.., b'.'] => (".", find(CallForm::AnyObject)),
                _ => ("", find(CallForm::Name)),
            };
            if let Some(names) = found.and_then(Option::as_ref).filter(|names| !names.is_empty()) {
                callees
                    .entry(format!("{dot}{name}"))
                    .or_insert_with(|| names.clone());
            }
        }
        Context {
            inherits: definition.inherits,
            callees,
        }
    }
}

/// The names in a header's parentheses, up to the first that has a star.
fn parameters(header: &[u8]) -> Vec<String> {
    let mut depth = 0;
    let mut quote = None;
    let inside = header.splitn(2, |&byte| byte == b'(').nth(1).unwrap_or_default();
    let parts = inside.split(|&byte| {
        match byte {
            _ if quote.is_some() => quote = quote.filter(|&quote| quote != byte),
            b'"' | b'\'' => quote = Some(byte),
            b'(' | b'[' | b'{' => depth += 1,
            // The header ends below zero, and no bracket after it can make up for that.
            b')' | b']' | b'}' => depth = if depth == 0 { i32::MIN / 2 } else { depth - 1 },
            _ => return byte == b',' && depth == 0,
        }
        false
    });
    let name = |part: &[u8]| {
        let word = Vec::from_iter(
            part.iter()
                .copied()
                .take_while(|&byte| is_word(byte))
                .take(MAX_NAME_BYTES),
        );
        (!word.is_empty()).then(|| String::from_utf8_lossy(&word).into_owned())
    };
    parts
        .map(<[u8]>::trim_ascii)
        .filter(|&part| part != b"/")
        .map_while(name)
        .take(MAX_PARAMETERS)
        .collect()
}

/// Whether a class's header, after its keyword, lists a base other than `object`.
pub(crate) fn has_base(header: &[u8]) -> bool {
    let bases = header
        .splitn(2, |&byte| byte == b'(')
        .nth(1)
        .unwrap_or(b")")
        .trim_ascii_start();
    !bases.starts_with(b")") && !bases.starts_with(b"object)")
}
