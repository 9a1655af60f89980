//! The formats for people: code frames, and one line for each finding.

use std::io::IsTerminal;

use annotate_snippets::{AnnotationKind, Level, Patch, Renderer, Snippet};
use tocopo_python::Span;

use super::PlacedDiagnostic;

/// `repeats` have the same cause, and are only listed. It is in colour if `stream` is a terminal.
pub fn frame(
    diagnostic: &PlacedDiagnostic,
    repeats: &[&PlacedDiagnostic],
    stream: impl IsTerminal,
) -> String {
    let placed = &diagnostic.placed;
    let region = placed.region;
    let text = placed.excerpt.as_str();
    let span = placed.in_excerpt.span;
    let plain = |text: &str| text.replace("\r\n", "\n").replace('\r', "\n");
    let [before, flagged, after] =
        [Span::new(0, span.start), span, Span::new(span.end, text.len())].map(|part| plain(&text[part]));
    let shown = format!("{before}{flagged}{after}");
    let range = before.len()..before.len() + flagged.len();

    let path = printable(diagnostic.path)
        + &region
            .cell
            .map(|cell| format!(":cell {cell}"))
            .unwrap_or_default();
    let label = format!(
        "{} confident, in `{}`",
        diagnostic.percent(),
        printable(&diagnostic.function)
    );
    let annotated = Snippet::source(&shown)
        .line_start(region.line as usize)
        .path(path)
        .annotation(AnnotationKind::Primary.span(range.clone()).label(label));
    let level = if diagnostic.is_finding() {
        Level::WARNING
    } else {
        Level::NOTE
    };
    let related = diagnostic
        .related_places()
        .map(|(path, line, message)| format!("{path}:{line}: {message}"));
    let repeats = repeats
        .iter()
        .map(|repeat| format!("the same at {}", location(repeat)));
    let notes = diagnostic
        .evidence
        .clone()
        .into_iter()
        .chain(related)
        .chain(repeats);
    let mut groups = vec![
        level
            .primary_title(printable(&diagnostic.message))
            .id(printable(&diagnostic.rule))
            .element(annotated)
            .elements(notes.map(|note| Level::NOTE.message(printable(&note)))),
    ];
    if diagnostic.is_finding() {
        let patched = Snippet::source(&shown)
            .line_start(region.line as usize)
            .patch(Patch::new(range, plain(&placed.in_excerpt.replacement)));
        groups.push(Level::HELP.secondary_title("the repair").element(patched));
    }
    let has_colour =
        stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if has_colour {
        Renderer::styled()
    } else {
        Renderer::plain()
    }
    .render(&groups)
}

pub fn line(diagnostic: &PlacedDiagnostic) -> String {
    format!(
        "{}: {} {} ({})\n",
        printable(&location(diagnostic)),
        printable(&diagnostic.rule),
        printable(&diagnostic.reasoned_message()),
        diagnostic.percent()
    )
}

/// For a finding whose cause `first` has explained. It still has a line, for tools that jump to each.
pub fn repeat_line(diagnostic: &PlacedDiagnostic, first: &PlacedDiagnostic) -> String {
    let [own, first] = [diagnostic, first].map(|diagnostic| printable(&location(diagnostic)));
    format!(
        "{own}: {} The same as at {first}. ({})\n",
        printable(&diagnostic.rule),
        diagnostic.percent()
    )
}

fn location(diagnostic: &PlacedDiagnostic) -> String {
    let region = diagnostic.placed.region;
    format!(
        "{}:{}:{}",
        diagnostic.path,
        place(region.cell, region.line),
        region.column
    )
}

pub fn place(cell: Option<u32>, line: u32) -> String {
    cell.map_or(line.to_string(), |cell| format!("cell {cell}:{line}"))
}

/// Spelled so that it cannot steer a terminal, start a line of a log, or pass for a CI system's command.
pub fn printable(text: &str) -> String {
    let spell = |letter: char| {
        if letter.is_control() {
            letter.escape_default().to_string()
        } else {
            letter.into()
        }
    };
    let text = text
        .chars()
        .map(spell)
        .collect::<String>()
        .replace("##[", "##\\[");
    if text.trim_start().starts_with("::") {
        format!("\\{text}")
    } else {
        text
    }
}

/// The same, for a message of several lines.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n  | ")
}
