//! The loss of a batch of lessons.

use anyhow::Result;
use tch::{Reduction, Tensor};
use tocopo_graph::{DONE, Element, TrainingExample};
use tocopo_models::feed::{Batch, Feed, MASKED, Step};
use tocopo_models::{Array, Choice, Encoded, Vocabulary};

use crate::torch::{Model, to_array};

/// A lesson in the model's terms.
pub struct Prepared {
    graph: Encoded,
    steps: Vec<Step>,
    /// For each step, the choices that give the right element.
    right: Vec<Vec<Choice>>,
    /// The share of places that are right, if the first step is dense.
    dense_rate: Option<f32>,
}

/// Why the model has no way to produce a lesson's output.
#[derive(Clone, Copy, Debug, strum::Display)]
pub enum Unencodable {
    #[strum(to_string = "an output of more steps than `max_output`")]
    TooLong,
    #[strum(to_string = "an output that can be neither spelled nor copied")]
    Unsayable,
}

impl Prepared {
    pub fn new(
        lesson: &TrainingExample,
        vocabulary: &Vocabulary,
        max_output: usize,
    ) -> Result<Self, Unencodable> {
        let graph = vocabulary.encode(&lesson.example.graph);
        let choices = |prefix: &[Element]| Some(vocabulary.choices(&graph, &lesson.grammar.next(prefix)?));
        let first = Step {
            after: None,
            choices: choices(&[]).ok_or(Unencodable::Unsayable)?,
        };
        let mut steps = vec![first];
        let mut right = vec![Vec::new()];
        let further = lesson.dense.iter().flat_map(|dense| &dense.further);
        for output in further.chain([&lesson.example.output]) {
            let output = vocabulary.spell(&graph, output).ok_or(Unencodable::Unsayable)?;
            let mut step = 0;
            let done = Element::token(DONE);
            for (length, element) in output.iter().chain([&done]).enumerate() {
                if length > 0 {
                    let choices = match choices(&output[..length]) {
                        Some(choices) if length < max_output => choices,
                        None if length == output.len() => break,
                        _ => return Err(Unencodable::TooLong),
                    };
                    steps.push(Step {
                        after: Some((step, output[length - 1].clone())),
                        choices,
                    });
                    right.push(Vec::new());
                    step = steps.len() - 1;
                }
                match vocabulary.ways(&graph, &steps[step].choices, element) {
                    ways if ways.is_empty() => return Err(Unencodable::Unsayable),
                    ways => right[step].extend(ways),
                }
            }
        }
        Ok(Self {
            graph,
            steps,
            right,
            dense_rate: lesson.dense.as_ref().map(|dense| dense.rate),
        })
    }

    pub fn nodes(&self) -> usize {
        self.graph.nodes()
    }
}

pub fn batch<'a>(model: &'a Model, lessons: &'a [Prepared]) -> Batch<'a> {
    let graphs = lessons.iter().map(|lesson| &lesson.graph).collect();
    Batch::new(graphs, &model.vocabulary, model.network.architecture)
}

/// What the decoder reads of a batch, and what it should say.
pub struct Targets {
    pub feed: Feed,
    /// Added to the logits, these leave each step's choices, and those of them that are right.
    pub allowed: Array<f32>,
    pub right: Array<f32>,
    places: Places,
}

impl Targets {
    pub fn new(batch: &Batch, lessons: &[Prepared]) -> Self {
        let steps: Vec<Vec<Step>> = lessons.iter().map(|lesson| lesson.steps.clone()).collect();
        let (feed, index) = batch.decoder_feed(&steps);
        // Rows that take no softmax loss allow one column and call it right, which costs nothing.
        let mut allowed = Array::filled(&[lessons.len(), index.steps, index.columns()], MASKED);
        allowed
            .data
            .iter_mut()
            .step_by(index.columns())
            .for_each(|first| *first = 0.0);
        let mut right = allowed.clone();
        let mut places = Places::default();
        for (b, lesson) in lessons.iter().enumerate() {
            for (t, (step, correct)) in lesson.steps.iter().zip(&lesson.right).enumerate() {
                if let (0, Some(rate)) = (t, lesson.dense_rate) {
                    places.add(b, step, correct, rate, |choice| index.of(b, t, choice));
                    continue;
                }
                for (mask, choices) in [(&mut allowed, &step.choices), (&mut right, correct)] {
                    mask.data[(b * index.steps + t) * index.columns()] = MASKED;
                    choices
                        .iter()
                        .for_each(|&choice| mask.data[index.of(b, t, choice)] = 0.0);
                }
            }
        }
        Self {
            feed,
            allowed,
            right,
            places,
        }
    }
}

