//! Beam search, held to what each task's grammar allows.

use rustc_hash::FxHashMap;
use tocopo_graph::{DONE, Element, Grammar, Hypothesis, Origin};
use tocopo_manifest::{Architecture, MAX_TREE_STEPS};

use crate::feed::{Batch, DecoderStep, Feed};
use crate::{Choice, Encoded, Vocabulary};

/// Runs the two halves of the network.
pub trait Backend {
    type Memory;
    type Error;

    fn vocabulary(&self) -> std::sync::Arc<Vocabulary>;
    fn architecture(&self) -> Architecture;
    fn encode(&mut self, feed: &Feed) -> Result<Self::Memory, Self::Error>;
    /// The flattened logits.
    fn decode(&mut self, memory: &Self::Memory, feed: &Feed) -> Result<Vec<f32>, Self::Error>;
}

pub struct SearchInput<'a> {
    pub graph: &'a Encoded,
    pub grammar: &'a dyn Grammar,
    /// How many unfinished outputs are kept at each step.
    pub beam: usize,
}

/// For each query, the finished outputs that the search met, likeliest first.
pub fn search<B: Backend>(
    backend: &mut B,
    queries: &[SearchInput],
) -> Result<Vec<Vec<Hypothesis>>, B::Error> {
    let vocabulary = backend.vocabulary();
    let architecture = backend.architecture();
    let batch = Batch::new(
        queries.iter().map(|query| query.graph).collect(),
        &vocabulary,
        architecture,
    );
    let memory = backend.encode(&batch.encoder_feed())?;
    let mut steps = vec![Vec::new(); queries.len()];
    let mut beams: Vec<Beam> = queries
        .iter()
        .map(|query| Beam {
            query,
            vocabulary: &vocabulary,
            // Long outputs get a narrower beam.
            width: query.beam.min(MAX_TREE_STEPS / architecture.max_output),
            max_output: architecture.max_output,
            unfinished: Vec::new(),
            finished: Vec::new(),
        })
        .collect();
    for (beam, steps) in beams.iter_mut().zip(&mut steps) {
        beam.admit(
            steps,
            None,
            Hypothesis {
                output: Vec::new(),
                origins: Vec::new(),
                probability: 1.0,
            },
        );
    }
    while beams.iter().any(|beam| !beam.unfinished.is_empty()) {
        let (feed, index) = batch.decoder_feed(&steps);
        let logits = backend.decode(&memory, &feed)?;
        for (graph, (beam, steps)) in beams.iter_mut().zip(&mut steps).enumerate() {
            beam.advance(steps, |step, choice| logits[index.of(graph, step, choice)]);
        }
    }
    Ok(beams.into_iter().map(|beam| beam.finished).collect())
}

struct Beam<'a> {
    query: &'a SearchInput<'a>,
    vocabulary: &'a Vocabulary,
    width: usize,
    max_output: usize,
    /// The hypotheses still being extended, each with the index of its decoder step.
    unfinished: Vec<(usize, Hypothesis)>,
    finished: Vec<Hypothesis>,
}

impl Beam<'_> {
    fn advance(&mut self, steps: &mut Vec<DecoderStep>, logit: impl Fn(usize, Choice) -> f32) {
        let mut extensions = Vec::new();
        for (step, hypothesis) in std::mem::take(&mut self.unfinished) {
            let choices = std::mem::take(&mut steps[step].choices);
            // Tokens that the grammar names are always scored: a task may need each one's probability.
            let mut room = self.width + 1;
            for (element, origin) in self.rank(&choices, |choice| logit(step, choice)) {
                if room == 0
                    && !element
                        .as_token()
                        .is_some_and(|token| self.vocabulary.is_named(token))
                {
                    continue;
                }
                let output: Vec<Element> = hypothesis.output.iter().cloned().chain([element]).collect();
                if self.query.grammar.wants(&output) {
                    room = room.saturating_sub(1);
                    let origins = [&hypothesis.origins[..], &[origin]].concat();
                    let probability = hypothesis.probability * origin.probability;
                    extensions.push((
                        step,
                        Hypothesis {
                            output,
                            origins,
                            probability,
                        },
                    ));
                }
            }
        }
        let is_decisive = |(_, hypothesis): &(usize, Hypothesis)| self.query.grammar.is_decisive(hypothesis);
        if extensions.iter().any(is_decisive) {
            extensions.retain(is_decisive);
        }
        extensions.sort_by(|a, b| b.1.probability.total_cmp(&a.1.probability));
        for (step, hypothesis) in extensions {
            self.admit(steps, Some(step), hypothesis);
        }
    }

    /// The elements that `choices` produce, likeliest first. Each has the sum of its choices' probabilities.
    fn rank(&self, choices: &[Choice], logit: impl Fn(Choice) -> f32) -> Vec<(Element, Origin)> {
        let highest = choices
            .iter()
            .map(|&choice| logit(choice))
            .fold(f32::MIN, f32::max);
        let mut masses = FxHashMap::with_capacity_and_hasher(choices.len(), rustc_hash::FxBuildHasher);
        let mut total = 0.0;
        for &choice in choices {
            let mass = (logit(choice) - highest).exp();
            let element = self.vocabulary.element(self.query.graph, choice);
            let (sum, likeliest) = masses.entry(element).or_insert((0.0, (mass, choice)));
            *sum += mass;
            total += mass;
            if mass > likeliest.0 {
                *likeliest = (mass, choice);
            }
        }
        let origin = |(element, (sum, (_, choice))): (Element, (f32, _))| {
            let copied = if let Choice::Copy(node) = choice {
                Some(node)
            } else {
                None
            };
            (
                element,
                Origin {
                    probability: sum / total,
                    copied,
                },
            )
        };
        let mut ranked = Vec::from_iter(masses.into_iter().map(origin));
        ranked.sort_unstable_by(|a, b| {
            b.1.probability
                .total_cmp(&a.1.probability)
                .then_with(|| a.0.cmp(&b.0))
        });
        ranked
    }

    /// Records `hypothesis` as finished, keeps it if the beam has room, or drops it.
    fn admit(&mut self, steps: &mut Vec<DecoderStep>, parent: Option<usize>, mut hypothesis: Hypothesis) {
        let ended = hypothesis
            .output
            .pop_if(|last| last.as_token() == Some(DONE))
            .is_some();
        hypothesis.origins.truncate(hypothesis.output.len());
        let Some(allowed) = (!ended)
            .then(|| self.query.grammar.next(&hypothesis.output))
            .flatten()
        else {
            let rank = self
                .finished
                .partition_point(|other| other.probability >= hypothesis.probability);
            return self.finished.insert(rank, hypothesis);
        };
        // Probabilities only fall, so this one can no longer enter the best few.
        let beaten = self
            .finished
            .get(self.width)
            .is_some_and(|other| other.probability >= hypothesis.probability);
        if !beaten && self.unfinished.len() < self.width && hypothesis.output.len() < self.max_output {
            let after = parent.zip(hypothesis.output.last().cloned());
            self.unfinished.push((steps.len(), hypothesis));
            steps.push(DecoderStep {
                after,
                choices: self.vocabulary.choices(self.query.graph, &allowed),
            });
        }
    }
}
