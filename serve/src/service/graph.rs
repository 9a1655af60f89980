//! `/v1/graph`: what the model reads for one function, and where it points.

use tocopo_api::{Error, ErrorCode, GraphEdge, GraphNode, GraphRequest, GraphResponse};
use tocopo_engine::{Job, Outcome, Refusal, Subject};
use tocopo_example::{Edge, Node};
use tocopo_graph::{Function, MAX_NODES, Module};
use tocopo_tasks::{Options, Task};

use super::wire::{Located, model_id};
use super::{IsWanted, Operation, Service};

/// The response, still without its pointers.
pub struct Explain(GraphResponse);

impl Operation for Explain {
    type Request = GraphRequest;
    type Response = GraphResponse;

    fn plan(service: &Service, request: GraphRequest, _: IsWanted) -> Result<(Self, Vec<Job>), Error> {
        let task = Task::from_name(&request.task).map_err(|error| ErrorCode::UnknownTask.error(error))?;
        let (model, task) = service.choose(request.model.as_deref(), &[task])?;
        service.check_source(&request.source)?;
        let (text, module) = (Located::new(&request.source, None), Module::split(&request.source));
        let definitions = &module.definitions;
        let started = definitions
            .partition_point(|definition| Some(text.lines.line(definition.span.start)) <= request.line);
        let definition = definitions.get(started.saturating_sub(1));
        let definition =
            definition.ok_or_else(|| ErrorCode::NoFunction.error(tocopo_graph::Problem::NoFunction))?;

        let (source, options) = (
            &request.source[definition.span.range()],
            Options { pointers: true, context: module.context(definition), ..Options::default() },
        );
        let pose = || {
            Ok::<_, Refusal>(
                task.pose(Function::parse_by(source, service.parse_deadline())?, &options)?.graph,
            )
        };
        let graph = pose().map_err(|refusal| text.error(definition.span.start, &refusal))?;
        let node = |Node { kind, label, features }| GraphNode {
            kind: kind.into(),
            label: label.into(),
            features: features.into_iter().map(String::from).collect(),
            pointer: None,
        };
        let response = GraphResponse {
            model: model_id(&model),
            function: definition.name.clone(),
            region: text.region(definition.span),
            nodes: graph.nodes.into_iter().map(node).collect(),
            edges: graph
                .edges
                .into_iter()
                .map(|Edge { src, dst, kind }| GraphEdge { src, dst, kind: kind.into() })
                .collect(),
        };
        // Outputs end at their first step, so a beam as wide as any graph costs nothing.
        let job = (!task.rules().is_empty()).then(|| Job {
            model,
            subject: Subject::Function { task, source: source.into(), options },
            top_k: MAX_NODES,
        });
        Ok((Self(response), Vec::from_iter(job)))
    }

    fn respond(mut self, outcomes: Vec<Outcome>) -> Result<GraphResponse, Error> {
        for outcome in outcomes {
            for &(node, probability) in
                &outcome.map_err(|refusal| ErrorCode::Internal.error(refusal))?.pointers
            {
                self.0.nodes[node as usize].pointer = Some(probability);
            }
        }
        Ok(self.0)
    }
}
