//! Chooses among the network's proposals for one mistake, and says how likely the best is to be right.

use tocopo_manifest::{JudgeModel, Manifest, Prior};
use tocopo_rules::{Answer, Proposal, Screen, Task};

use crate::document::Found;
use crate::evidence::{Evidence, SourceText};
use crate::{Diagnostic, Subject, prior};

/// On code that no change wrote, a function is screened out unless the network alone reaches this share of the judge's
/// threshold. Gathering evidence is slow, and on validation data it lifts under one finding in a hundred from lower.
const SCREEN: f32 = 0.5;

pub(crate) struct Judge {
    prior: Option<Prior>,
    /// Without one, the network's best proposal stands, with its confidence after the prior.
    model: Option<JudgeModel>,
    /// It also spares the network's second step where only a scan's findings are wanted.
    pub screen: Option<Screen>,
}

pub(crate) struct Verdict<'a> {
    proposal: &'a Proposal,
    confidence: f32,
    evidence: Evidence,
    is_screened_out: bool,
}

impl Judge {
    pub fn of(manifest: &Manifest, task: Task, has_screen: bool) -> Self {
        let prior = prior::for_task(manifest, task);
        let model = trained(manifest, task);
        Self {
            prior,
            model: model.cloned(),
            screen: model.filter(|_| has_screen).map(|model| Screen {
                prior,
                least: SCREEN * model.threshold,
            }),
        }
    }

    /// The likeliest proposal for each mistake, if its confidence is at `least` that. No two are on one line.
    pub fn verdicts<'a>(
        &self,
        source: &SourceText,
        subject: Subject,
        answer: &'a Answer,
        least: f32,
    ) -> Vec<Verdict<'a>> {
        let lines = |verdict: &Verdict| source.lines_around(subject.in_file(verdict.proposal.edit.span));
        let mut verdicts = Vec::new();
        for answer in [answer].into_iter().chain(&answer.further) {
            let is_apart = |new: &Verdict| verdicts.iter().all(|other| !lines(other).overlaps(lines(new)));
            verdicts.extend(self.best(source, subject, answer, least).filter(is_apart));
        }
        verdicts
    }

    fn best<'a>(
        &self,
        source: &SourceText,
        subject: Subject,
        answer: &'a Answer,
        least: f32,
    ) -> Option<Verdict<'a>> {
        let first = answer.best_repair()?;
        let scale = prior::scale(self.prior, answer);
        let proposed = scale * first.confidence;
        let threshold = self.model.as_ref().map_or(0.0, |model| model.threshold);
        let is_screened_out = self.screen.is_some_and(|screen| proposed < screen.least);
        let gather = |floor| source.evidence(subject, answer, scale, floor).into_iter();
        // Here the evidence decides nothing, so it is gathered only to explain a finding.
        let unweighed = |confidence: f32| {
            (confidence >= least).then(|| {
                let evidence = gather(proposed).next().map(|(_, evidence)| evidence);
                Verdict {
                    proposal: first,
                    confidence,
                    evidence: evidence.unwrap_or_default(),
                    is_screened_out,
                }
            })
        };
        match &self.model {
            _ if least > 1.0 || is_screened_out && least >= threshold => None,
            None => unweighed(proposed),
            Some(model) if proposed < model.floor => unweighed(model.under_floor(proposed)),
            Some(model) => {
                let weigh = |(proposal, evidence): (_, Evidence)| Verdict {
                    proposal,
                    confidence: model.probability(&evidence.features),
                    evidence,
                    is_screened_out,
                };
                let best = gather(model.floor)
                    .map(weigh)
                    .max_by(|a, b| a.confidence.total_cmp(&b.confidence));
                best.filter(|best| best.confidence >= least)
            }
        }
    }
}

/// A bundle's judge is trained for the task that it reviews with, and holds for no other.
pub(crate) fn trained(manifest: &Manifest, task: Task) -> Option<&JudgeModel> {
    manifest
        .judge
        .as_ref()
        .filter(|_| Task::reviewing(&manifest.description.tasks) == Some(task))
}

impl Verdict<'_> {
    /// `number` is that of the `subject`'s function.
    pub fn found(self, subject: Subject, number: Option<usize>) -> Found {
        let Self {
            proposal,
            confidence,
            mut evidence,
            is_screened_out,
        } = self;
        let call = evidence.call.take();
        let (sentence, related) = evidence.explain();
        let diagnostic = Diagnostic {
            rule: proposal.rule.name().into(),
            message: proposal.message.clone(),
            confidence,
            span: subject.in_file(proposal.edit.span),
            replacement: Some(proposal.edit.replacement.clone()),
            evidence: Some(sentence),
            related,
            cause: call.as_ref().and_then(|call| call.cause.clone()),
            ..Diagnostic::default()
        };
        Found {
            diagnostic,
            rule: Some(proposal.rule),
            statement: Vec::new(),
            number,
            call: call.map(|call| call.callee),
            is_screened_out,
        }
    }
}
