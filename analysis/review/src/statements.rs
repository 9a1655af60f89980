//! Which statements a change wrote, as opposed to those that it only moved or reformatted.

use std::collections::HashMap;

use tocopo_python::Module;

/// A formatter may put parentheses around all that follows one of these at a statement's start.
const KEYWORDS: [&[u8]; 10] = [
    b"assert", b"del", b"elif", b"for", b"if", b"raise", b"return", b"while", b"with", b"yield",
];

/// A statement without its layout, and without the parentheses that formatters add and drop: those
/// around a whole expression. Any other pair is a call's or a tuple's, or decides how operands group.
fn comparable(statement: &[u8]) -> Vec<u8> {
    let mut is_kept = vec![true; statement.len()];
    // Each open bracket, and whether it holds a comma.
    let mut open: Vec<(usize, bool)> = Vec::new();
    for (at, &byte) in statement.iter().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => open.push((at, false)),
            b',' => open
                .last_mut()
                .into_iter()
                .for_each(|(_, has_comma)| *has_comma = true),
            b')' | b']' | b'}' => {
                let Some((start, has_comma)) = open.pop().filter(|_| byte == b')') else {
                    continue;
                };
                let ends_expression = statement.get(at + 1).is_none_or(|next| b",:)]}".contains(next));
                let is_inner_tuple = has_comma && !open.is_empty();
                if starts_expression(&statement[..start]) && ends_expression && !is_inner_tuple {
                    (is_kept[start], is_kept[at]) = (false, false);
                }
            }
            _ => {}
        }
    }
    statement
        .iter()
        .zip(is_kept)
        .filter_map(|(&byte, is_kept)| is_kept.then_some(byte))
        .collect()
}

fn starts_expression(before: &[u8]) -> bool {
    match before {
        [.., b'=' | b'!' | b'<' | b'>', b'='] => false,
        [] | [.., b'=' | b',' | b':' | b'(' | b'[' | b'{'] => true,
        _ => KEYWORDS.contains(&before) || before.starts_with(b"for") && before.ends_with(b"in"),
    }
}

/// How often a statement occurs in a file.
#[derive(Default)]
struct Occurrences {
    total: usize,
    by_function: HashMap<String, usize>,
}

#[derive(Default)]
pub(crate) struct StatementCounts(HashMap<Vec<u8>, Occurrences>);

impl StatementCounts {
    pub fn of<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut counts = Self::default();
        for module in texts.map(Module::split) {
            module.for_each_statement(|owner, statement| {
                let occurrences = counts.0.entry(comparable(&statement)).or_default();
                occurrences.total += 1;
                *occurrences.by_function.entry(owner.into()).or_default() += 1;
            });
        }
        counts
    }

    /// Whether a change from `old` wrote this statement of `function`.
    ///
    /// A statement that was only moved or reformatted is no more frequent than it was. One that was
    /// copied is, and counts as new in the functions that gained it.
    pub fn has_gained(&self, old: &Self, function: &str, statement: &[u8]) -> bool {
        let statement = comparable(statement);
        let [now, then] = [self, old].map(|counts| {
            let found = counts.0.get(&statement);
            found.map_or((0, None), |found| (found.total, found.by_function.get(function)))
        });
        now.0 > then.0 && now.1 > then.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parentheses_of_formatters_are_left_out() {
        let are_same = |a: &str, b: &str| {
            let [a, b] = [a, b].map(|text| comparable(text.replace(' ', "").as_bytes()));
            a == b
        };
        for (a, b) in [
            ("x = (a + b)", "x = a + b"),
            ("x += (a + b)", "x += a + b"),
            ("return (a, b)", "return a, b"),
            ("if (a and b):", "if a and b:"),
            ("for x in (f(y)):", "for x in f(y):"),
            ("f(k=(a if b else c), j=1)", "f(k=a if b else c, j=1)"),
            ("assert (a), (b)", "assert a, b"),
        ] {
            assert!(are_same(a, b), "{a}");
        }
        for (a, b) in [
            ("x = (a + b) * c", "x = a + b * c"),
            ("x = a * (b + c)", "x = a * b + c"),
            ("x = a == (b or c)", "x = a == b or c"),
            ("f((a, b))", "f(a, b)"),
            ("x = f()", "x = f"),
            ("f(g(a), b)", "f(g(a, b))"),
        ] {
            assert!(!are_same(a, b), "{a}");
        }
    }
}
