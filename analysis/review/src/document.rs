//! One version of one file: its functions before the model is asked, and its diagnostics after.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use tocopo_graph::Text;
use tocopo_index::{Facts, FunctionFacts};
use tocopo_python::{Deadline, Module};
use tocopo_rules::{FunctionQuery, Rule, Screen, TaskOutcome};

use crate::changes::ChangedLines;
use crate::evidence::SourceText;
use crate::fingerprint::Fingerprints;
use crate::unit::{Planned, Unit};
use crate::{Diagnostic, FileError, FileReview, Reviewer, SourceLimits, Suppression, advice, ignore};

pub(crate) struct Document {
    /// A Python file is one unit, and a notebook has one for each code cell.
    units: Vec<Unit>,
    /// The file as it is stored, until its facts are known.
    unindexed: Option<String>,
    facts: Arc<Facts>,
}

/// A diagnostic that is not yet known to be new, or sure enough for its place.
pub(crate) struct Found {
    pub diagnostic: Diagnostic,
    /// `None` for advice.
    pub rule: Option<Rule>,
    /// Without its layout.
    pub statement: Vec<u8>,
    /// Its function's, among all the file's, if it is in one.
    pub number: Option<usize>,
    /// The callee whose argument it repairs.
    pub call: Option<Text>,
    /// Whether it can be a finding only on a changed line.
    pub is_screened_out: bool,
}

impl Document {
    pub fn read(
        path: &str,
        source: String,
        facts: Option<Arc<Facts>>,
        only_function: Option<&str>,
        limits: &SourceLimits,
    ) -> Result<Self, FileError> {
        let unindexed = facts.is_none().then(|| source.clone());
        let texts = if tocopo_python::is_notebook(path) {
            limits.check_size(path, &source)?;
            let cells = tocopo_python::cells(&source)?;
            limits.check_code(&cells.iter().map(|cell| cell.text.as_str()).collect::<String>())?;
            cells
                .into_iter()
                .map(|cell| (Some(cell.number), cell.text))
                .collect()
        } else {
            limits.check_code(&source)?;
            vec![(None, source)]
        };
        let deadline = Deadline::after(limits.parse_time);
        let units = match only_function {
            Some(name) => Unit::with_only(name, texts, deadline),
            None => Unit::split(texts, deadline),
        };
        let functions = units.iter().map(|unit| unit.functions).sum::<usize>();
        if facts
            .as_ref()
            .is_some_and(|facts| facts.functions.len() != functions || !facts.are_within_limits())
        {
            return Err(FileError::OtherFacts);
        }
        Ok(Self {
            units,
            unindexed,
            facts: facts.unwrap_or_default(),
        })
    }

    /// Gets its facts from its text, unless it came with them or has nothing to analyse.
    pub fn index(&mut self, facts_of: &dyn Fn(&str) -> Arc<Facts>) {
        if let Some(source) = self.unindexed.take().filter(|_| self.planned().next().is_some()) {
            self.facts = facts_of(&source);
        }
    }

    pub fn keep_touched(&mut self, changed: &ChangedLines) {
        if changed.is_empty() {
            self.units.clear();
        }
        self.units.iter_mut().for_each(|unit| unit.keep_touched(changed));
    }

    /// Keeps the functions whose names `other` has among its `changed` ones.
    pub fn keep_functions_of(&mut self, other: &Self, changed: Option<&ChangedLines>) {
        let touched = other.units.iter().flat_map(|unit| unit.touched(changed));
        let names = HashSet::<&String>::from_iter(touched.map(|function| &function.definition.name));
        for unit in &mut self.units {
            unit.planned
                .retain(|function| names.contains(&function.definition.name));
        }
    }

    fn planned(&self) -> impl Iterator<Item = &Planned> {
        self.units.iter().flat_map(|unit| &unit.planned)
    }

    pub fn subjects(&self) -> usize {
        self.planned().map(|planned| planned.excerpts().count()).sum()
    }

    pub fn facts(&self, number: Option<usize>) -> &FunctionFacts {
        self.facts.of(number)
    }

    /// Each function that is analysed, by its qualified name.
    pub fn facts_by_name(&self) -> impl Iterator<Item = (&str, &FunctionFacts)> {
        self.planned()
            .map(|function| (function.definition.name.as_str(), self.facts(function.number)))
    }

    pub fn texts(&self) -> impl Iterator<Item = (Option<u32>, &str)> {
        self.units.iter().map(|unit| (unit.cell, unit.text.as_str()))
    }

