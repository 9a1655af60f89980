//! One version of one file: its functions before the model is asked, and its diagnostics after.

use std::cell::LazyCell;
use std::collections::HashSet;

use tocopo_graph::QueryError;
use tocopo_python::{Context, Deadline, Definition, LineIndex, Module, ParseError, Signatures, Span};
use tocopo_rules::{Answer, FunctionQuery, Rule, TaskOutcome};

use crate::advice::{self, AdviceSite};
use crate::changes::ChangedLines;
use crate::fingerprint::Fingerprints;
use crate::ignore::is_ignored;
use crate::{Diagnostic, FileError, FileReview, Reviewer, Skip, SourceLimits, prior};

/// A Python file is one unit, and a notebook has one for each code cell.
pub(crate) struct Document(Vec<Unit>);

struct Unit {
    cell: Option<u32>,
    text: String,
    /// Those that are to be analysed.
    definitions: Vec<Definition>,
    signatures: Signatures,
    /// For each definition, the advice that the model was asked for.
    advice_sites: Vec<Vec<AdviceSite>>,
    /// The first fault outside any function.
    fault: Option<ParseError>,
}

/// Where a proposal is.
pub(crate) struct Place<'a> {
    pub module: &'a Module<'a>,
    pub cell: Option<u32>,
    pub function: &'a str,
    pub span: Span,
}

/// Says which proposals become diagnostics, from their rule and their confidence after the prior.
type Filter<'a> = &'a dyn Fn(Rule, f32) -> bool;

impl Document {
    pub fn read(path: &str, source: String, limits: &SourceLimits) -> Result<Self, FileError> {
        let deadline = Deadline::after(limits.parse_time);
        if !tocopo_python::is_notebook(path) {
            limits.check_code(&source)?;
            return Ok(Self(vec![Unit::new(None, source, deadline)]));
        }
        limits.check_size(path, &source)?;
        let cells = tocopo_python::cells(&source)?;
        limits.check_code(&cells.iter().map(|cell| cell.text.as_str()).collect::<String>())?;
        Ok(Self(
            cells
                .into_iter()
                .map(|cell| Unit::new(Some(cell.number), cell.text, deadline))
                .collect(),
        ))
    }

    /// The lines of a notebook's JSON say little about its cells, so any change keeps all of them.
    pub fn keep_touched(&mut self, changed: &ChangedLines) {
        if changed.is_empty() {
            self.0.clear();
        }
        for unit in self.0.iter_mut().filter(|unit| unit.cell.is_none()) {
            let lines = LineIndex::new(&unit.text);
            unit.definitions
                .retain(|definition| changed.touch(&lines, definition.span));
        }
    }

    /// Keeps the functions whose names `other` also has.
    pub fn keep_functions_of(&mut self, other: &Self) {
        let definitions = other.0.iter().flat_map(|unit| &unit.definitions);
        let names: HashSet<&str> = definitions.map(|definition| definition.name.as_str()).collect();
        for unit in &mut self.0 {
            unit.definitions
                .retain(|definition| names.contains(definition.name.as_str()));
        }
    }

    pub fn functions(&self) -> usize {
        self.0.iter().map(|unit| unit.definitions.len()).sum()
    }

    pub fn texts(&self) -> impl Iterator<Item = (Option<u32>, &str)> {
        self.0.iter().map(|unit| (unit.cell, unit.text.as_str()))
    }

    /// Adds a query for each function, and after each those for its advice.
    pub fn add_queries(&mut self, reviewer: &Reviewer, queries: &mut Vec<FunctionQuery>) {
        for unit in &mut self.0 {
            unit.advice_sites.clear();
            for definition in &unit.definitions {
                let source = &unit.text[definition.span.range()];
                let context = unit.signatures.context(&unit.text, definition);
                queries.push(reviewer.query(reviewer.task, source.into(), context));
                let mut sites = Vec::new();
                for (site, source) in advice::sites(source, &reviewer.advice) {
                    queries.push(reviewer.query(site.kind.task(), source, Context::default()));
                    sites.push(site);
                }
                unit.advice_sites.push(sites);
            }
        }
    }

