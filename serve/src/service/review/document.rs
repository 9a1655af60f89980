//! One version of one file: its functions before the engine runs, and its findings after.

use std::cell::LazyCell;
use std::collections::HashSet;

use tocopo_api::{Error, ErrorCode, FileReview, Finding, Skipped};
use tocopo_engine::{Outcome, Refusal};
use tocopo_graph::{Definition, LineIndex, Module, Rule, Unanalysed};

use super::Thresholds;
use crate::service::wire::Located;

/// A Python file is one unit, and a notebook has one for each code cell.
pub struct Document(Vec<Unit>);

struct Unit {
    cell: Option<u32>,
    text: String,
    /// Those that are to be analysed.
    definitions: Vec<Definition>,
    /// The first fault outside any function.
    fault: Option<Unanalysed>,
}

impl Document {
    pub fn read(path: &str, source: String) -> Result<Self, Error> {
        let unit = |cell, text: String| {
            let module = Module::split(&text);
            let fault = module.check_outside().err();
            Unit { cell, definitions: module.definitions, fault, text }
        };
        if !path.to_ascii_lowercase().ends_with(".ipynb") {
            return Ok(Self(vec![unit(None, source)]));
        }
        let cells = tocopo_graph::cells(&source).map_err(|error| ErrorCode::InvalidNotebook.error(error))?;
        Ok(Self(cells.into_iter().map(|cell| unit(Some(cell.number), cell.text)).collect()))
    }

    /// The lines of a notebook's JSON say little about its cells, so any change keeps all of them.
    pub fn keep_touched(&mut self, mut ranges: Vec<[u32; 2]>) {
        if ranges.is_empty() {
            self.0.clear();
        }
        ranges.sort_unstable_by_key(|[_, last]| *last);
        for unit in self.0.iter_mut().filter(|unit| unit.cell.is_none()) {
            let lines = LineIndex::new(&unit.text);
            unit.definitions.retain(|definition| {
                let (top, bottom) = (lines.line(definition.span.start), lines.line(definition.span.end));
                ranges[ranges.partition_point(|[_, last]| *last < top)..]
                    .iter()
                    .any(|[first, _]| *first <= bottom)
            });
        }
    }

    pub fn keep_namesakes(&mut self, other: &Self) {
        let names: HashSet<&str> = other
            .0
            .iter()
            .flat_map(|unit| &unit.definitions)
            .map(|definition| definition.name.as_str())
            .collect();
        self.0
            .iter_mut()
            .for_each(|unit| unit.definitions.retain(|definition| names.contains(definition.name.as_str())));
    }

    /// The text of each function.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .flat_map(|unit| unit.definitions.iter().map(|definition| &unit.text[definition.span.range()]))
    }

    /// Takes one of `outcomes` for each of [`Self::sources`].
    pub fn review(
        &self,
        path: &str,
        thresholds: &Thresholds,
        outcomes: &mut impl Iterator<Item = Outcome>,
    ) -> FileReview {
        let mut review = FileReview { path: path.into(), ..FileReview::default() };
        self.0.iter().for_each(|unit| unit.review(thresholds, outcomes, &mut review));
        review.skipped.sort_by_key(|skipped| (skipped.cell, skipped.line));
        review
    }
}

impl Unit {
    fn review(
        &self,
        thresholds: &Thresholds,
        outcomes: &mut impl Iterator<Item = Outcome>,
        review: &mut FileReview,
    ) {
        // Most files have nothing to report, and need neither.
        let text = LazyCell::new(|| Located::new(&self.text, self.cell));
        let module = LazyCell::new(|| Module::split(&self.text));
        let skip = |function: Option<&Definition>, offset, refusal: &Refusal| {
            let Error { code, message } =
                text.error(function.map_or(0, |function| function.span.start), refusal);
            Skipped {
                cell: self.cell,
                line: text.lines.line(offset),
                function: function.map(|function| function.name.clone()),
                code,
                message,
            }
        };
        review.skipped.extend(self.fault.map(|fault| skip(None, fault.offset, &fault.into())));
        for (definition, outcome) in self.definitions.iter().zip(outcomes) {
            let answer = match outcome {
                Ok(answer) => answer,
                Err(refusal) => {
                    review.skipped.push(skip(Some(definition), definition.keyword, &refusal));
                    continue;
                }
            };
            review.functions += 1;
            let Some(best) = answer.repairs.iter().flatten().next() else { continue };
            let offset = definition.span.start + best.edit.span.start;
            let is_confident =
                thresholds.get(&best.rule).is_some_and(|&threshold| best.confidence >= threshold);
            if is_confident
                && !module.ignores(offset, best.rule)
                && !module.ignores(definition.keyword, best.rule)
            {
                let (statement, mut repeats) = module.statement(&definition.name, offset);
                // A notebook may define the same function again in another cell.
                let fingerprint = loop {
                    let fingerprint =
                        fingerprint(&review.path, &definition.name, best.rule, &statement, repeats);
                    if self.cell.is_none()
                        || review.findings.iter().all(|other| other.fingerprint != fingerprint)
                    {
                        break fingerprint;
                    }
                    repeats += 1;
                };
                review.findings.push(Finding {
                    repair: text.repair(definition.span.start, best),
                    function: definition.name.clone(),
                    fingerprint,
                });
            }
        }
    }
}

/// Users store these in baselines, so the recipe must never change.
fn fingerprint(path: &str, function: &str, rule: Rule, statement: &[u8], repeats: usize) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in [
        path.as_bytes(),
        function.as_bytes(),
        rule.name().as_bytes(),
        statement,
        repeats.to_string().as_bytes(),
    ] {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().to_hex()[..32].into()
}
