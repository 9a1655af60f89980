//! Which lines changed, and which functions that touches.

use std::collections::{HashMap, HashSet};

use tocopo_python::{Deadline, Definition, LineIndex, Module, Span};

use crate::FileError;

/// A first and a last line, both inclusive and counted from 1.
pub type LineRange = [u32; 2];

/// The changed lines of a new file.
pub const EVERY_LINE: LineRange = [1, u32::MAX];

/// The lines of the functions and other statements that the old file does not have, word for word and under the same name.
pub fn changed_lines(old: &str, new: &str) -> Vec<LineRange> {
    let old_module = Module::split(old);
    let old_lines = LineIndex::new(old);
    let module = Module::split(new);
    let lines = LineIndex::new(new);
    // Whole lines, since an ignore comment can follow the last token.
    let unchanged: HashSet<(&String, &str)> = old_module
        .definitions
        .iter()
        .map(|definition| (&definition.name, &old[old_lines.whole_lines(definition.span)]))
        .collect();
    let has_changed = |definition: &&Definition| {
        !unchanged.contains(&(&definition.name, &new[lines.whole_lines(definition.span)]))
    };
    let changed = module.definitions.iter().filter(has_changed);
    let mut ranges = Vec::from_iter(changed.map(|definition| line_range(&lines, definition.span)));
    let mut unchanged = HashMap::<_, usize>::new();
    for (owner, span) in old_module.statements_outside() {
        *unchanged
            .entry((owner, &old[old_lines.whole_lines(span)]))
            .or_default() += 1;
    }
    for (owner, span) in module.statements_outside() {
        match unchanged.get_mut(&(owner, &new[lines.whole_lines(span)])) {
            Some(count @ 1..) => *count -= 1,
            _ => ranges.push(line_range(&lines, span)),
        }
    }
    // A new fault outside the functions may hide one, and must be reported.
    if let Err(fault) = module.check_outside(Deadline::NEVER)
        && old_module.check_outside(Deadline::NEVER).is_ok()
    {
        ranges.push([lines.line(fault.offset.min(new.len().saturating_sub(1))); 2]);
    }
    ranges
}

fn line_range(lines: &LineIndex, span: Span) -> LineRange {
    [lines.line(span.start), lines.line(span.end)]
}

/// Ranges sorted by their first line, each with the furthest last line so far, for a binary search.
pub(crate) struct ChangedLines(Vec<LineRange>);

impl ChangedLines {
    pub fn new(mut ranges: Vec<LineRange>) -> Result<Self, FileError> {
        if let Some(&[first, last]) = ranges.iter().find(|[first, last]| *first == 0 || first > last) {
            return Err(FileError::LineRange(first, last));
        }
        ranges.sort_unstable();
        for index in 1..ranges.len() {
            ranges[index][1] = ranges[index][1].max(ranges[index - 1][1]);
        }
        Ok(Self(ranges))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cover_everything(&self) -> bool {
        self.0.contains(&EVERY_LINE)
    }

    pub fn touch(&self, lines: &LineIndex, span: Span) -> bool {
        let [top, bottom] = line_range(lines, span);
        let starting_above = &self.0[..self.0.partition_point(|[first, _]| *first <= bottom)];
        starting_above.last().is_some_and(|[_, last]| *last >= top)
    }
}
