//! The quick fixes that a client is offered.

use gen_lsp_types::{CodeAction, CodeActionKind, CodeActionParams, WorkspaceEdit};

use super::remarks::{QuickFix, Remark};

/// For the `remarks` on the lines that the request names, so that the cursor need not be on the very word.
pub fn offer(remarks: &[Remark], request: &CodeActionParams) -> Vec<CodeAction> {
    let wants_fixes =
        |kinds: &Vec<_>| kinds.contains(&CodeActionKind::QuickFix) || kinds.contains(&CodeActionKind::Empty);
    if !request.context.only.as_ref().is_none_or(wants_fixes) {
        return Vec::new();
    }
    let action = |remark: &Remark, QuickFix { title, edit }: QuickFix, is_preferred| CodeAction {
        title,
        kind: Some(CodeActionKind::QuickFix),
        diagnostics: Some(vec![remark.diagnostic.clone()]),
        is_preferred: Some(is_preferred),
        edit: Some(WorkspaceEdit {
            changes: Some([(request.text_document.uri.clone(), vec![edit])].into()),
            ..WorkspaceEdit::default()
        }),
        ..CodeAction::default()
    };
    let is_asked_for = |remark: &&Remark| {
        remark.line() <= request.range.end.line
            && request.range.start.line <= remark.diagnostic.range.end.line
    };
    let actions = |remark: &Remark| {
        let repair = remark.repair.clone().map(|fix| action(remark, fix, true));
        repair
            .into_iter()
            .chain(remark.ignore.clone().map(|fix| action(remark, fix, false)))
    };
    remarks.iter().filter(is_asked_for).flat_map(actions).collect()
}
