//! What became of a comment of ours: what people said to it, and what they did to its code.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;

use super::comment::suggestion_of;
use super::marker::{self, CLOSED, REPAIRED, line_hash, markers, squeezed};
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

    /// In the request's head.
    pub fn line_fate(&self, host: &impl Host) -> Result<LineFate> {
        let content = match host.content(host.head(), &self.path) {
            Err(error) if http::status_of(&error) == Some(404) => Vec::new(),
            content => content?,
        };
        let text = tocopo_python::decode(&content).unwrap_or_default();
        let cells = tocopo_python::is_notebook(&self.path)
            .then(|| tocopo_python::cells(&text).ok())
            .flatten();
        let code = cells.map_or(text.to_string(), |cells| {
            cells.into_iter().map(|cell| cell.text + "\n").collect()
        });

        let hash = marker::ids(&self.body)
            .into_iter()
            .next()
            .and_then(|id| id.of_line);
        let same = Vec::from_iter(code.lines().filter(|line| hash == Some(line_hash(line))));
        let has_suggestion =
            suggestion_of(&self.body).is_some_and(|lines| squeezed(&text).contains(&squeezed(&lines)));
        Ok(match same[..] {
            [_, ..] if same.iter().any(|line| squeezed(line).contains("#tocopo:ignore")) => {
                LineFate::Silenced
            }
            [] if has_suggestion => LineFate::Applied,
            [] if hash.is_some() => LineFate::Rewritten,
            _ => LineFate::Kept,
        })
    }

    /// Its comment, once its finding is gone.
    pub fn closed_body(&self, fate: LineFate) -> String {
        let (text, ids) = self.body.trim_end().rsplit_once('\n').unwrap_or_default();
        let is_repaired = matches!(fate, LineFate::Applied | LineFate::Rewritten);
        let repaired = is_repaired.then(|| marker::write(REPAIRED)).unwrap_or_default();
        format!(
            "{text}\ntocopo no longer reports this.\n\n{ids}{}{repaired}",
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
