//! The ways to get a model's answers.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_api::{Client, Input, InputResult, OutputElement, PredictRequest, Prediction, Region};
use tocopo_engine::{Engine, Job, MIN_BEAM, Outcome, Refusal, Subject};
use tocopo_example::record::Record;
use tocopo_example::{Element, Example, Graph, GraphTask};
use tocopo_graph::{Edit, Function, LineIndex, Position, Span};
use tocopo_models::{Query, search};
use tocopo_tasks::{Answer, Exercise, Label, Options, Question, Repair, Task, pose_graph};

use crate::torch::Model;

pub trait Predictor {
    /// One answer for each exercise; `None` where the model cannot take it.
    fn predict(&self, task: Task, exercises: &[Exercise]) -> Result<Vec<Option<Answer>>>;

    /// The best output for each graph. They are within the task's limits.
    fn complete(&self, name: &str, task: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>>;
}

fn best_output(answer: Option<Answer>) -> Option<Vec<Element>> {
    Some(answer?.outputs.into_iter().next()?.elements.into_iter().map(|(element, _)| element).collect())
}

impl Predictor for Model {
    fn predict(&self, task: Task, exercises: &[Exercise]) -> Result<Vec<Option<Answer>>> {
        let pose =
            |exercise: &Exercise| task.pose(Function::parse(&exercise.source).ok()?, &exercise.options).ok();
        self.answer(exercises.par_iter().map(pose).collect())
    }

    fn complete(&self, name: &str, task: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>> {
        let pose = |graph| Some(pose_graph(name, task, graph, self.network.architecture.max_output));
        Ok(self.answer(graphs.into_iter().map(pose).collect())?.into_iter().map(best_output).collect())
    }
}

impl Model {
    fn answer(&self, questions: Vec<Option<Question>>) -> Result<Vec<Option<Answer>>> {
        let mut answers = vec![None; questions.len()];
        let mut questions =
            Vec::from_iter((0..).zip(questions).filter_map(|(index, question)| Some((index, question?))));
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
        let subject = |Exercise { source, options, .. }: &Exercise| Subject::Function {
            task,
            source: source.clone(),
            options: options.clone(),
        };
        ask_engine(self, exercises.iter().map(subject))
    }

    fn complete(&self, name: &str, _: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>> {
        let subjects = graphs.into_iter().map(|graph| Subject::Graph { task: name.into(), graph });
        Ok(ask_engine(self, subjects)?.into_iter().map(best_output).collect())
    }
}

fn ask_engine(engine: &Engine, subjects: impl Iterator<Item = Subject>) -> Result<Vec<Option<Answer>>> {
    let jobs = subjects.map(|subject| Job { model: engine.models()[0].clone(), subject, top_k: 1 });
    let answer = |outcome: Outcome| match outcome {
        Err(failure @ Refusal::Failed(_)) => Err(failure.into()),
        outcome => Ok(outcome.ok().map(Arc::unwrap_or_clone)),
    };
    engine.submit(engine.look_up(jobs.collect()))?.wait().into_iter().map(answer).collect()
}

/// The server's default model for the task.
impl Predictor for Client {
    fn predict(&self, task: Task, exercises: &[Exercise]) -> Result<Vec<Option<Answer>>> {
        let input = |exercise: &Exercise| {
            let Options { docstring, context: tocopo_graph::Context { inherits, callees }, .. } =
                exercise.options.clone();
            let context = Some(tocopo_api::Context { inherits, callees });
            Input { docstring, context, ..Input::of_source(exercise.source.clone()) }
        };
        let predictions = ask_server(self, task.name(), &Vec::from_iter(exercises.iter().map(input)), 500)?;
        let answer = |(prediction, exercise): (Option<Prediction>, &Exercise)| {
            prediction.map(|prediction| from_wire(prediction, &exercise.source)).transpose()
        };
        predictions.into_iter().zip(exercises).map(answer).collect()
    }

    fn complete(&self, name: &str, _: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>> {
        let input = |graph| {
            let record = Record::from(&Example { graph, ..Example::default() });
            Input { graph: Some(record.into()), ..Input::default() }
        };
        let predictions = ask_server(self, name, &Vec::from_iter(graphs.into_iter().map(input)), 16)?;
        let output =
            |prediction: Option<Prediction>| prediction?.output?.iter().map(OutputElement::element).collect();
        Ok(predictions.into_iter().map(output).collect())
    }
}

fn ask_server(
    client: &Client,
    task: &str,
    inputs: &[Input],
    at_once: usize,
) -> Result<Vec<Option<Prediction>>> {
    let mut predictions = Vec::new();
    for inputs in inputs.chunks(at_once) {
        let items = inputs.iter().cloned().map(Into::into).collect();
        let request = PredictRequest { task: task.into(), inputs: items, top_k: Some(1), model: None };
        let results = client.predict(&request)?.results;
        ensure!(
            results.len() == inputs.len(),
            "the server gave {} results for {} inputs",
            results.len(),
            inputs.len()
        );
        predictions.extend(results.into_iter().map(|result| match result {
            InputResult::Prediction(prediction) => Some(prediction),
            InputResult::Failure(_) => None,
        }));
    }
    Ok(predictions)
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
