//! Indexes what a review's request brings of its project.

use std::sync::Arc;

use moka::sync::Cache;
use tocopo_api::{Error, ProjectFile};
use tocopo_index::{Breadth, Facts, Index, Summary};
use tocopo_python::Deadline;
use tocopo_review::{SourceFile, SourceLimits};

use super::Caller;

/// What an entry costs however short its source is.
const ENTRY_BYTES: usize = 400;

/// What was made from a file, by the hash of its path and text, with the weight of that text.
struct ByContent<T>(Cache<blake3::Hash, (Arc<T>, u32)>);

impl<T: Send + Sync + 'static> ByContent<T> {
    fn new(bytes: u64) -> Self {
        Self(
            Cache::builder()
                .max_capacity(bytes)
                .weigher(|_, &(_, weight)| weight)
                .build(),
        )
    }

    /// What a parser that ran out of time made is not kept.
    fn get(&self, path: &str, text: &str, limits: &SourceLimits, make: impl FnOnce(Deadline) -> T) -> Arc<T> {
        let key = blake3::Hasher::new()
            .update(blake3::hash(path.as_bytes()).as_bytes())
            .update(text.as_bytes())
            .finalize();
        if let Some((known, _)) = self.0.get(&key) {
            return known;
        }
        let deadline = Deadline::after(limits.parse_time);
        let made = Arc::new(make(deadline));
        if !deadline.has_passed() {
            self.0.insert(
                key,
                (
                    made.clone(),
                    (ENTRY_BYTES + text.len()).try_into().unwrap_or(u32::MAX),
                ),
            );
        }
        made
    }
}

/// Spares the parser the files that it has seen, as most of a project's are from one request to the next.
pub struct Indexer {
    summaries: ByContent<Summary>,
    /// By [`Breadth`].
    lone_files: [ByContent<Facts>; 2],
}

impl Indexer {
    /// It remembers the summaries and the facts of so many `bytes` of source. A summary takes about as much memory as that.
    pub fn new(bytes: u64) -> Self {
        Self {
            summaries: ByContent::new(bytes),
            // Wide facts take several times their source.
            lone_files: [bytes, bytes / 8].map(ByContent::new),
        }
    }

    /// The facts of a file that is a project of its own.
    pub(super) fn alone(
        &self,
        path: &str,
        text: &str,
        breadth: Breadth,
        limits: &SourceLimits,
    ) -> Arc<Facts> {
        self.lone_files[breadth as usize].get(path, text, limits, |deadline| {
            Facts::of_text(path, text, breadth, deadline)
        })
    }

    /// Gives facts to each of `files` that has none, as they make one project with the `others`. If it
    /// `marks_stale_callers`, a function counts as changed when the parameters of something that it calls have.
    pub(super) fn add_facts(
        &self,
        files: &mut [&mut SourceFile],
        others: &[ProjectFile],
        marks_stale_callers: bool,
        breadth: Breadth,
        limits: &SourceLimits,
        caller: &Caller,
    ) -> Result<(), Error> {
        let reviewed = files
            .iter()
            .map(|file| (&file.path, &file.source, &file.base_source));
        let others = others
            .iter()
            .map(|file| (&file.path, &file.source, &file.base_source));
        let (mut now, mut before) = (Vec::new(), Vec::new());
        let mut seen = std::collections::HashSet::new();
        let is_first = Vec::from_iter(
            reviewed
                .clone()
                .chain(others.clone())
                .map(|(path, ..)| seen.insert(path.clone())),
        );
        for ((path, source, base_source), _) in reviewed
            .chain(others)
            .zip(&is_first)
            .filter(|(_, is_first)| **is_first)
        {
            caller.still_waits()?;
            let summary = |text: &String| {
                let text = if limits.check_size(path, text).is_ok() {
                    text
                } else {
                    ""
                };
                (
                    path.clone(),
                    self.summaries.get(path, text, limits, |deadline| {
                        Summary::of(path, text, None, deadline)
                    }),
                )
            };
            now.push(summary(source));
            before.extend(base_source.as_ref().map(summary));
        }
        let index = Index::new(now);
        let before = index.before(before);
        // A file whose path an earlier one has stands alone.
        for (file, _) in files
            .iter_mut()
            .zip(is_first)
            .filter(|(file, is_first)| *is_first && file.facts.is_none())
        {
            caller.still_waits()?;
            if let Some(lines) = file.changed_lines.as_mut().filter(|_| marks_stale_callers) {
                lines.extend(
                    index
                        .stale_callers(&before, &file.path)
                        .into_iter()
                        .map(|line| [line; 2]),
                );
            }
            file.facts = index.facts(&file.path, breadth).map(Arc::new);
            file.base_facts = file
                .base_source
                .as_ref()
                .and_then(|_| before.facts(&file.path, breadth))
                .map(Arc::new);
        }
        Ok(())
    }
}
