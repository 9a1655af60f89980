//! Finds the commit that brought a fix's bug in.
//!
//! `git blame` gives the last commit that touched the line, which may only have renamed something else on
//! it. So the search goes on into that commit's parent for as long as the function there has the same mistake.

use std::path::Path;

use anyhow::{Context, Result};
use tocopo_programs::git::{Blame, FileDiff};
use tocopo_python::{Edit, Function, LineIndex, Module, NodeId, Span, Tree};
use tocopo_rules::{Candidate, Change, Injection};

use crate::{History, MinedFix, recognise};

/// A line that is touched more often than this is not followed further.
const MAX_STEPS: usize = 10;

/// A bug, where it first appears.
pub struct Arrival {
    pub commit: String,
    pub file: FileDiff,
    /// That commit's version of the file.
    text: String,
    /// `None` if the fix does not yet apply there.
    repair: Option<Edit>,
}

impl Arrival {
    /// Whether `edit` makes the fix, whatever its layout.
    pub fn is_repaired_by(&self, edit: &Edit) -> bool {
        let result = |edit: &Edit| edit.apply(&self.text).replace(char::is_whitespace, "");
        self.repair
            .as_ref()
            .is_some_and(|repair| result(repair) == result(edit))
    }
}

/// A fix, as the node that it starts at and the edit that makes it.
struct Repair {
    site: NodeId,
    edit: Edit,
    /// If it is of the first four rules, which need nothing but the function to make it again.
    change: Option<Change>,
}

impl Repair {
    fn of(fix: &MinedFix, before: &Function) -> Result<Self> {
        let after = Function::parse(&fix.after)?;
        if let Some(change) = recognise(before, &after) {
            return Ok(Self {
                site: change.site,
                edit: change.edit(before),
                change: Some(change),
            });
        }
        let widened = before.clone().widened(&fix.context);
        let whole = Edit::between(&fix.before, &fix.after);
        let change = fix.rule().and_then(|rule| {
            Injection {
                rule,
                undo: whole.clone(),
            }
            .repair(&widened)
        });
        let (site, edit) = match change {
            Some(change) => (change.site, change.edit(&widened)),
            None => (
                before
                    .first_difference(&after)
                    .context("it changes no code")?
                    .min(before.tree().nodes().len() - 1),
                whole,
            ),
        };
        Ok(Self {
            site,
            edit,
            change: None,
        })
    }

    /// The same at `site` in another version of the `original` function.
    fn moved(&self, original: &Function, function: &Function, site: NodeId) -> Option<Edit> {
        if let Some(change) = &self.change {
            return same_repair(change, original, function, site).map(|repair| repair.edit(function));
        }
        let start = (self.edit.span.start + function.tree()[site].token.start)
            .checked_sub(original.tree()[self.site].token.start)?;
        let span = Span::new(start, start + self.edit.span.range().len());
        let is_same = function.source().get(span.range()) == Some(&original.source()[self.edit.span]);
        is_same.then(|| Edit {
            span,
            ..self.edit.clone()
        })
    }
}

/// What a mistake looks like from close by, whatever else changes on its line.
type Pattern = Vec<String>;

fn pattern(tree: &Tree, site: NodeId) -> Pattern {
    let describe = |id: NodeId| format!("{:?} {:?} {}", tree[id].kind, tree[id].role, tree[id].label);
    let parent = tree[site].parent;
    // The order of operands and of arguments can be the mistake.
    let place = tree
        .children(parent)
        .take_while(|&sibling| sibling != site)
        .count();
    let operands = tree.children(site).map(describe);
    [describe(site), describe(parent), place.to_string()]
        .into_iter()
        .chain(operands)
        .collect()
}

/// The places in one function that look like the mistake.
struct Occurrences {
    name: String,
    start: usize,
    function: Function,
    sites: Vec<NodeId>,
}