/// The negative log-likelihood of each lesson.
pub fn losses(model: &Model, lessons: &[Prepared]) -> Tensor {
    let batch = batch(model, lessons);
    let Targets {
        feed,
        allowed,
        right,
        places,
    } = Targets::new(&batch, lessons);
    let logits = model.logits(&model.memory(&batch.encoder_feed()), &feed);
    let mass = |mask: &Array<f32>| log_sum_exp(&(&logits + model.parameters.hardware.tensor(mask)));
    places.add_losses(
        model,
        &logits,
        (mass(&allowed) - mass(&right)).sum_dim_intlist([1, 2].as_slice(), false, None),
    )
}

/// The lessons' summed loss, and the gradients of `weight` times that.
pub fn gradients(model: &Model, lessons: &[Prepared], weight: f64) -> (f64, Vec<Tensor>) {
    let loss = losses(model, lessons).sum(None);
    (loss.double_value(&[]), model.parameters.gradients(loss * weight))
}

/// From each group, the lesson with the highest loss.
pub fn hardest(model: &Model, groups: Vec<Vec<Prepared>>) -> Result<Vec<Prepared>> {
    let sizes = Vec::from_iter(groups.iter().map(Vec::len));
    let lessons = Vec::from_iter(groups.into_iter().flatten());
    if sizes.iter().all(|&size| size <= 1) {
        return Ok(lessons);
    }
    let losses = tch::no_grad(|| losses(model, &lessons));
    let mut scored = lessons.into_iter().zip(to_array(&losses)?.data);
    let hardest = |size| scored.by_ref().take(size).max_by(|a, b| a.1.total_cmp(&b.1));
    Ok(sizes
        .into_iter()
        .filter_map(hardest)
        .map(|(lesson, _)| lesson)
        .collect())
}

/// Over the last axis. libtorch's own calls MKL's `exp`, which is slow where it underflows, as masks make it.
fn log_sum_exp(x: &Tensor) -> Tensor {
    let largest = x.argmax(-1, true);
    x.gather(-1, &largest, false) - x.log_softmax(-1, None).gather(-1, &largest, false)
}

/// The yes-or-no decisions of dense first steps.
///
/// A place's log-odds are its logit less that of "nowhere". Given that at most one place is right,
/// those odds make exactly the softmax that the other lessons train and that search uses.
#[derive(Default)]
struct Places {
    lessons: Vec<i64>,
    cells: Vec<i64>,
    nowhere: Vec<i64>,
    /// The dense prior's log-odds less those of one bug in half of all graphs.
    shifts: Vec<f32>,
    answers: Vec<f32>,
}

impl Places {
    fn add(
        &mut self,
        lesson: usize,
        step: &Step,
        correct: &[Choice],
        rate: f32,
        cell: impl Fn(Choice) -> usize,
    ) {
        let [nowhere, places @ ..] = &step.choices[..] else {
            return;
        };
        for place in places {
            self.lessons.push(lesson as i64);
            self.cells.push(cell(*place) as i64);
            self.nowhere.push(cell(*nowhere) as i64);
            self.shifts.push((places.len() as f32 * rate / (1.0 - rate)).ln());
            self.answers.push(correct.contains(place).into());
        }
    }

    fn add_losses(self, model: &Model, logits: &Tensor, by_lesson: Tensor) -> Tensor {
        let hardware = model.parameters.hardware;
        let [lessons, cells, nowhere] =
            [self.lessons, self.cells, self.nowhere].map(|numbers| hardware.tensor(&Array::vector(numbers)));
        let [shifts, answers] =
            [self.shifts, self.answers].map(|values| hardware.tensor(&Array::vector(values)));
        let odds = logits.take(&cells) - logits.take(&nowhere) + shifts;
        let losses = odds.binary_cross_entropy_with_logits(&answers, None::<Tensor>, None, Reduction::None);
        by_lesson.index_add(0, &lessons, &losses)
    }
}
