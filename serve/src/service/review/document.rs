//! One version of one file: its functions before the engine runs, and its findings after.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use tocopo_api::{Advice, AdviceKind, Error, ErrorCode, FileReview, Finding, Skipped};
use tocopo_engine::{Outcome, Refusal};
use tocopo_graph::{Context, Definition, LineIndex, Module, Signatures, Unanalysed};
use tocopo_tasks::Task;

use super::Thresholds;
use super::advice::{self, Question};
use crate::service::wire::Located;
use crate::service::{Service, file_too_large};

/// A Python file is one unit, and a notebook has one for each code cell.
pub struct Document(Vec<Unit>);

struct Unit {
    cell: Option<u32>,
    text: String,
    /// Those that are to be analysed.
    definitions: Vec<Definition>,
    signatures: Signatures,
    /// For each of them, the advice that was asked for.
    questions: Vec<Vec<Question>>,
    /// The first fault outside any function.
    fault: Option<Unanalysed>,
}

impl Document {
    pub fn read(service: &Service, path: &str, source: String) -> Result<Self, Error> {
        let deadline = service.parse_deadline();
        let unit = |cell, text: String| {
            let module = Module::split(&text);
            let fault = module.check_outside(deadline).err();
            Unit {
                cell,
                signatures: module.signatures(),
                definitions: module.definitions,
                questions: Vec::new(),
                fault,
                text,
            }
        };
        if !tocopo_graph::is_notebook(path) {
            service.check_source(&source)?;
            return Ok(Self(vec![unit(None, source)]));
        }
        file_too_large(path, &source, &service.limits).map_or(Ok(()), Err)?;
        let cells = tocopo_graph::cells(&source).map_err(|error| ErrorCode::InvalidNotebook.error(error))?;
        service.check_source(&cells.iter().map(|cell| cell.text.as_str()).collect::<String>())?;
        Ok(Self(cells.into_iter().map(|cell| unit(Some(cell.number), cell.text)).collect()))
    }

    /// The lines of a notebook's JSON say little about its cells, so any change keeps all of them.
    pub fn keep_touched(&mut self, mut ranges: Vec<[u32; 2]>) {
        if ranges.is_empty() {
            self.0.clear();
        }
        // Sorted by start, each with the furthest end so far.
        ranges.sort_unstable();
        (1..ranges.len()).for_each(|index| ranges[index][1] = ranges[index][1].max(ranges[index - 1][1]));
        for unit in self.0.iter_mut().filter(|unit| unit.cell.is_none()) {
            let lines = LineIndex::new(&unit.text);
            unit.definitions.retain(|definition| {
                let (top, bottom) = (lines.line(definition.span.start), lines.line(definition.span.end));
                ranges[..ranges.partition_point(|[first, _]| *first <= bottom)]
                    .last()
                    .is_some_and(|[_, last]| *last >= top)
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

    pub fn functions(&self) -> usize {
        self.0.iter().map(|unit| unit.definitions.len()).sum()
    }

    /// Calls `job` with each function's text and context, and after each with the task and text of its advice.
    pub fn ask(&mut self, kinds: &[AdviceKind], mut job: impl FnMut(Option<Task>, String, Context)) {
        for unit in &mut self.0 {
            for definition in &unit.definitions {
                let source = &unit.text[definition.span.range()];
                job(None, source.into(), unit.signatures.context(&unit.text, definition));
                unit.questions.push(advice::ask(source, kinds, |task, source| {
                    job(Some(task), source, Context::default());
                }));
            }
        }
    }

    /// Takes one of `outcomes` for each job of [`Self::ask`].
    pub fn review(
        &self,
        path: &str,
        thresholds: &Thresholds,
        outcomes: &mut impl Iterator<Item = Outcome>,
    ) -> FileReview {
        let mut review = FileReview { path: path.into(), ..FileReview::default() };
        let mut issued = HashMap::new();
        self.0.iter().for_each(|unit| unit.review(thresholds, outcomes, &mut issued, &mut review));
        review.skipped.sort_by_key(|skipped| (skipped.cell, skipped.line));
        review
    }
}

impl Unit {
    fn review(
        &self,
        thresholds: &Thresholds,
        outcomes: &mut impl Iterator<Item = Outcome>,
        issued: &mut HashMap<String, usize>,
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
        // The fingerprint for a remark at `offset`, unless a comment there or on the `def` silences it.
        let mut admit = |path: &str, definition: &Definition, offset: usize, rule: &str| {
            if module.ignores(offset, rule) || module.ignores(definition.keyword, rule) {
                return None;
            }
            let (statement, repeats) = module.statement(offset);
            let first = fingerprint(path, &definition.name, rule, &statement, repeats);
            // A notebook may define the same function again in another cell.
            Some(match *issued.entry(first.clone()).and_modify(|count| *count += 1).or_insert(0) {
                0 => first,
                again => fingerprint(path, &definition.name, rule, first.as_bytes(), again),
            })
        };
        for (definition, questions) in self.definitions.iter().zip(&self.questions) {
            let (start, function) = (definition.span.start, &definition.name);
            match outcomes.next().expect("each function has a job") {
                Err(refusal) => review.skipped.push(skip(Some(definition), definition.keyword, &refusal)),
                Ok(answer) => {
                    review.functions += 1;
                    if let Some(best) = answer.repairs.iter().flatten().next()
                        && thresholds.get(&best.rule).is_some_and(|&threshold| best.confidence >= threshold)
                        && let Some(fingerprint) =
                            admit(&review.path, definition, start + best.edit.span.start, best.rule.name())
                    {
                        review.findings.push(Finding {
                            repair: text.repair(start, best),
                            function: function.clone(),
                            fingerprint,
                        });
                    }
                }
            }
            for (question, outcome) in questions.iter().zip(&mut *outcomes) {
                let (kind, span) = (question.kind, question.span.shifted(start));
                if let Ok(answer) = outcome
                    && let Some(message) = question.message(&self.text[span.range()], &answer.label)
                    && let Some(fingerprint) = admit(&review.path, definition, span.start, kind.name())
                {
                    let (confidence, region) = (answer.label.confidence, text.region(span));
                    review.advice.push(Advice {
                        kind,
                        message,
                        confidence,
                        region,
                        function: function.clone(),
                        fingerprint,
                    });
                }
            }
        }
    }
}

/// Users store these in baselines, so the recipe must never change.
fn fingerprint(path: &str, function: &str, rule: &str, statement: &[u8], repeats: usize) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in
        [path.as_bytes(), function.as_bytes(), rule.as_bytes(), statement, repeats.to_string().as_bytes()]
    {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().to_hex()[..32].into()
}
