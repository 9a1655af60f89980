//! What the function, its file and its project say for and against a proposal.
//!
//! Each kind of evidence is one module. It compares the function with its repaired self, so it holds for any
//! rule. It gives features for the judge, and for the reader a reason where it speaks for the repair.

mod attributes;
mod flow;
mod names;
mod runs;
mod setting;
mod signature;
mod twins;

use std::cell::{OnceCell, RefCell};

use serde::{Deserialize, Serialize};
use tocopo_graph::Text;
use tocopo_python::{Edit, Function, LineIndex, NodeId, Span};
use tocopo_rules::{Answer, Change, Proposal, Rule};

use self::runs::TokenRuns;
use crate::Subject;

/// The most reasons in a finding's sentence.
const MAX_REASONS: usize = 2;

type Gather = fn(&Suspect, &mut Evidence);

/// Each kind's name starts those of its features. The most convincing reasons come first.
const KINDS: [(&str, Gather); 9] = [
    ("names", names::gather),
    ("signature", signature::gather),
    ("attributes", attributes::gather),
    ("flow", flow::gather),
    ("twins", twins::gather),
    ("runs", runs::gather),
    ("setting", setting::gather),
    ("likeness", likeness),
    ("network", network),
];

/// The names of the kinds of evidence.
pub fn kinds() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|(name, _)| *name)
}

/// A place that a finding's evidence speaks of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Related {
    /// From the project's root. `None` for the finding's own file, or in a notebook its own cell.
    pub path: Option<String>,
    pub line: u32,
    pub message: String,
}

#[derive(Default)]
pub struct Evidence {
    /// Judges store these names, so a feature that changes its meaning needs a new one. An absent one is 0.
    pub features: Vec<(String, f32)>,
    /// Clauses, which quote nothing of the code but names and operators.
    reasons: Vec<(String, Option<Related>)>,
    /// If the repair is to a call's arguments.
    pub(crate) call: Option<RepairedCall>,
    kind: &'static str,
}

pub(crate) struct RepairedCall {
    /// As the file's facts name it.
    pub callee: Text,
    /// See [`crate::Diagnostic::cause`].
    pub cause: Option<String>,
}

impl Evidence {
    fn add(&mut self, name: &str, value: f32) {
        if value != 0.0 {
            self.features.push((format!("{}/{name}", self.kind), value));
        }
    }

    fn count(&mut self, name: &str, count: usize) {
        self.add(name, count as f32);
    }

    fn flag(&mut self, name: &str, is_set: bool) {
        self.count(name, is_set.into());
    }

    /// One quantity as the code is, as it would be, and what the repair gains.
    fn compare(&mut self, name: &str, [now, repaired]: [f32; 2]) {
        self.add(&format!("{name} now"), now);
        self.add(&format!("{name} repaired"), repaired);
        self.add(&format!("{name} gain"), repaired - now);
    }

    /// Gives each feature a twin that only this rule has, since a sign that matters to one may not to another.
    fn repeat_for(&mut self, rule: Rule) {
        let shared = self
            .features
            .iter()
            .filter(|(name, _)| !name.starts_with("likeness/"));
        let own =
            Vec::from_iter(shared.map(|(name, value)| (format!("{name}, for {}", rule.name()), *value)));
        self.features.extend(own);
    }

    fn reason(&mut self, clause: String, related: Option<Related>) {
        self.reasons.push((clause, related));
    }

    /// One sentence, and the places that it speaks of.
    pub(crate) fn explain(self) -> (String, Vec<Related>) {
        let (clauses, related): (Vec<_>, Vec<_>) = self.reasons.into_iter().take(MAX_REASONS).unzip();
        let mut sentence = match clauses.is_empty() {
            true => "no other evidence was found".into(),
            false => clauses.join(", and "),
        };
        sentence[..1].make_ascii_uppercase();
        (sentence + ".", related.into_iter().flatten().collect())
    }
}

/// A Python file or a notebook's cell, with what its proposals share.
pub struct SourceText<'a> {
    path: &'a str,
    text: &'a str,
    /// Made when first needed, as most functions have no proposal worth weighing.
    runs: RefCell<Option<TokenRuns>>,
    lines: LineIndex<'a>,
}

