//! A review's result as the protocol's diagnostics, each with its quick fixes.

use std::path::Path;

use gen_lsp_types::{
    Code, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, Position, Range, TextEdit,
    Uri,
};
use tocopo_python::{Edit, Module, Span};
use tocopo_review::Related;

use super::documents::Buffer;
use super::positions::{Encoding, Positions};
use crate::analyser::FileResult;
use crate::index::EditedFunction;
use crate::report::percent;

#[derive(Clone, PartialEq)]
pub struct Remark {
    pub diagnostic: Diagnostic,
    pub repair: Option<QuickFix>,
    pub ignore: Option<QuickFix>,
}

#[derive(Clone, PartialEq)]
pub struct QuickFix {
    pub title: String,
    pub edit: TextEdit,
}

/// Those of `result` that are in `buffer`, which is the notebook's `cell` or else the whole file.
pub fn of_buffer(
    result: &FileResult,
    buffer: &Buffer,
    cell: Option<u32>,
    root: &Path,
    encoding: Encoding,
) -> Vec<Remark> {
    let positions = Positions::new(&buffer.text, encoding);
    let note = |line: u32, severity, message: String| {
        let end = positions.offset(Position::new(line - 1, u32::MAX));
        let range = Range::new(Position::new(line - 1, 0), positions.position(end));
        Remark {
            diagnostic: diagnostic(range, severity, message),
            repair: None,
            ignore: None,
        }
    };
    let found = result.diagnostics.iter().filter(|found| found.cell == cell);
    let found = found.map(|found| Remark::of(found, &buffer.uri, root, &positions));
    // Half-typed code is skipped all the time, so this is as quiet as an editor can show it.
    let skipped = result
        .skipped
        .iter()
        .filter(|skipped| skipped.cell == cell)
        .map(|skipped| {
            let what = skipped
                .function
                .as_ref()
                .map_or("code outside functions".into(), |name| format!("`{name}`"));
            note(
                skipped.line,
                DiagnosticSeverity::Hint,
                format!("Skipped {what}: {}", skipped.message),
            )
        });
    let warnings = result.warnings.iter().filter(|warning| warning.cell == cell);
    let warnings =
        warnings.map(|warning| note(warning.line, DiagnosticSeverity::Hint, warning.message.clone()));
    let error = result.error.iter().filter(|_| cell.is_none_or(|cell| cell == 1));
    let error = error.map(|error| {
        note(
            1,
            DiagnosticSeverity::Information,
            format!("Skipped this file: {}", error.message),
        )
    });
    found.chain(skipped).chain(warnings).chain(error).collect()
}

fn diagnostic(range: Range, severity: DiagnosticSeverity, message: String) -> Diagnostic {
    Diagnostic {
        range,
        severity: Some(severity),
        source: Some("tocopo".into()),
        message: message.into(),
        ..Diagnostic::default()
    }
}

impl Remark {
    fn of(found: &tocopo_review::Diagnostic, uri: &Uri, root: &Path, positions: &Positions) -> Self {
        let severity = if found.is_finding() {
            DiagnosticSeverity::Warning
        } else {
            DiagnosticSeverity::Information
        };
        let message = format!(
            "{} ({} confident)",
            found.reasoned_message(),
            percent(found.confidence)
        );
        let related = |Related { path, line, message }: &Related| {
            let uri = path.as_ref().map_or(Some(uri.clone()), |path| {
                Uri::from_file_path(root.join(path)).ok()
            })?;
            let start = Position::new(line.saturating_sub(1), 0);
            Some(DiagnosticRelatedInformation::new(
                Location::new(uri, Range::new(start, start)),
                message.clone(),
            ))
        };
        let fix = |title, Edit { span, replacement }| QuickFix {
            title,
            edit: TextEdit::new(positions.range(span), replacement),
        };
        let repair = found.replacement.clone().map(|replacement| {
            let [old, new] = [&positions.text[found.span], &replacement].map(one_line);
            fix(
                format!("Replace `{old}` with `{new}`"),
                Edit {
                    span: found.span,
                    replacement,
                },
            )
        });
        let ignore =
            tocopo_review::ignore_comment(&Module::split(positions.text), found.span.start, &found.rule);
        Self {
            diagnostic: Diagnostic {
                code: Some(Code::String(found.rule.clone())),
                related_information: Some(found.related.iter().filter_map(related).collect()),
                ..diagnostic(positions.range(found.span), severity, message)
            },
            repair,
            ignore: Some(fix(format!("Ignore {} in this statement", found.rule), ignore)),
        }
    }

    pub fn line(&self) -> u32 {
        self.diagnostic.range.start.line
    }

    /// Moves all that it has in the buffer at `uri` from the line `first` on.
    fn shift(&mut self, uri: &Uri, first: u32, by: i32) {
        let related = self
            .diagnostic
            .related_information
            .iter_mut()
            .flatten()
            .map(|related| &mut related.location);
        let related = related
            .filter(|location| location.uri == *uri)
            .map(|location| &mut location.range);
        let edits = self
            .repair
            .iter_mut()
            .chain(&mut self.ignore)
            .map(|fix| &mut fix.edit.range);
        for range in related.chain(edits).chain([&mut self.diagnostic.range]) {
            if range.start.line >= first {
                range.start.line = range.start.line.saturating_add_signed(by);
                range.end.line = range.end.line.saturating_add_signed(by);
            }
        }
    }
}

fn one_line(code: &str) -> String {
    format!("{:.60}", Vec::from_iter(code.split_whitespace()).join(" "))
}

/// An edit that stayed within one function.
pub struct FunctionEdit {
    pub function: EditedFunction,
    /// The function's lines, as it is now.
    lines: std::ops::RangeInclusive<u32>,
    added_lines: i32,
}

impl FunctionEdit {
    /// `None` if more than that has changed.
    pub fn between(old: &str, new: &str) -> Option<Self> {
        let same = |(a, b): &(u8, u8)| a == b;
        let start = old.bytes().zip(new.bytes()).take_while(same).count();
        let [old_rest, new_rest] = [old, new].map(|text| text.bytes().skip(start).rev());
        let end = new.len() - old_rest.zip(new_rest).take_while(same).count();

        let [old_lines, lines] = [old, new].map(tocopo_python::LineIndex::new);
        let holds_it = |span: Span| lines.whole_lines(span).contains(Span::new(start, end));
        let mut definitions = Module::split(new).definitions;
        let (functions, number) = (
            definitions.len(),
            definitions
                .iter()
                .position(|definition| holds_it(definition.span))?,
        );
        let definition = definitions.swap_remove(number);
        Some(Self {
            lines: lines.line(definition.span.start) - 1..=lines.line(definition.span.end) - 1,
            function: EditedFunction {
                definition,
                number,
                functions,
            },
            added_lines: lines.line(new.len()) as i32 - old_lines.line(old.len()) as i32,
        })
    }

    /// The `earlier` remarks on the rest of the buffer at `uri`, in their new places, and the `fresh` ones on the function.
    pub fn merge(&self, uri: &Uri, earlier: &[Remark], fresh: Vec<Remark>) -> Vec<Remark> {
        let old_end = (self.lines.end() + 1).saturating_add_signed(-self.added_lines);
        let others = earlier
            .iter()
            .filter(|remark| !(*self.lines.start()..old_end).contains(&remark.line()));
        let mut remarks = Vec::from_iter(others.cloned());
        remarks
            .iter_mut()
            .for_each(|remark| remark.shift(uri, old_end, self.added_lines));
        remarks.extend(
            fresh
                .into_iter()
                .filter(|remark| self.lines.contains(&remark.line())),
        );
        remarks
    }
}
