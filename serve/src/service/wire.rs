//! The edge where offsets become lines and columns, and refusals get their codes.

use tocopo_api::{Error, ErrorCode, ModelId, Region, Repair};
use tocopo_engine::{Model, Refusal};
use tocopo_graph::{LineIndex, Problem, Span};
use tocopo_tasks::Unsuitable;

pub fn model_id(model: &Model) -> ModelId {
    ModelId { name: model.name().into(), version: model.version.clone() }
}

/// A text that positions are given in: a snippet, a file or a notebook's cell.
pub struct Located<'a> {
    text: &'a str,
    cell: Option<u32>,
    pub lines: LineIndex<'a>,
}

impl<'a> Located<'a> {
    pub fn new(text: &'a str, cell: Option<u32>) -> Self {
        Self { text, cell, lines: LineIndex::new(text) }
    }

    pub fn region(&self, span: Span) -> Region {
        let (start, end) = (self.lines.position(span.start), self.lines.position(span.end));
        Region {
            cell: self.cell,
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
        }
    }

    /// `function` is the offset that the repair's own count from.
    pub fn repair(&self, function: usize, repair: &tocopo_tasks::Repair) -> Repair {
        let span = repair.edit.span.shifted(function);
        Repair {
            rule: repair.rule.name().into(),
            message: repair.message.clone(),
            confidence: repair.confidence,
            region: self.region(span),
            original: self.text[span].into(),
            replacement: repair.edit.replacement.clone(),
        }
    }

    pub fn error(&self, function: usize, refusal: &Refusal) -> Error {
        let fault = match refusal {
            Refusal::Unanalysed(fault) => fault,
            Refusal::Unsuitable(Unsuitable::NoDocstring) => return ErrorCode::NoDocstring.error(refusal),
            Refusal::Unsuitable(Unsuitable::Holes(_)) => return ErrorCode::InvalidHole.error(refusal),
            Refusal::Failed(_) => return ErrorCode::Internal.error(refusal),
        };
        let placed = format!("{fault} (line {})", self.lines.line(function + fault.offset));
        match fault.problem {
            Problem::Syntax(_) => ErrorCode::SyntaxError.error(placed),
            Problem::TooDeep => ErrorCode::TooDeep.error(placed),
            Problem::SeveralFunctions => ErrorCode::SeveralFunctions
                .error(format!("{placed}; send one for each input, or use /v1/review")),
            Problem::TooManyNodes | Problem::TooLong => ErrorCode::FunctionTooLarge.error(fault),
            Problem::TooSlow => ErrorCode::ParseTimeout.error(fault),
            Problem::NoFunction => ErrorCode::NoFunction.error(fault),
        }
    }
}