impl<'a> SourceText<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        Self {
            path,
            text,
            lines: LineIndex::new(text),
            runs: RefCell::default(),
        }
    }

    pub(crate) fn lines_around(&self, span: Span) -> Span {
        self.lines.whole_lines(span)
    }

    /// Each of the network's proposals for one function that has at least `floor`, with its evidence.
    /// `scale` is what the prior multiplies their confidences by, and `floor` holds after it.
    pub fn evidence<'p>(
        &self,
        subject: Subject,
        answer: &'p Answer,
        scale: f32,
        floor: f32,
    ) -> Vec<(&'p Proposal, Evidence)> {
        let function = OnceCell::new();
        let gather = |(rank, proposal): (usize, &'p Proposal)| {
            let now = function
                .get_or_init(|| subject.parse(subject.source(self.text)))
                .as_ref()?;
            let suspect = Suspect {
                file: self,
                subject,
                answer,
                scale,
                rank,
                proposal,
                change: Change::making(proposal.rule, &proposal.edit, now)?,
                now,
                repaired: &subject.parse(&proposal.edit.apply(now.source()))?,
            };
            let mut evidence = Evidence::default();
            for (kind, gather) in KINDS {
                evidence.kind = kind;
                gather(&suspect, &mut evidence);
            }
            evidence.repeat_for(proposal.rule);
            Some((proposal, evidence))
        };
        let proposals = answer.repairs.iter().flatten().enumerate();
        proposals
            .filter(|(_, proposal)| scale * proposal.confidence >= floor)
            .filter_map(gather)
            .collect()
    }
}

/// One proposal, with the function as it is and as it would be.
struct Suspect<'a> {
    file: &'a SourceText<'a>,
    subject: Subject<'a>,
    answer: &'a Answer,
    scale: f32,
    /// Among the network's proposals, from 0.
    rank: usize,
    proposal: &'a Proposal,
    change: Change,
    now: &'a Function,
    /// Its nodes have the same numbers up to the site. After that, the repair may move, add or drop some.
    repaired: &'a Function,
}

impl Suspect<'_> {
    fn both<T>(&self, measure: impl FnMut(&Function) -> T) -> [T; 2] {
        [self.now, self.repaired].map(measure)
    }

    /// `offset` counts from the start of the file.
    fn related(&self, offset: usize, message: &str) -> Related {
        Related {
            path: None,
            line: self.file.lines.line(offset),
            message: message.into(),
        }
    }

    fn related_node(&self, id: NodeId, message: &str) -> Related {
        self.related(
            self.subject.offset_in_file(self.now.tree()[id].token.start),
            message,
        )
    }
}

/// The logarithm of a probability's odds.
pub fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(1e-6, 1.0 - 1e-6);
    (probability / (1.0 - probability)).ln()
}

fn network(suspect: &Suspect, evidence: &mut Evidence) {
    let Suspect { answer, proposal, .. } = suspect;
    evidence.add("confidence", logit(proposal.confidence));
    evidence.add("after the prior", logit(suspect.scale * proposal.confidence));
    evidence.add("clean", logit(answer.no_bug()));
    evidence.add(
        "share",
        logit(proposal.confidence / (1.0 - answer.no_bug()).max(proposal.confidence)),
    );
    evidence.add("nodes", (answer.nodes as f32).ln());
    evidence.count("rank", suspect.rank);
    evidence.flag(proposal.rule.name(), true);
}

/// How like people's mistakes the code would be, if the repaired function were the right one.
fn likeness(suspect: &Suspect, evidence: &mut Evidence) {
    let Suspect {
        change,
        now,
        repaired,
        ..
    } = suspect;
    let undo = Edit::between(repaired.source(), now.source());
    if let Some(mistake) = Change::equal_to(&undo, repaired, |site| change.rule.mutations(repaired, site)) {
        mistake
            .describe(repaired)
            .iter()
            .for_each(|feature| evidence.flag(feature, true));
    }
    evidence.flag("style", change.is_style_change(now));
}