    /// Adds a query for each function or each of its windows, and after those the queries for its advice.
    pub fn add_queries(
        &mut self,
        reviewer: &Reviewer,
        screen: Option<Screen>,
        queries: &mut Vec<FunctionQuery>,
    ) {
        for Unit { text, planned, .. } in &mut self.units {
            // Weaker proposals tell whether an ignore comment is idle.
            let screen = screen.filter(|_| !text.contains(ignore::MARK));
            for planned in planned {
                queries.extend(
                    planned
                        .subjects(reviewer, &self.facts)
                        .map(|subject| reviewer.query(subject, text, screen)),
                );
                planned.advice_sites.clear();
                let kinds = if planned.windows.is_none() {
                    &reviewer.advice[..]
                } else {
                    &[]
                };
                for (site, source) in advice::sites(&text[planned.definition.span.range()], kinds) {
                    queries.push(reviewer.advice_query(site.kind, source));
                    planned.advice_sites.push(site);
                }
            }
        }
    }

    /// Takes one of `outcomes` for each query of [`Self::add_queries`], and keeps the findings of at `least`
    /// that confidence. The review that it gives has no diagnostics yet.
    pub fn review(
        &self,
        path: &str,
        reviewer: &Reviewer,
        least: f32,
        outcomes: &mut impl Iterator<Item = TaskOutcome>,
    ) -> (FileReview, Vec<Found>) {
        let mut review = FileReview::default();
        let mut kept = Vec::new();
        let mut fingerprints = Fingerprints::new(path);
        for unit in &self.units {
            review.skipped.extend(unit.fault_outside());
            let source = SourceText::new(path, &unit.text);
            let has_ignores = unit.text.contains(ignore::MARK);
            // Most files have nothing to report, and need not be split again.
            let module = LazyCell::new(|| Module::split(&unit.text));
            let mut used = HashSet::new();
            let mut analysed = Vec::new();
            for planned in &unit.planned {
                let definition = &planned.definition;
                // To see whether an ignore comment is idle, weaker proposals count too.
                let may_ignore = has_ignores
                    && unit.text[source.lines_around(definition.span).range()].contains(ignore::MARK);
                let least = if may_ignore {
                    least.min(reviewer.thresholds.least_of_any_review())
                } else {
                    least
                };
                let mut found = Vec::new();
                let mut skip = None;
                for subject in planned.subjects(reviewer, &self.facts) {
                    match outcomes.next().expect("each query has an outcome") {
                        Ok(answer) => {
                            let verdicts = reviewer.judge.verdicts(&source, subject, &answer, least);
                            found.extend(
                                verdicts
                                    .into_iter()
                                    .map(|verdict| verdict.found(subject, planned.number)),
                            );
                        }
                        Err(cause) => skip = skip.or_else(|| Some(unit.skip(planned, Some(subject), cause))),
                    }
                }
                let (advice, unadvised) = unit.advice(planned, reviewer, outcomes);
                found.extend(advice);
                if let Some(skip) = skip {
                    review.skipped.push(skip);
                } else {
                    review.functions += usize::from(planned.number.is_some() && reviewer.tries_anything());
                    review.skipped.extend(unadvised);
                    analysed.extend(planned.spans());
                }
                for mut found in found {
                    let Diagnostic {
                        rule,
                        span,
                        cell,
                        function,
                        fingerprint,
                        suppressed_by,
                        ..
                    } = &mut found.diagnostic;
                    // A comment on the `def` covers the whole function.
                    let places = [span.start]
                        .into_iter()
                        .chain(planned.number.map(|_| definition.keyword));
                    let silencers =
                        Vec::from_iter(places.flat_map(|offset| ignore::silencers(&module, offset, rule)));
                    if silencers.is_empty() || reviewer.shows_suppressed && found.rule.is_some() {
                        *suppressed_by = (!silencers.is_empty()).then_some(Suppression::Comment);
                        *cell = unit.cell;
                        *function = definition.name.clone();
                        *fingerprint = fingerprints.next(&module, function, span.start, rule);
                        found.statement = module.statement(span.start).0;
                        kept.push(found);
                    }
                    used.extend(silencers);
                }
            }
            if has_ignores {
                review.ignore_comments += ignore::count(&module);
                review
                    .warnings
                    .extend(unit.warnings(&module, &used, analysed, reviewer));
            }
        }
        review.skipped.dedup();
        review.skipped.sort_by_key(|skip| (skip.cell, skip.offset));
        kept.sort_by_key(|Found { diagnostic, .. }| (diagnostic.cell, diagnostic.span.start));
        (review, kept)
    }
}