impl Occurrences {
    fn find(text: &str, wanted: &Pattern, is_chosen: impl Fn(&str, Span) -> bool) -> Option<Self> {
        let module = Module::split(text);
        let definition = module
            .definitions
            .iter()
            .rfind(|definition| is_chosen(&definition.name, definition.span))?;
        let function = Function::parse(&text[definition.span]).ok()?;
        let tree = function.tree();
        let sites = tree
            .ids()
            .filter(|&site| pattern(tree, site) == *wanted)
            .collect();
        Some(Self {
            name: definition.name.clone(),
            start: definition.span.start,
            function,
            sites,
        })
    }

    fn offset(&self, site: NodeId) -> usize {
        self.start + self.function.tree()[site].token.start
    }
}

impl History {
    /// `None` if the bug cannot be found again in the commit that last touched its line.
    pub fn arrival(&self, fix: &MinedFix) -> Result<Option<Arrival>> {
        let before = Function::parse(&fix.before)?;
        let repair = Repair::of(fix, &before)?;
        let wanted = pattern(before.tree(), repair.site);
        let lines = LineIndex::new(&fix.before);
        // The pointer has the line where the edit starts, and a swap's operator can be further down.
        let lines_down = lines
            .line(before.tree()[repair.site].token.start)
            .saturating_sub(lines.line(repair.edit.span.start));
        let mut blame = self.blame_before(
            &fix.pointer.commit,
            &fix.pointer.path,
            fix.pointer.line + lines_down,
        )?;

        for _ in 0..MAX_STEPS {
            let Blame { commit, path, line } = blame;
            let text = self.text_at(&commit, &path)?;
            let lines = LineIndex::new(&text);
            let holds_line =
                |_: &str, span: Span| (lines.line(span.start)..=lines.line(span.end)).contains(&line);
            let Some(new) = Occurrences::find(&text, &wanted, holds_line) else {
                return Ok(None);
            };
            let Some(rank) = new
                .sites
                .iter()
                .position(|&site| lines.line(new.offset(site)) == line)
            else {
                return Ok(None);
            };
            let diff = self.repository.commit_diff(&commit)?;
            let Some(file) = diff.files.into_iter().find(|file| file.path == path) else {
                return Ok(None);
            };

            if let Some(old_path) = &file.old_path {
                let old_text = self.text_at(&format!("{commit}^"), old_path)?;
                let old = Occurrences::find(&old_text, &wanted, |name, _| name == new.name);
                if let Some(old) = old.filter(|old| old.sites.len() >= new.sites.len()) {
                    let old_line = LineIndex::new(&old_text).line(old.offset(old.sites[rank]));
                    blame = self.blame_before(&commit, old_path, old_line)?;
                    continue;
                }
            }
            let repair = repair.moved(&before, &new.function, new.sites[rank]);
            let repair = repair.map(|edit| Edit {
                span: edit.span.shifted(new.start),
                ..edit
            });
            return Ok(Some(Arrival {
                commit,
                file,
                text,
                repair,
            }));
        }
        Ok(None)
    }

    fn blame_before(&self, commit: &str, path: &str, line: u32) -> Result<Blame> {
        self.repository.blame(&format!("{commit}^"), path, line)
    }

    fn text_at(&self, revision: &str, path: &str) -> Result<String> {
        Ok(tocopo_python::decode(&self.repository.file_at(revision, Path::new(path))?)?.into_owned())
    }
}

/// `repair`, which was made for `original`, at `site` in another version of its function.
fn same_repair(repair: &Change, original: &Function, function: &Function, site: NodeId) -> Option<Change> {
    // Node numbers differ between the versions, so a pointer is compared by its place among its siblings.
    let identity = |change: &Change, tree: &Tree| match change.candidate {
        Candidate::Pointer(other) => tree
            .children(tree[other].parent)
            .position(|sibling| sibling == other)
            .map(|place| place.to_string()),
        _ => Some(change.candidate.text().into()),
    };
    let wanted = identity(repair, original.tree());
    repair
        .rule
        .repairs(function, site)
        .find(|other| identity(other, function.tree()) == wanted)
}
