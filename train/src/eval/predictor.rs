//! The ways to get a model's answers.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_api::{Client, Input, InputResult, PredictRequest, Prediction, Region};
use tocopo_engine::{Engine, Job, MIN_BEAM, Outcome, Refusal};
use tocopo_graph::{Edit, Function, LineIndex, Position, Span};
use tocopo_models::{Query, search};
use tocopo_tasks::{Answer, Exercise, Label, Question, Repair, Task};

use crate::torch::Model;

pub trait Predictor {
    /// One answer for each exercise; `None` where the model cannot take it.
    fn predict(&self, task: Task, exercises: &[Exercise]) -> Result<Vec<Option<Answer>>>;
}

impl Predictor for Model {
    fn predict(&self, task: Task, exercises: &[Exercise]) -> Result<Vec<Option<Answer>>> {
        let pose =
            |exercise: &Exercise| task.pose(Function::parse(&exercise.source).ok()?, &exercise.options).ok();
        let mut questions: Vec<(usize, Question)> = exercises
            .par_iter()
            .enumerate()
            .filter_map(|(index, exercise)| Some((index, pose(exercise)?)))
            .collect();
        questions.sort_by_key(|(_, question)| std::cmp::Reverse(question.graph.nodes.len()));
        let (mut batches, mut rest) = (Vec::new(), &questions[..]);
        while let Some((_, longest)) = rest.first() {
            let batch;
            (batch, rest) = rest.split_at((1024 / longest.graph.nodes.len()).clamp(1, rest.len()));
            batches.push((self.share(), batch));
        }
        let answer = |(mut model, batch): (Model, &[(usize, Question)])| -> Result<Vec<(usize, Answer)>> {
            let graphs: Vec<_> =
                batch.iter().map(|(_, question)| model.vocabulary.encode(&question.graph)).collect();
            let queries = batch.iter().zip(&graphs).map(|((_, question), graph)| Query {
                graph,
                grammar: &*question.reader,
                beam: MIN_BEAM,
            });
            let found = search(&mut model, &queries.collect::<Vec<_>>())?;
            Ok(batch
                .iter()
                .zip(found)
                .map(|((index, question), found)| (*index, question.reader.answer(&found, 1)))
                .collect())
        };
        let mut answers = vec![None; exercises.len()];
        for (index, answer) in
            batches.into_par_iter().map(answer).collect::<Result<Vec<_>>>()?.into_iter().flatten()
        {
            answers[index] = Some(answer);
        }
        Ok(answers)
    }
}

/// The engine's first model.
impl Predictor for Engine {
    fn predict(&self, task: Task, exercises: &[Exercise]) -> Result<Vec<Option<Answer>>> {
        let job = |exercise: &Exercise| Job {
            model: self.models()[0].clone(),
            task,
            source: exercise.source.clone(),
            options: exercise.options.clone(),
            top_k: 1,
        };
        let answer = |outcome: Outcome| match outcome {
            Err(failure @ Refusal::Failed(_)) => Err(failure.into()),
            outcome => Ok(outcome.ok().map(Arc::unwrap_or_clone)),
        };
        self.submit(self.look_up(exercises.iter().map(job).collect()))?
            .wait()
            .into_iter()
            .map(answer)
            .collect()
    }
}

/// The server's default model for the task.
impl Predictor for Client {
    fn predict(&self, task: Task, exercises: &[Exercise]) -> Result<Vec<Option<Answer>>> {
        let mut answers = Vec::new();
        for exercises in exercises.chunks(500) {
            let input = |exercise: &Exercise| {
                Input { source: exercise.source.clone(), docstring: exercise.options.docstring.clone() }
                    .into()
            };
            let request = PredictRequest {
                task: task.name().into(),
                inputs: exercises.iter().map(input).collect(),
                top_k: Some(1),
                model: None,
            };
            let results = Client::predict(self, &request)?.results;
            ensure!(
                results.len() == exercises.len(),
                "the server gave {} results for {} inputs",
                results.len(),
                exercises.len()
            );
            for (exercise, result) in exercises.iter().zip(results) {
                answers.push(match result {
                    InputResult::Prediction(prediction) => Some(from_wire(prediction, &exercise.source)?),
                    InputResult::Failure(_) => None,
                });
            }
        }
        Ok(answers)
    }
}

fn from_wire(prediction: Prediction, source: &str) -> Result<Answer> {
    let lines = LineIndex::new(source);
    let repair = |repair: tocopo_api::Repair| {
        let offset = |line, column| {
            lines.offset(Position { line, column }).context("the server gave a position outside the source")
        };
        let Region { line, column, end_line, end_column, .. } = repair.region;
        let span = Span::new(offset(line, column)?, offset(end_line, end_column)?);
        ensure!(
            source.get(span.range()) == Some(&repair.original),
            "the server's `original` is not the text at its position"
        );
        let edit = Edit { span, replacement: repair.replacement };
        Ok(Repair {
            rule: repair.rule.parse()?,
            edit,
            message: repair.message,
            confidence: repair.confidence,
        })
    };
    let repairs = prediction.repairs.map(|repairs| repairs.into_iter().map(repair).collect()).transpose()?;
    Ok(Answer {
        label: Label { text: prediction.label, confidence: prediction.confidence },
        repairs,
        ..Answer::default()
    })
}
