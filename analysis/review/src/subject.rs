//! What one query is about: a whole function, or one window of other code.

use tocopo_index::{Breadth, Facts, FunctionFacts};
use tocopo_python::{Context, Definition, Excerpt, Function, Span};
use tocopo_rules::Task;

/// The facts that a review with `task` needs.
pub fn breadth(task: Task) -> Breadth {
    if task.is_wide() {
        Breadth::Wide
    } else {
        Breadth::Narrow
    }
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub task: Task,
    pub definition: &'a Definition,
    pub excerpt: Option<&'a Excerpt>,
    pub facts: &'a FunctionFacts,
    pub file_facts: &'a Facts,
}

impl<'a> Subject<'a> {
    /// What the network reads. `text` is the file's.
    pub fn source(&self, text: &'a str) -> &'a str {
        self.excerpt
            .map_or_else(|| &text[self.definition.span], |excerpt| &excerpt.source)
    }

    pub fn context(&self) -> Context {
        if self.task.is_wide() {
            self.file_facts.wide_context(self.facts, self.definition)
        } else {
            self.facts.context(self.definition)
        }
    }

    /// Its source, or a repaired copy of that, as the rules read it.
    pub(crate) fn parse(&self, source: &str) -> Option<Function> {
        Some(self.task.prepare(Function::parse(source).ok()?, &self.context()))
    }

    /// Where an offset of its source is in the file.
    pub(crate) fn offset_in_file(&self, offset: usize) -> usize {
        self.excerpt
            .map_or(self.definition.span.start + offset, |excerpt| {
                excerpt.in_file(offset)
            })
    }

    /// The same for a span within one statement.
    pub fn in_file(&self, span: Span) -> Span {
        Span::new(self.offset_in_file(span.start), self.offset_in_file(span.end))
    }
}
