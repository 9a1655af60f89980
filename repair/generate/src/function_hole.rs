//! A function's docstring or return type, as a hole to fill.

use std::num::NonZeroUsize;
use std::ops::Range;

use tocopo_python::{Deadline, Definition, Function, Kind, ParseError, Role};

use crate::{Filling, InfillError, InfillOptions, Infiller};

const QUOTES: &str = "\"\"\"";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionPart {
    Docstring,
    ReturnType,
}

/// Source in which one part of one function is replaced by a hole.
#[derive(Clone, Debug)]
pub struct FunctionHole {
    part: FunctionPart,
    /// The text before the hole, and after it.
    pub pieces: [String; 2],
    /// What the function had there.
    pub original: Option<String>,
}

/// The places in a function's header, as offsets in the whole source.
struct HeaderOffsets {
    return_type: Option<Range<usize>>,
    colon: usize,
    body: usize,
}

impl FunctionHole {
    /// An error's offset counts from the definition's start.
    pub fn new(
        part: FunctionPart,
        source: &str,
        definition: &Definition,
        deadline: Deadline,
    ) -> Result<Self, ParseError> {
        let function = Function::parse_by(&source[definition.span.range()], deadline)?;
        let start = definition.span.start;
        let HeaderOffsets {
            return_type,
            colon,
            body,
        } = HeaderOffsets::of(&function, start);
        let around = |range: Range<usize>, opening: &str, closing: &str| {
            [
                [&source[..range.start], opening].concat(),
                [closing, &source[range.end..]].concat(),
            ]
        };
        let line_break = if source.contains("\r\n") { "\r\n" } else { "\n" };
        let (pieces, original) = match (part, return_type, function.docstring_span()) {
            (FunctionPart::ReturnType, Some(range), _) => {
                (around(range.clone(), "", ""), Some(&source[range]))
            }
            (FunctionPart::ReturnType, None, _) => (around(colon..colon, " -> ", ""), None),
            (FunctionPart::Docstring, _, Some(span)) => (
                around(span.shifted(start).range(), QUOTES, QUOTES),
                function.docstring(),
            ),
            (FunctionPart::Docstring, _, None) => match source[colon..body].find(['\r', '\n']) {
                Some(length) => {
                    let opening = [line_break, indentation(source, body), QUOTES].concat();
                    (around(colon + length..colon + length, &opening, QUOTES), None)
                }
                None => {
                    let new_line = [line_break, indentation(source, definition.keyword), "    "].concat();
                    (
                        around(
                            colon + 1..body,
                            &[&new_line, QUOTES].concat(),
                            &[QUOTES, &new_line].concat(),
                        ),
                        None,
                    )
                }
            },
        };
        Ok(Self {
            part,
            pieces,
            original: original.map(String::from),
        })
    }

    /// Fillings for `pieces`, each of which ends where its part must.
    pub fn fill(&self, infiller: &Infiller, mut request: InfillOptions) -> Result<Vec<Filling>, InfillError> {
        match self.part {
            FunctionPart::Docstring => request.sampling.stop.insert(0, QUOTES.into()),
            FunctionPart::ReturnType => {
                request.sampling.stop.insert(0, ":".into());
                request.lines = Some(NonZeroUsize::MIN);
            }
        }
        // The space after an arrow is part of the type's first token.
        let [before, after] = &self.pieces;
        let mut fillings = infiller.infill(&[before.trim_end_matches(' '), after], &request)?;
        for fill in fillings.iter_mut().flat_map(|filling| &mut filling.fills) {
            match self.part {
                FunctionPart::ReturnType => *fill = fill.trim().into(),
                FunctionPart::Docstring if fill.ends_with(['"', '\\']) => fill.push(' '),
                FunctionPart::Docstring => {}
            }
        }
        Ok(fillings)
    }
}

impl HeaderOffsets {
    fn of(function: &Function, start: usize) -> Self {
        let tree = function.tree();
        let source = function.source();
        let first_statement = tree.child(0, Role::Body);
        let body = first_statement.map_or(source.len(), |id| tree[id].outer.start);
        let nodes = &tree.nodes()[1..first_statement.unwrap_or(1)];
        let last_word = nodes
            .iter()
            .map(|node| node.outer.end)
            .fold(tree[0].token.end, usize::max)
            .min(body);
        // Only punctuation and comments lie between there and the body, so the last colon in code ends the
        // header.
        let mut colon = last_word;
        let mut offset = last_word;
        for line in source[last_word..body].split_inclusive(['\r', '\n']) {
            let code = line.split_once('#').map_or(line, |(code, _)| code);
            colon = code.rfind(':').map_or(colon, |column| offset + column);
            offset += line.len();
        }
        let annotation = tree.children(0).find(|&id| tree[id].kind == Kind::Annotation);
        let return_type = annotation.map(|id| tree[id].outer.shifted(start).range());
        Self {
            return_type,
            colon: start + colon,
            body: start + body,
        }
    }
}

/// The indentation of the line that `offset` is on.
fn indentation(source: &str, offset: usize) -> &str {
    let line = source[..offset].rsplit(['\r', '\n']).next().unwrap_or("");
    &line[..line.len() - line.trim_start().len()]
}

#[cfg(test)]
mod tests {
    use tocopo_python::Module;

    use super::*;

    fn check(part: FunctionPart, source: &str, blanked: &str, original: Option<&str>) {
        let hole = FunctionHole::new(
            part,
            source,
            &Module::split(source).definitions[0],
            Deadline::NEVER,
        )
        .unwrap();
        assert_eq!(
            (&*hole.pieces.join("§"), hole.original.as_deref()),
            (blanked, original)
        );
    }

    #[test]
    fn a_return_type_goes_before_the_headers_colon() {
        for (source, blanked, original) in [
            ("def f():\n    pass", "def f() -> §:\n    pass", None),
            (
                "x = 'é'\ndef f(a: int = {1: 2}): pass",
                "x = 'é'\ndef f(a: int = {1: 2}) -> §: pass",
                None,
            ),
            (
                "def f(\n  a,  # a: b\n):  # c: d\n  # e:\n  pass",
                "def f(\n  a,  # a: b\n) -> §:  # c: d\n  # e:\n  pass",
                None,
            ),
            (
                "@d(':')\nasync def f[T: int](*, a='#'):\n @e\n def g(): pass",
                "@d(':')\nasync def f[T: int](*, a='#') -> §:\n @e\n def g(): pass",
                None,
            ),
            (
                "def f(a: str) -> list[int]:\n    pass",
                "def f(a: str) -> §:\n    pass",
                Some("list[int]"),
            ),
        ] {
            check(FunctionPart::ReturnType, source, blanked, original);
        }
    }

    #[test]
    fn a_docstring_goes_first_in_the_body() {
        for (source, blanked, original) in [
            (
                "def f():  # a\n\t# b\n\tpass\n",
                "def f():  # a\n\t\"\"\"§\"\"\"\n\t# b\n\tpass\n",
                None,
            ),
            (
                "def f():\r\n  pass\r\n",
                "def f():\r\n  \"\"\"§\"\"\"\r\n  pass\r\n",
                None,
            ),
            (
                "class A:\n  def f(a): return a",
                "class A:\n  def f(a):\n      \"\"\"§\"\"\"\n      return a",
                None,
            ),
            (
                "def f():\n  r'Old.'\n  pass",
                "def f():\n  \"\"\"§\"\"\"\n  pass",
                Some("Old."),
            ),
        ] {
            check(FunctionPart::Docstring, source, blanked, original);
        }
    }
}
