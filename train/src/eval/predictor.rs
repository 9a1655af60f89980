//! The ways to get a model's answers.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tocopo_api::{Client, Input, InputResult, Locator, OutputElement, PredictRequest, Prediction};
use tocopo_graph::record::PlurRecord;
use tocopo_graph::{Element, Example, Graph, GraphTask, ModelInput, Query, QueryError};
use tocopo_inference::{Engine, Job, MIN_BEAM};
use tocopo_models::{SearchInput, search};
use tocopo_review::prior;
use tocopo_rules::{
    Answer, FunctionQuery, GraphQuery, Label, Proposal, Sample, Task, TaskOptions, TaskOutcome, TaskQuery,
    TrainedRules,
};

use crate::torch::TorchModel;

pub trait Predictor {
    /// One answer for each sample; `None` where the model cannot take it.
    fn predict(&self, task: Task, samples: &[Sample]) -> Result<Vec<Option<Answer>>>;

    /// The best output for each graph. The graphs must be within the task's limits.
    fn complete(&self, name: &str, task: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>>;
}

fn best_output(answer: Option<Answer>) -> Option<Vec<Element>> {
    Some(
        answer?
            .outputs
            .into_iter()
            .next()?
            .elements
            .into_iter()
            .map(|(element, _)| element)
            .collect(),
    )
}

fn function_queries(task: Task, trained_rules: TrainedRules, samples: &[Sample]) -> Vec<TaskQuery> {
    let query = |Sample { source, options, .. }: &Sample| {
        TaskQuery::Function(FunctionQuery {
            task,
            source: source.clone(),
            options: TaskOptions {
                trained_rules,
                ..options.clone()
            },
            parse_limit: Duration::MAX,
        })
    };
    samples.iter().map(query).collect()
}

fn graph_queries(name: &str, task: GraphTask, max_output: usize, graphs: Vec<Graph>) -> Vec<TaskQuery> {
    graphs
        .into_iter()
        .map(|graph| {
            TaskQuery::Graph(GraphQuery {
                name: name.into(),
                task,
                max_output,
                graph,
            })
        })
        .collect()
}

/// Gives the network's raw answers, since a checkpoint is scored without a prior.
impl Predictor for TorchModel {
    fn predict(&self, task: Task, samples: &[Sample]) -> Result<Vec<Option<Answer>>> {
        ask_model(self, &function_queries(task, TrainedRules::default(), samples))
    }

    fn complete(&self, name: &str, task: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>> {
        let queries = graph_queries(name, task, self.network.architecture.max_output, graphs);
        Ok(ask_model(self, &queries)?.into_iter().map(best_output).collect())
    }
}

/// The most nodes in one of libtorch's batches, padding included.
const BATCH_NODES: usize = 1024;

fn ask_model(model: &TorchModel, queries: &[TaskQuery]) -> Result<Vec<Option<Answer>>> {
    let build = |(index, query): (usize, &TaskQuery)| Some((index, query.build(&mut || {}).ok()?));
    let mut inputs = Vec::from_par_iter(queries.par_iter().enumerate().filter_map(build));
    inputs.sort_by_key(|(_, input)| std::cmp::Reverse(input.graph.nodes.len()));
    let mut batches = Vec::new();
    let mut rest = &inputs[..];
    while let Some((_, longest)) = rest.first() {
        let batch;
        (batch, rest) = rest.split_at((BATCH_NODES / longest.graph.nodes.len()).clamp(1, rest.len()));
        batches.push((model.share(), batch));
    }
    let answer =
        |(mut model, batch): (TorchModel, &[(usize, ModelInput<Answer>)])| -> Result<Vec<(usize, Answer)>> {
            let graphs = Vec::from_iter(
                batch
                    .iter()
                    .map(|(_, input)| model.vocabulary.encode(&input.graph)),
            );
            let searches = batch.iter().zip(&graphs);
            let searches = searches.map(|((_, input), graph)| SearchInput {
                graph,
                grammar: &*input.reader,
                beam: MIN_BEAM,
            });
            let found = search(&mut model, &Vec::from_iter(searches))?;
            Ok(batch
                .iter()
                .zip(found)
                .map(|((index, input), found)| (*index, input.reader.answer(&found, 1)))
                .collect())
        };
    let mut answers = vec![None; queries.len()];
    for (index, answer) in batches
        .into_par_iter()
        .map(answer)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
    {
        answers[index] = Some(answer);
    }
    Ok(answers)
}

/// Asks the engine's first model, and applies the prior that a review would apply.
impl Predictor for Engine<TaskQuery> {
    fn predict(&self, task: Task, samples: &[Sample]) -> Result<Vec<Option<Answer>>> {
        let manifest = &self.models()[0].manifest;
        let prior = prior::for_task(manifest, task);
        let trained_rules = TrainedRules::named(&manifest.description.rules);
        let answers = ask_engine(self, function_queries(task, trained_rules, samples))?;
        Ok(answers
            .into_iter()
            .map(|answer| Some(prior::apply(prior, answer?)))
            .collect())
    }

