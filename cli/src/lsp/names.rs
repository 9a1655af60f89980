//! Names for a function, as completions of the name in its `def`.

use anyhow::Result;
use gen_lsp_types::{CompletionItem, CompletionItemKind, Position, TextEdit};
use tocopo_python::{Function, Module, Span};
use tocopo_rules::Label;

use super::positions::Positions;
use crate::analyser::LocalAnalyser;
use crate::report::percent;

const COUNT: usize = 5;

/// None, unless `cursor` is in the name of an outermost function or method.
pub fn complete(
    analyser: &LocalAnalyser,
    positions: &Positions,
    cursor: Position,
) -> Result<Vec<CompletionItem>> {
    let Some((function, name)) = name_at(positions.text, positions.offset(cursor)) else {
        return Ok(Vec::new());
    };
    let written = &positions.text[name];
    let item = |(rank, Label { text, confidence }): (usize, Label)| CompletionItem {
        kind: Some(CompletionItemKind::Function),
        detail: Some(format!("tocopo, {} confident", percent(confidence))),
        sort_text: Some(rank.to_string()),
        // A client drops a completion that does not start with what is written.
        filter_text: Some(written.into()),
        text_edit: Some(TextEdit::new(positions.range(name), text.clone()).into()),
        label: text,
        ..CompletionItem::default()
    };
    let names = analyser.names(&positions.text[function], COUNT)?.into_iter();
    Ok(names
        .filter(|name| name.text != written)
        .enumerate()
        .map(item)
        .collect())
}

/// The function whose name `offset` is in, and that name.
fn name_at(text: &str, offset: usize) -> Option<(Span, Span)> {
    let cursor = Span::new(offset, offset);
    let mut functions = Module::split(text)
        .definitions
        .into_iter()
        .map(|definition| definition.span);
    let function = functions.find(|function| function.contains(cursor))?;
    let name = Function::parse(&text[function]).ok()?.tree()[0]
        .token
        .shifted(function.start);
    name.contains(cursor).then_some((function, name))
}
