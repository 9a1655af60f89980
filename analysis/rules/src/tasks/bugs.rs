//! The six tasks that look for a bug. They differ in their rules, and in whether they report repairs.
//!
//! The output is `<no-bug>`, or a pointer to a site and then one of that site's candidates. The two-label
//! tasks are taught the same output, since a place teaches far more than one bit.

use tocopo_graph::{Allowed, Element, Grammar, Hypothesis, NodeIndex, OutputReader, Tokens};
use tocopo_python::{Function, NodeId, Span};

use super::TaskDefinition;
use crate::mutation::inject;
use crate::{
    Answer, Candidate, Change, Injection, Proposal, Rule, Sample, SampleDraw, Screen, TaskInput, TaskOptions,
    TaskReader, Truth, Unsuitable,
};

const NO_BUG: &str = "<no-bug>";

pub(super) struct BugTask {
    pub rules: &'static [Rule],
    /// Otherwise it answers with the label alone.
    pub lists_repairs: bool,
}

impl TaskDefinition for BugTask {
    fn build_input(&self, function: Function, options: &TaskOptions) -> Result<TaskInput, Unsuitable> {
        let is_selected = |rule: &Rule| {
            options
                .rules
                .as_ref()
                .is_none_or(|selected| selected.contains(rule))
        };
        let rules = options.trained_rules.among(self.rules);
        let listed = self
            .lists_repairs
            .then(|| rules.iter().copied().filter(is_selected).collect());
        Ok(TaskInput {
            graph: function.graph_in(&options.context),
            reader: Box::new(BugReader {
                function,
                rules,
                listed,
                within: options.within,
                pointers: options.pointers,
                screen: options.screen,
            }),
        })
    }

    fn suits(&self, function: &Function) -> bool {
        self.rules
            .iter()
            .any(|&rule| inject::sites(function, rule).next().is_some())
    }

    fn sample(&self, function: &Function, draw: SampleDraw) -> Option<Sample> {
        inject::sample(function, self.rules, draw)
    }

    fn rules(&self) -> &'static [Rule] {
        self.rules
    }

    fn tokens(&self) -> Vec<&'static str> {
        self.rules
            .iter()
            .flat_map(|rule| rule.definition().tokens())
            .chain([NO_BUG])
            .collect()
    }
}

struct BugReader {
    function: Function,
    rules: Vec<Rule>,
    /// The rules whose repairs the answer lists, if it lists any.
    listed: Option<Vec<Rule>>,
    within: Option<Span>,
    /// Whether an output ends at its pointer.
    pointers: bool,
    screen: Option<Screen>,
}

impl BugReader {
    /// The TASK node counts too.
    fn nodes(&self) -> usize {
        self.function.tree().nodes().len() + 1
    }

    fn is_site(&self, site: NodeId, rules: &[Rule]) -> bool {
        let start = self.function.tree()[site].token.start;
        self.within.is_none_or(|within| within.range().contains(&start))
            && rules.iter().any(|rule| rule.is_site(&self.function, site))
    }

    fn listed(&self) -> &[Rule] {
        self.listed.as_deref().unwrap_or_default()
    }

    /// The change that `output` spells, if it is of a listed rule.
    fn read(&self, output: &[Element]) -> Option<Change> {
        let [Element::Pointer(site), element] = output else {
            return None;
        };
        let mut repairs = self
            .listed()
            .iter()
            .flat_map(|rule| rule.repairs(&self.function, *site as NodeId));
        repairs.find(|repair| repair.candidate.element() == *element)
    }

    fn proposal(&self, hypothesis: &Hypothesis) -> Option<Proposal> {
        let change = self.read(&hypothesis.output)?;
        Some(Proposal {
            rule: change.rule,
            edit: change.edit(&self.function),
            message: change.message(&self.function),
            confidence: hypothesis.probability,
        })
    }

    fn first_step(&self) -> Allowed {
        let sites = self
            .function
            .tree()
            .ids()
            .filter(|&site| self.is_site(site, &self.rules));
        Allowed {
            tokens: Tokens::Only(vec![NO_BUG]),
            copies: Vec::new(),
            pointers: sites.map(|site| site as NodeIndex).collect(),
        }
    }

    fn second_step(&self, site: NodeId) -> Allowed {
        let mut tokens = Vec::new();
        let mut copies = Vec::new();
        let mut pointers = Vec::new();
        for rule in self.rules.iter().map(|rule| rule.definition()) {
            copies.extend(
                rule.copy_sources(&self.function, site)
                    .into_iter()
                    .map(|node| node as NodeIndex),
            );
            for candidate in rule.candidates(&self.function, site) {
                match candidate {
                    Candidate::Token(token) => tokens.push(token),
                    Candidate::Copy(_) => {}
                    Candidate::Pointer(node) => pointers.push(node as NodeIndex),
                }
            }
        }
        Allowed {
            tokens: Tokens::Only(tokens),
            copies,
            pointers,
        }
    }
}

impl Grammar for BugReader {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        match *prefix {
            [] => Some(self.first_step()),
            [Element::Pointer(site)] if !self.pointers => Some(self.second_step(site as NodeId)),
            _ => None,
        }
    }

    fn wants(&self, prefix: &[Element]) -> bool {
        match *prefix {
            [Element::Pointer(site)] => self.pointers || self.is_site(site as NodeId, self.listed()),
            [_, _] => self.listed() == self.rules || self.read(prefix).is_some(),
            _ => true,
        }
    }

    fn is_decisive(&self, hypothesis: &Hypothesis) -> bool {
        self.screen.is_some_and(|screen| {
            hypothesis.output == [Element::token(NO_BUG)]
                && screen.clears(self.nodes(), hypothesis.probability)
        })
    }
}

impl OutputReader for BugReader {
    type Answer = Answer;

    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Answer {
        let no_bug = hypotheses
            .iter()
            .find(|hypothesis| hypothesis.output == [Element::token(NO_BUG)]);
        let no_bug = no_bug.map_or(0.0, |hypothesis| hypothesis.probability);
        let repairs = || {
            hypotheses
                .iter()
                .filter_map(|hypothesis| self.proposal(hypothesis))
                .take(top_k)
                .collect()
        };
        let pointers = hypotheses
            .iter()
            .filter_map(|hypothesis| match hypothesis.output[..] {
                [Element::Pointer(node)] => Some((node, hypothesis.probability)),
                _ => None,
            });
        Answer {
            repairs: self.listed.is_some().then(repairs),
            pointers: pointers.collect(),
            nodes: self.nodes(),
            ..Answer::verdict(no_bug, top_k)
        }
    }
}

impl TaskReader for BugReader {
    fn outputs(&self, truth: &Truth) -> Option<Vec<Vec<Element>>> {
        let Truth::Bugs { injected, .. } = truth else {
            return None;
        };
        if injected.is_empty() {
            return Some(vec![vec![Element::token(NO_BUG)]]);
        }
        let output = |injection: &Injection| {
            let repair = injection.repair(&self.function)?;
            Some(vec![
                Element::Pointer(repair.site as NodeIndex),
                repair.candidate.element(),
            ])
        };
        injected.iter().map(output).collect()
    }
}
