//! Beam search, held to what each task's grammar allows.

use std::collections::BTreeMap;

use tocopo_example::{DONE, Element, Grammar, Hypothesis};

use crate::feed::{Batch, Feed, MAX_STEPS, Step};
use crate::{Encoded, Vocabulary};

/// Runs the two halves of the network.
pub trait Backend {
    type Memory;
    type Error;

    fn vocabulary(&self) -> std::sync::Arc<Vocabulary>;
    fn heads(&self) -> usize;
    fn encode(&mut self, feed: &Feed) -> Result<Self::Memory, Self::Error>;
    /// The flattened logits.
    fn decode(&mut self, memory: &Self::Memory, feed: &Feed) -> Result<Vec<f32>, Self::Error>;
}

pub struct Query<'a> {
    pub graph: &'a Encoded,
    pub grammar: &'a dyn Grammar,
    /// How many unfinished outputs are kept at each step.
    pub beam: usize,
}

/// For each query, the finished outputs that the search met, likeliest first.
pub fn search<B: Backend>(backend: &mut B, queries: &[Query]) -> Result<Vec<Vec<Hypothesis>>, B::Error> {
    let vocabulary = backend.vocabulary();
    let batch = Batch::new(queries.iter().map(|query| query.graph).collect(), &vocabulary, backend.heads());
    let memory = backend.encode(&batch.encoder_feed())?;
    let mut steps = vec![Vec::new(); queries.len()];
    let mut beams: Vec<Beam> = queries
        .iter()
        .map(|query| Beam { query, vocabulary: &vocabulary, live: Vec::new(), done: Vec::new() })
        .collect();
    for (beam, steps) in beams.iter_mut().zip(&mut steps) {
        beam.admit(steps, None, Hypothesis { output: Vec::new(), probability: 1.0 });
    }
    while beams.iter().any(|beam| !beam.live.is_empty()) {
        let (feed, index) = batch.decoder_feed(&steps);
        let logits = backend.decode(&memory, &feed)?;
        for (graph, (beam, steps)) in beams.iter_mut().zip(&mut steps).enumerate() {
            beam.advance(steps, |step, choice| logits[index.of(graph, step, choice)]);
        }
    }
    Ok(beams.into_iter().map(|beam| beam.done).collect())
}

struct Beam<'a> {
    query: &'a Query<'a>,
    vocabulary: &'a Vocabulary,
    /// Each with its step.
    live: Vec<(usize, Hypothesis)>,
    done: Vec<Hypothesis>,
}

impl Beam<'_> {
    fn advance(&mut self, steps: &mut Vec<Step>, logit: impl Fn(usize, crate::Choice) -> f32) {
        let mut extensions = Vec::new();
        for (step, hypothesis) in std::mem::take(&mut self.live) {
            let choices = std::mem::take(&mut steps[step].choices);
            let highest = choices.iter().map(|&choice| logit(step, choice)).fold(f32::MIN, f32::max);
            // An element's probability is the sum over the choices that produce it.
            let mut masses: BTreeMap<Element, f32> = BTreeMap::new();
            for choice in choices {
                *masses.entry(self.vocabulary.element(self.query.graph, choice)).or_default() +=
                    (logit(step, choice) - highest).exp();
            }
            let total: f32 = masses.values().sum();
            let mut ranked = Vec::from_iter(masses);
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
            // Tokens that the grammar names are always scored: a task may need each one's probability.
            let mut room = self.query.beam + 1;
            for (element, mass) in ranked {
                if room == 0 && !element.as_token().is_some_and(|token| self.vocabulary.is_named(token)) {
                    continue;
                }
                let output: Vec<Element> = hypothesis.output.iter().cloned().chain([element]).collect();
                if self.query.grammar.wants(&output) {
                    room = room.saturating_sub(1);
                    extensions.push((
                        step,
                        Hypothesis { output, probability: hypothesis.probability * (mass / total) },
                    ));
                }
            }
        }
        extensions.sort_by(|a, b| b.1.probability.total_cmp(&a.1.probability));
        for (step, hypothesis) in extensions {
            self.admit(steps, Some(step), hypothesis);
        }
    }

    /// Files `hypothesis` as finished, keeps it if the beam has room, or drops it.
    fn admit(&mut self, steps: &mut Vec<Step>, parent: Option<usize>, mut hypothesis: Hypothesis) {
        let ended = hypothesis.output.pop_if(|last| last.as_token() == Some(DONE)).is_some();
        let Some(allowed) = (!ended).then(|| self.query.grammar.next(&hypothesis.output)).flatten() else {
            let rank = self.done.partition_point(|other| other.probability >= hypothesis.probability);
            return self.done.insert(rank, hypothesis);
        };
        // Probabilities only fall, so this one can no longer enter the best few.
        let beaten =
            self.done.get(self.query.beam).is_some_and(|other| other.probability >= hypothesis.probability);
        if !beaten && self.live.len() < self.query.beam && hypothesis.output.len() < MAX_STEPS {
            let after = parent.zip(hypothesis.output.last().cloned());
            self.live.push((steps.len(), hypothesis));
            steps.push(Step { after, choices: self.vocabulary.choices(&allowed) });
        }
    }
}
