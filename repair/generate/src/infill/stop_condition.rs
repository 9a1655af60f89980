//! Decides where a fill ends, which a model that reads only the left of a hole cannot know.

use std::num::NonZeroUsize;

use super::InfillOptions;

pub struct StopCondition<'a> {
    stops: Vec<String>,
    lines: Option<NonZeroUsize>,
    /// What follows the hole on its line, where the model has not seen it and may write it too.
    rest_of_line: &'a str,
}

impl<'a> StopCondition<'a> {
    /// Stops only where the request says, and otherwise leaves the end to the model.
    pub fn from_request(request: &InfillOptions) -> Self {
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

    /// Stops where the request says, or else where the model starts to repeat `right`, the text after the
    /// hole.
    pub fn before(right: &'a str, request: &InfillOptions) -> Self {
        let mut lines = right.lines().map(str::trim_end);
        let rest_of_line = if request.whole_lines {
            ""
        } else {
            lines.next().unwrap_or("")
        };
        let mut stop_condition = Self {
            rest_of_line,
            ..Self::from_request(request)
        };
        if stop_condition.stops.is_empty() && stop_condition.lines.is_none() {
            if rest_of_line.is_empty() {
                stop_condition.stops.extend(
                    lines
                        .find(|line| !line.is_empty())
                        .map(|line| format!("\n{line}\n")),
                );
            } else {
                stop_condition.lines = Some(NonZeroUsize::MIN);
            }
        }
        stop_condition
    }

    /// The stop strings for the generator, so that it writes no more than is kept.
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
