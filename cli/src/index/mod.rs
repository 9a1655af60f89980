//! A project's index, before and after a change, and the files to review that come with its facts.

mod installed;
mod summaries;
mod tree;

use std::collections::HashMap;
use std::sync::Arc;

use tocopo_index::{Breadth, Index, Summary};
use tocopo_python::{Context, Deadline, Definition, Module};
use tocopo_review::{EVERY_LINE, SourceFile};

pub use self::tree::ProjectTree;
use crate::source::max_bytes;

/// What a file is compared with.
#[derive(Clone, Copy)]
pub enum OldVersion<'a> {
    /// It is not compared: the whole of it is reviewed, and none of it counts as changed.
    Unknown,
    /// The change added the file.
    Absent,
    Content(&'a [u8]),
}

impl<'a> OldVersion<'a> {
    /// From the content before a change, which a new file lacks.
    pub fn of(content: Option<&'a [u8]>) -> Self {
        content.map_or(Self::Absent, Self::Content)
    }
}

/// A changed file's name, and its content before the change. A new file had none.
pub type OldFile = (String, Option<Vec<u8>>);

pub struct EditedFunction {
    pub definition: Definition,
    /// Its place among the file's outermost `functions`.
    pub number: usize,
    pub functions: usize,
}

pub struct ProjectIndex {
    now: Index,
    before: Index,
    /// Whether the change did more than edit the bodies of functions.
    may_have_stale_callers: bool,
}

impl ProjectIndex {
    pub fn new(now: Index, changed: &[OldFile]) -> Self {
        let old = |(name, content): &OldFile| {
            let summary = summarise(name, content.as_deref().unwrap_or_default(), now.summary(name));
            (name.clone(), Arc::new(summary))
        };
        let old = Vec::from_iter(changed.iter().map(old));
        let has_new_names = |(name, old): &(String, Arc<Summary>)| {
            now.summary(name)
                .is_some_and(|new| !new.keeps_definitions_of(old))
        };
        Self {
            may_have_stale_callers: old.iter().any(has_new_names),
            before: now.before(old),
            now,
        }
    }

    /// Gives a file that it has another text, as an editor does. What the file is compared with stays.
    pub fn replace(&mut self, name: &str, text: &str) {
        let summary = summarise_text(name, text, self.now.summary(name));
        self.may_have_stale_callers |= self
            .before
            .summary(name)
            .is_some_and(|old| !summary.keeps_definitions_of(old));
        self.now.replace(name, summary.into());
    }

    /// The file that was `last` reviewed, for a review of just the function that has been edited since. `None` if
    /// that is not the function that had its place.
    pub fn edited_file(
        &self,
        last: &SourceFile,
        source: &str,
        edit: &EditedFunction,
        breadth: Breadth,
    ) -> Option<SourceFile> {
        let known = last
            .facts
            .as_deref()
            .filter(|facts| facts.functions.len() == edit.functions)?;
        let Definition { name, span, .. } = &edit.definition;
        let facts =
            self.now
                .facts_after_edit(&last.path, known, breadth, (edit.number, name), &source[*span])?;
        Some(SourceFile {
            path: last.path.clone(),
            source: source.into(),
            changed_lines: Some(vec![EVERY_LINE]),
            base_source: last.base_source.clone(),
            keeps_old_findings: last.keeps_old_findings,
            only_function: Some(name.clone()),
            facts: Some(facts.into()),
            base_facts: last.base_facts.clone(),
        })
    }

    /// The lines of the file's functions that call something whose parameters the change has moved.
    pub fn stale_callers(&self, name: &str) -> Vec<u32> {
        if self.may_have_stale_callers {
            self.now.stale_callers(&self.before, name)
        } else {
            Vec::new()
        }
    }

    /// What the network is told of each function in an indexed file, by the offset at which it starts.
    pub fn contexts(&self, name: &str, source: &str) -> HashMap<usize, Context> {
        let facts = self.now.facts(name, Breadth::Wide).unwrap_or_default();
        let functions = Module::split(source)
            .definitions
            .into_iter()
            .zip(&facts.functions);
        functions
            .map(|(definition, own)| (definition.span.start, facts.wide_context(own, &definition)))
            .collect()
    }

    /// A file to review, for what the change from its `old` version brought in. `source` is the indexed text.
    pub fn source_file(&self, name: String, source: &str, old: OldVersion, breadth: Breadth) -> SourceFile {
        let mut file = lone_file(name, source, old);
        if source.len() > max_bytes(&file.path) {
            return file;
        }
        file.facts = self.now.facts(&file.path, breadth).map(Arc::new);
        if let Some(base) = &file.base_source {
            let is_summarised = base.len() <= max_bytes(&file.path);
            file.base_facts = self
                .before
                .facts(&file.path, breadth)
                .filter(|_| is_summarised)
                .map(Arc::new);
            let callers = self.stale_callers(&file.path).into_iter().map(|line| [line; 2]);
            file.changed_lines
                .iter_mut()
                .for_each(|lines| lines.extend(callers.clone()));
        }
        file
    }
}

/// The same for a file that no index has.
pub fn lone_file(path: String, source: &str, old: OldVersion) -> SourceFile {
    // One that cannot be read goes as it is, to get its error.
    let is_notebook = tocopo_python::is_notebook(&path);
    let code = |text: &str| {
        is_notebook
            .then(|| tocopo_python::code_only(text).ok())
            .flatten()
            .unwrap_or_else(|| text.into())
    };
    let mut file = SourceFile {
        path,
        source: code(source),
        ..SourceFile::default()
    };
    match old {
        OldVersion::Unknown => {}
        OldVersion::Absent => file.changed_lines = Some(vec![EVERY_LINE]),
        OldVersion::Content(bytes) => {
            file.base_source = tocopo_python::decode(bytes).ok().map(|old| code(&old));
            let comparable = file.base_source.as_deref().filter(|_| !is_notebook);
            file.changed_lines = comparable.map(|base| tocopo_review::changed_lines(base, source));
        }
    }
    file
}

/// A file that a review would refuse defines nothing.
fn summarise(name: &str, bytes: &[u8], earlier: Option<&Summary>) -> Summary {
    summarise_text(name, &tocopo_python::decode(bytes).unwrap_or_default(), earlier)
}

fn summarise_text(name: &str, text: &str, earlier: Option<&Summary>) -> Summary {
    match text.len() <= max_bytes(name) {
        true => Summary::of(name, text, earlier, Deadline::NEVER),
        false => Summary::default(),
    }
}