    fn complete(&self, name: &str, task: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>> {
        let max_output = self.models()[0].manifest.description.architecture.max_output;
        Ok(ask_engine(self, graph_queries(name, task, max_output, graphs))?
            .into_iter()
            .map(best_output)
            .collect())
    }
}

fn ask_engine(engine: &Engine<TaskQuery>, queries: Vec<TaskQuery>) -> Result<Vec<Option<Answer>>> {
    let jobs = queries.into_iter().map(|query| Job {
        model: engine.models()[0].clone(),
        query,
        top_k: 1,
    });
    let answer = |outcome: TaskOutcome| match outcome {
        Err(failure @ QueryError::Internal(_)) => Err(failure.into()),
        outcome => Ok(outcome.ok().map(Arc::unwrap_or_clone)),
    };
    engine.run(jobs.collect())?.into_iter().map(answer).collect()
}

/// Asks the server's default model for the task.
impl Predictor for Client {
    fn predict(&self, task: Task, samples: &[Sample]) -> Result<Vec<Option<Answer>>> {
        let input = |sample: &Sample| {
            let TaskOptions {
                docstring, context, ..
            } = sample.options.clone();
            let context = Some(context.into());
            Input {
                docstring,
                context,
                ..Input::of_source(sample.source.clone())
            }
        };
        let predictions = ask_server(self, task.name(), &Vec::from_iter(samples.iter().map(input)), 500)?;
        let answer = |(prediction, sample): (Option<Prediction>, &Sample)| {
            prediction
                .map(|prediction| from_wire(prediction, &sample.source))
                .transpose()
        };
        predictions.into_iter().zip(samples).map(answer).collect()
    }

    fn complete(&self, name: &str, _: GraphTask, graphs: Vec<Graph>) -> Result<Vec<Option<Vec<Element>>>> {
        let input = |graph| {
            let record = PlurRecord::from(&Example {
                graph,
                ..Example::default()
            });
            Input {
                graph: Some(record.into()),
                ..Input::default()
            }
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
        let request = PredictRequest {
            task: task.into(),
            inputs: items,
            top_k: Some(1),
            model: None,
        };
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
    let locator = Locator::of_text(source);
    let repair = |repair: tocopo_api::Repair| {
        let edit = locator
            .edit(&repair)
            .context("the server gave a position outside the source")?;
        ensure!(
            source[edit.span] == repair.original,
            "the server's `original` is not the text at its position"
        );
        Ok(Proposal {
            rule: repair.rule.parse()?,
            edit,
            message: repair.message,
            confidence: repair.confidence,
        })
    };
    let repairs = prediction
        .repairs
        .map(|repairs| repairs.into_iter().map(repair).collect())
        .transpose()?;
    Ok(Answer {
        label: Label {
            text: prediction.label,
            confidence: prediction.confidence,
        },
        repairs,
        ..Answer::default()
    })
}