    /// Takes one of `outcomes` for each query of [`Self::add_queries`].
    pub fn review(
        &self,
        path: &str,
        reviewer: &Reviewer,
        filter: Filter,
        is_changed: &dyn Fn(&Place) -> bool,
        outcomes: &mut impl Iterator<Item = TaskOutcome>,
    ) -> FileReview {
        let mut review = FileReview::default();
        let mut fingerprints = Fingerprints::new(path);
        for unit in &self.0 {
            unit.review(
                reviewer,
                filter,
                is_changed,
                outcomes,
                &mut fingerprints,
                &mut review,
            );
        }
        review.skipped.sort_by_key(|skip| (skip.cell, skip.offset));
        review
    }
}

impl Unit {
    fn new(cell: Option<u32>, text: String, deadline: Deadline) -> Self {
        let module = Module::split(&text);
        let fault = module.check_outside(deadline).err();
        let signatures = module.signatures();
        Self {
            cell,
            definitions: module.definitions,
            signatures,
            advice_sites: Vec::new(),
            fault,
            text,
        }
    }

    fn review(
        &self,
        reviewer: &Reviewer,
        filter: Filter,
        is_changed: &dyn Fn(&Place) -> bool,
        outcomes: &mut impl Iterator<Item = TaskOutcome>,
        fingerprints: &mut Fingerprints,
        review: &mut FileReview,
    ) {
        let cell = self.cell;
        review.skipped.extend(self.fault.map(|fault| Skip {
            cell,
            offset: fault.offset,
            function: None,
            cause: QueryError::Input(fault.into()),
            origin: 0,
        }));
        // Most files have nothing to report, and need not be split again.
        let module = LazyCell::new(|| Module::split(&self.text));
        for (definition, sites) in self.definitions.iter().zip(&self.advice_sites) {
            let mut diagnostics = Vec::new();
            match outcomes.next().expect("each query has an outcome") {
                Ok(answer) => {
                    review.functions += 1;
                    diagnostics.extend(self.finding(definition, &answer, reviewer, filter));
                }
                Err(cause) => review.skipped.push(Skip {
                    cell,
                    offset: definition.keyword,
                    function: Some(definition.name.clone()),
                    cause,
                    origin: definition.span.start,
                }),
            }
            for (site, outcome) in sites.iter().zip(&mut *outcomes) {
                diagnostics.extend(
                    outcome
                        .ok()
                        .and_then(|answer| self.advice(definition, site, &answer)),
                );
            }
            for diagnostic in diagnostics {
                let Diagnostic {
                    rule, span, function, ..
                } = &diagnostic;
                // A comment on the `def` covers the whole function.
                if ![span.start, definition.keyword]
                    .iter()
                    .any(|&offset| is_ignored(&module, offset, rule))
                {
                    let place = Place {
                        module: &module,
                        cell,
                        function,
                        span: *span,
                    };
                    let changed = diagnostic.is_finding() && is_changed(&place);
                    let fingerprint = fingerprints.next(&module, function, span.start, rule);
                    review.diagnostics.push(Diagnostic {
                        fingerprint,
                        changed,
                        ..diagnostic
                    });
                }
            }
        }
    }

    /// The best repair, if it passes the filter. Its fingerprint and `changed` are not yet set.
    fn finding(
        &self,
        definition: &Definition,
        answer: &Answer,
        reviewer: &Reviewer,
        filter: Filter,
    ) -> Option<Diagnostic> {
        let best = answer.best_repair()?;
        let confidence = best.confidence * prior::scale(reviewer.prior, answer);
        filter(best.rule, confidence).then(|| Diagnostic {
            rule: best.rule.name().into(),
            message: best.message.clone(),
            confidence,
            cell: self.cell,
            span: best.edit.span.shifted(definition.span.start),
            replacement: Some(best.edit.replacement.clone()),
            function: definition.name.clone(),
            fingerprint: String::new(),
            changed: false,
        })
    }

    /// The advice at `site`, if the model is sure enough. It has no fingerprint yet.
    fn advice(&self, definition: &Definition, site: &AdviceSite, answer: &Answer) -> Option<Diagnostic> {
        let span = site.span.shifted(definition.span.start);
        Some(Diagnostic {
            message: site.kind.message(&self.text[span.range()], &answer.label)?,
            rule: site.kind.name().into(),
            confidence: answer.label.confidence,
            cell: self.cell,
            span,
            replacement: None,
            function: definition.name.clone(),
            fingerprint: String::new(),
            changed: false,
        })
    }
}
