//! The five tasks that look for a bug. They differ in their rules, and in whether they report repairs.
//!
//! The output is `<no-bug>`, or a pointer to a site and then its fix: a copied variable, an
//! operator, `<swap>` for its operands, or a pointer to the argument that it trades places with.
//! The two-label tasks are taught the same output, since a place teaches far more than one bit.

mod habits;
mod inject;

use tocopo_example::{Allowed, Element, Grammar, Hypothesis, NodeIndex, Tokens};
use tocopo_graph::{Change, Function, NodeId, OperatorClass, Rule};

pub use self::habits::{Habits, Slip};
pub use self::inject::Injection;
use crate::{Answer, Definition, Draw, Exercise, Options, Question, Reader, Repair, Truth, Unsuitable};

const NO_BUG: &str = "<no-bug>";
const SWAP: &str = "<swap>";

/// The longest piece of code that a message quotes.
const MAX_QUOTE_CHARS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Report {
    Label,
    Repairs,
}

pub(crate) struct Bugs {
    pub rules: &'static [Rule],
    pub report: Report,
}

impl Definition for Bugs {
    fn pose(&self, function: Function, options: &Options) -> Result<Question, Unsuitable> {
        let listed = (self.report == Report::Repairs).then(|| {
            let is_selected =
                |rule: &Rule| options.rules.as_ref().is_none_or(|selected| selected.contains(rule));
            self.rules.iter().copied().filter(is_selected).collect()
        });
        Ok(Question {
            graph: function.graph_in(&options.context),
            reader: Box::new(Sites { function, rules: self.rules, listed, pointers: options.pointers }),
        })
    }

    fn suits(&self, function: &Function) -> bool {
        self.rules.iter().any(|&rule| inject::sites(function, rule).next().is_some())
    }

    fn exercise(&self, function: &Function, draw: Draw) -> Option<Exercise> {
        inject::exercise(function, self.rules, draw)
    }

    fn rules(&self) -> &'static [Rule] {
        self.rules
    }

    fn tokens(&self) -> Vec<&'static str> {
        OperatorClass::ALL.iter().flat_map(|class| class.operators()).copied().chain([NO_BUG, SWAP]).collect()
    }
}

struct Sites {
    function: Function,
    rules: &'static [Rule],
    /// The rules whose repairs the answer lists, if it lists any.
    listed: Option<Vec<Rule>>,
    /// Whether an output ends at its pointer.
    pointers: bool,
}

fn element(change: &Change) -> Element {
    match change {
        Change::Variable(name) => Element::Token(name.clone()),
        Change::Operator(operator) => Element::token(operator),
        Change::SwapOperands => Element::token(SWAP),
        Change::SwapWith(other) => Element::Pointer(*other as NodeIndex),
    }
}

impl Sites {
    fn changes(&self, site: NodeId, rules: &[Rule]) -> Vec<Change> {
        rules.iter().flat_map(|&rule| self.function.changes(site, rule)).collect()
    }

    fn is_site(&self, site: NodeId, rules: &[Rule]) -> bool {
        rules.iter().any(|&rule| self.function.is_site(site, rule))
    }

    fn listed(&self) -> &[Rule] {
        self.listed.as_deref().unwrap_or_default()
    }

    /// The change that `output` spells, if it is of a listed rule.
    fn read(&self, output: &[Element]) -> Option<(NodeId, Change)> {
        let [Element::Pointer(site), fix] = output else { return None };
        let site = *site as NodeId;
        Some((site, self.changes(site, self.listed()).into_iter().find(|change| element(change) == *fix)?))
    }

    fn repair(&self, hypothesis: &Hypothesis) -> Option<Repair> {
        let (site, change) = self.read(&hypothesis.output)?;
        let (tree, source) = (self.function.tree(), self.function.source());
        let (edit, current) = (self.function.edit(site, &change), &tree[site].label);
        let message = match &change {
            Change::Variable(name) => {
                format!("`{current}` may be the wrong variable; did you mean `{name}`?")
            }
            Change::Operator(operator) => {
                format!("`{current}` may be the wrong operator; did you mean `{operator}`?")
            }
            Change::SwapOperands => format!("The operands of `{current}` may be swapped."),
            Change::SwapWith(other) => {
                format!(
                    "The arguments `{}` and `{}` may be swapped.",
                    quote(&source[tree[site].span]),
                    quote(&source[tree[*other].span])
                )
            }
        };
        Some(Repair { rule: change.rule(), edit, message, confidence: hypothesis.probability })
    }
}

/// `code` on one short line.
fn quote(code: &str) -> String {
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(MAX_QUOTE_CHARS).map(|(end, _)| format!("{}…", &line[..end])).unwrap_or(line)
}

impl Grammar for Sites {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        let (mut tokens, mut allowed) = (Vec::new(), Allowed::default());
        match *prefix {
            [] => {
                tokens.push(NO_BUG);
                let sites = self.function.tree().ids().filter(|&site| self.is_site(site, self.rules));
                allowed.pointers.extend(sites.map(|site| site as NodeIndex));
            }
            [Element::Pointer(site)] if !self.pointers => {
                if self.rules.contains(&Rule::VariableMisuse) {
                    allowed
                        .copies
                        .extend(self.function.candidates(site as NodeId).map(|node| node as NodeIndex));
                }
                for change in self.changes(site as NodeId, self.rules) {
                    match change {
                        Change::Variable(_) => {}
                        Change::Operator(operator) => tokens.push(operator),
                        Change::SwapOperands => tokens.push(SWAP),
                        Change::SwapWith(other) => allowed.pointers.push(other as NodeIndex),
                    }
                }
            }
            _ => return None,
        }
        Some(Allowed { tokens: Tokens::Only(tokens), ..allowed })
    }

    fn wants(&self, prefix: &[Element]) -> bool {
        match *prefix {
            [Element::Pointer(site)] => self.pointers || self.is_site(site as NodeId, self.listed()),
            [_, _] => self.listed() == self.rules || self.read(prefix).is_some(),
            _ => true,
        }
    }
}

impl Reader for Sites {
    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Answer {
        let no_bug = hypotheses.iter().find(|hypothesis| hypothesis.output == [Element::token(NO_BUG)]);
        let no_bug = no_bug.map_or(0.0, |hypothesis| hypothesis.probability);
        let repairs =
            || hypotheses.iter().filter_map(|hypothesis| self.repair(hypothesis)).take(top_k).collect();
        let pointers = hypotheses.iter().filter_map(|hypothesis| match hypothesis.output[..] {
            [Element::Pointer(node)] => Some((node, hypothesis.probability)),
            _ => None,
        });
        Answer {
            repairs: self.listed.is_some().then(repairs),
            pointers: pointers.collect(),
            ..Answer::verdict(no_bug, top_k)
        }
    }

    fn outputs(&self, truth: &Truth) -> Option<Vec<Vec<Element>>> {
        let Truth::Bugs { injected, .. } = truth else { return None };
        if injected.is_empty() {
            return Some(vec![vec![Element::token(NO_BUG)]]);
        }
        let output = |injection: &Injection| {
            let (site, change) = injection.fix(&self.function)?;
            Some(vec![Element::Pointer(site as NodeIndex), element(&change)])
        };
        injected.iter().map(output).collect()
    }
}
