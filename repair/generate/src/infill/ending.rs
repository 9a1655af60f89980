//! Where a fill ends. A model that reads only the left of a hole cannot know.

use std::num::NonZeroUsize;

use super::Infill;

pub struct Ending<'a> {
    stops: Vec<String>,
    lines: Option<NonZeroUsize>,
    /// What follows the hole on its line, where the model has not seen it and may write it too.
    rest_of_line: &'a str,
}

impl<'a> Ending<'a> {
    /// As the request says, or where the model ends it.
    pub fn asked(request: &Infill) -> Self {
        let stops = request
            .sampling
            .stop
            .iter()
            .filter(|stop| !stop.is_empty())
            .cloned()
            .collect();
        Self {
            stops,
            lines: request.lines,
            rest_of_line: "",
        }
    }

    /// As the request says, or else where the model runs into `right`, the text after the hole.
    pub fn before(right: &'a str, request: &Infill) -> Self {
        let mut lines = right.lines().map(str::trim_end);
        let rest_of_line = if request.whole_lines {
            ""
        } else {
            lines.next().unwrap_or("")
        };
        let mut ending = Self {
            rest_of_line,
            ..Self::asked(request)
        };
        if ending.stops.is_empty() && ending.lines.is_none() {
            if rest_of_line.is_empty() {
                ending.stops.extend(
                    lines
                        .find(|line| !line.is_empty())
                        .map(|line| format!("\n{line}\n")),
                );
            } else {
                ending.lines = Some(NonZeroUsize::MIN);
            }
        }
        ending
    }

    /// What a generator may stop at, so as to write no more than is kept.
    pub fn stops(&self) -> impl Iterator<Item = String> {
        let line_break = (self.lines == Some(NonZeroUsize::MIN)).then(|| "\n".into());
        line_break.into_iter().chain(self.stops.iter().cloned())
    }

    /// The fill in `text`, and whether its end was reached.
    pub fn cut<'t>(&self, text: &'t str) -> (&'t str, bool) {
        let last_break = self
            .lines
            .and_then(|lines| text.match_indices('\n').nth(lines.get() - 1));
        let stops = self.stops.iter().filter_map(|stop| text.find(stop));
        let end = stops.chain(last_break.map(|(end, _)| end)).min();
        let fill = &text[..end.unwrap_or(text.len())];
        (
            fill.strip_suffix(self.rest_of_line).unwrap_or(fill),
            end.is_some(),
        )
    }
}
