//! Sorts the lines outside functions into the module's and each class's.

use crate::Module;
use crate::layout::{after_def, after_keyword, is_word};
use crate::module::{first_word, qualified};

/// What a finding outside any function and class says that it is in.
pub const MODULE_NAME: &str = "<module>";

/// The statements of a module or a class, without its functions, classes and imports.
pub(crate) struct Body {
    pub name: String,
    pub lines: Vec<usize>,
}

impl Module<'_> {
    /// The module's is the first.
    pub(crate) fn bodies(&self) -> Vec<Body> {
        let mut bodies = vec![Body {
            name: MODULE_NAME.into(),
            lines: Vec::new(),
        }];
        // Each with its indentation, its plain name and its place in `bodies`.
        let mut classes = Vec::<(usize, String, usize)>::new();
        let mut definitions = self.definitions.iter().peekable();
        let mut at = 0;
        while let Some(line) = self.layout.lines.get(at) {
            while classes.pop_if(|(indent, ..)| *indent >= line.indent).is_some() {}
            if let Some(definition) = definitions.next_if(|definition| definition.lines.start == at) {
                at = definition.lines.end;
                continue;
            }
            let text = self.layout.text(line);
            if let Some(header) = after_keyword(text, "class") {
                let name = qualified(classes.iter().map(|(_, name, _)| &**name), header);
                classes.push((line.indent, first_word(header), bodies.len()));
                bodies.push(Body {
                    name,
                    lines: Vec::new(),
                });
            } else if !is_import(text) && !text.starts_with(b"@") {
                bodies[classes.last().map_or(0, |&(.., body)| body)]
                    .lines
                    .push(at);
            }
            at += 1;
        }
        bodies
    }

    /// The words of its imports, and the names of its functions and classes.
    pub(super) fn imported_and_defined(&self) -> impl Iterator<Item = &[u8]> {
        self.layout
            .lines
            .iter()
            .map(|line| self.layout.text(line))
            .flat_map(|text| {
                let header = after_def(text).or_else(|| after_keyword(text, "class"));
                let count = if is_import(text) {
                    usize::MAX
                } else {
                    header.is_some().into()
                };
                header.unwrap_or(text).split(|&byte| !is_word(byte)).take(count)
            })
    }
}

fn is_import(line: &[u8]) -> bool {
    matches!(
        line.split(|&byte| !is_word(byte)).next(),
        Some(b"import" | b"from")
    ) && !line.contains(&b';')
}
