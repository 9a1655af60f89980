//! Advice on names, exception types and docstrings: what to ask the model, and when to speak up.

use tocopo_api::AdviceKind;
use tocopo_example::subwords;
use tocopo_graph::{Function, Span};
use tocopo_tasks::{BUGGY, Label, Task, broad_handlers, is_scored_name};

/// How many of a function's handlers are looked at. Each costs a pass over the whole function.
const MAX_HANDLERS: usize = 8;

pub struct Question {
    pub kind: AdviceKind,
    /// What the advice is about, from the start of the function.
    pub span: Span,
}

pub fn task(kind: AdviceKind) -> Task {
    match kind {
        AdviceKind::FunctionName => Task::FunctionName,
        AdviceKind::ExceptionType => Task::ExceptionType,
        AdviceKind::DocstringMismatch => Task::DocstringMismatch,
    }
}

/// The questions about the function in `source`. It calls `job` for each.
pub fn ask(source: &str, kinds: &[AdviceKind], mut job: impl FnMut(Task, String)) -> Vec<Question> {
    // The review itself reports a function that does not parse.
    let Some(function) = kinds.first().and_then(|_| Function::parse(source).ok()) else { return Vec::new() };
    let mut questions = Vec::new();
    let mut ask = |kind, span, source| {
        job(task(kind), source);
        questions.push(Question { kind, span });
    };
    if kinds.contains(&AdviceKind::FunctionName) && is_scored_name(function.name()) {
        ask(AdviceKind::FunctionName, function.tree()[0].token, source.into());
    }
    if let Some(span) = function.docstring_span().filter(|_| {
        kinds.contains(&AdviceKind::DocstringMismatch) && Task::DocstringMismatch.suits(&function)
    }) {
        let first_line =
            source[span].find(['\r', '\n']).map_or(span, |length| Span::new(span.start, span.start + length));
        ask(AdviceKind::DocstringMismatch, first_line, source.into());
    }
    if kinds.contains(&AdviceKind::ExceptionType) {
        broad_handlers(&function)
            .into_iter()
            .take(MAX_HANDLERS)
            .for_each(|(span, source)| ask(AdviceKind::ExceptionType, span, source));
    }
    questions
}

impl Question {
    /// What to say about `written`, the text at the span, if the model's answer is sure and differs from it.
    pub fn message(&self, written: &str, answer: &Label) -> Option<String> {
        let Label { text, confidence } = answer;
        match self.kind {
            AdviceKind::FunctionName => {
                let is_new = subwords(text).all(|word| subwords(written).all(|own| own != word));
                (*confidence >= 0.5 && is_new && is_scored_name(text))
                    .then(|| format!("`{written}` reads like a function called `{text}`."))
            }
            AdviceKind::ExceptionType => (*confidence >= 0.7)
                .then(|| format!("This handler catches everything; `{text}` may be enough.")),
            AdviceKind::DocstringMismatch => (*confidence >= 0.97 && text == BUGGY)
                .then(|| "This docstring may describe another function.".into()),
        }
    }
}
