//! What became of a comment of ours: what people said to it, and what they did to its code.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use tocopo_python::{Module, Span};
use tocopo_review::is_ignored;

use super::comment::{rule_of, suggestion_of};
use super::marker::{self, CLOSED, Id, line_hash, markers, squeezed};
use super::{Host, http};

/// A thread that a comment of ours began.
pub struct Thread {
    /// The host's names for the thread and for that comment.
    pub id: String,
    pub comment_id: String,
    pub path: String,
    pub body: String,
    pub is_resolved: bool,
    /// The host's names for those who resolved it and who voted it down.
    pub resolver: Option<String>,
    pub down_voters: Vec<String>,
}

/// What has happened to the line that a comment is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineFate {
    Kept,
    /// It has an ignore comment.
    Silenced,
    /// It is as the comment suggested.
    Applied,
    /// It was edited in some other way, or deleted.
    Rewritten,
}

impl Thread {
    pub fn is_closed(&self) -> bool {
        markers(&self.body).contains(&CLOSED)
    }

    /// That of its finding.
    pub fn finding(&self) -> Option<Id> {
        marker::ids(&self.body).into_iter().next()
    }

    /// In the request's head.
    pub fn line_fate(&self, host: &impl Host) -> Result<LineFate> {
        let Some(finding) = self.finding().filter(|id| id.of_line.is_some()) else {
            return Ok(LineFate::Kept);
        };
        let code = self.code(host)?;
        let module = Module::split(&code);
        let function = module
            .definitions
            .iter()
            .filter(|definition| finding.may_be_in(&definition.name));
        let span = function
            .map(|definition| definition.span)
            .reduce(|first, last| Span::new(first.start, last.end));
        // The function may have been renamed, or the finding may be outside any.
        let span = span.unwrap_or(Span::new(0, code.len()));

        let mut end = span.start;
        let same = code[span.range()].split_inclusive('\n').filter_map(|line| {
            end += line.len();
            (finding.of_line == Some(line_hash(line))).then(|| end - line.trim_start().len())
        });
        let same = Vec::from_iter(same);
        let is_silenced =
            |&offset: &usize| is_ignored(&module, offset, rule_of(&self.body).unwrap_or_default());
        let has_suggestion = |lines: String| squeezed(&code).contains(&squeezed(&lines));
        Ok(match same[..] {
            [] if suggestion_of(&self.body).is_some_and(has_suggestion) => LineFate::Applied,
            [] => LineFate::Rewritten,
            _ if same.iter().any(is_silenced) => LineFate::Silenced,
            _ => LineFate::Kept,
        })
    }

    /// That of its file in the request's head. A file that is gone has none.
    fn code(&self, host: &impl Host) -> Result<String> {
        let content = match host.content(host.head(), &self.path) {
            Err(error) if http::status_of(&error) == Some(404) => {
                let renamed = host
                    .files()?
                    .into_iter()
                    .find(|file| file.old_path.as_ref() == Some(&self.path));
                renamed.map_or(Ok(Vec::new()), |file| host.content(host.head(), &file.path))?
            }
            content => content?,
        };
        let text = tocopo_python::decode(&content).unwrap_or_default();
        let cells = tocopo_python::is_notebook(&self.path)
            .then(|| tocopo_python::cells(&text).ok())
            .flatten();
        Ok(cells.map_or(text.to_string(), |cells| {
            cells.into_iter().map(|cell| cell.text + "\n").collect()
        }))
    }

    /// Its comment, once its finding is gone.
    pub fn closed_body(&self) -> String {
        let (text, ids) = self.body.trim_end().rsplit_once('\n').unwrap_or_default();
        format!(
            "{text}\ntocopo no longer reports this.\n\n{ids}{}",
            marker::write(CLOSED)
        )
    }
}

/// Remembers who has write access.
#[derive(Default)]
pub struct Writers(RefCell<HashMap<String, bool>>);

impl Writers {
    /// Whether someone with write access voted the thread down, or resolved it before its finding was gone.
    /// A request's author can do both, and may be anyone.
    pub fn have_dismissed(&self, thread: &Thread, host: &impl Host) -> Result<bool> {
        let resolver = thread
            .resolver
            .iter()
            .filter(|_| thread.is_resolved && !thread.is_closed());
        for user in resolver.chain(&thread.down_voters) {
            let known = self.0.borrow().get(user).copied();
            let may_write = known.map_or_else(|| host.may_write(user), Ok)?;
            self.0.borrow_mut().insert(user.clone(), may_write);
            if may_write {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
