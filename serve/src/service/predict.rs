//! `/v1/predict`: one task, over snippets.

use tocopo_api::{
    Alternative, Error, ErrorCode, Failure, Input, InputResult, Item, MAX_TOP_K, ModelId, PredictRequest,
    PredictResponse, Prediction,
};
use tocopo_engine::{Job, Outcome};
use tocopo_graph::{Module, Span};
use tocopo_tasks::{Options, Task};

use super::wire::{Located, model_id};
use super::{IsWanted, Operation, Service, still_wanted};

const DEFAULT_TOP_K: usize = 3;

pub struct Predict {
    model: ModelId,
    /// Each that is not an error has a job.
    snippets: Vec<Result<Snippet, Error>>,
}

struct Snippet {
    input: Input,
    function: Span,
}

impl Operation for Predict {
    type Request = PredictRequest;
    type Response = PredictResponse;

    fn plan(
        service: &Service,
        request: PredictRequest,
        is_wanted: IsWanted,
    ) -> Result<(Self, Vec<Job>), Error> {
        let task = Task::from_name(&request.task).map_err(|error| ErrorCode::UnknownTask.error(error))?;
        let (model, task) = service.choose(request.model.as_deref(), &[task])?;
        let top_k = request.top_k.unwrap_or(DEFAULT_TOP_K);
        if top_k > MAX_TOP_K {
            return Err(ErrorCode::InvalidRequest
                .error(format!("`top_k` is {top_k}, and may be at most {MAX_TOP_K}")));
        }
        service.check_count(request.inputs.len(), service.limits.items, "inputs")?;

        let read = |input| still_wanted(is_wanted).map(|()| Snippet::read(service, input));
        let snippets = request.inputs.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let job = |Snippet { input, function }: &Snippet| Job {
            model: model.clone(),
            task,
            source: input.source[function.range()].into(),
            options: Options { docstring: input.docstring.clone(), ..Options::default() },
            top_k,
        };
        let jobs = snippets.iter().flatten().map(job).collect();
        Ok((Self { model: model_id(&model), snippets }, jobs))
    }

    fn respond(self, outcomes: Vec<Outcome>) -> Result<PredictResponse, Error> {
        let mut outcomes = outcomes.into_iter();
        let result = |snippet: Result<Snippet, Error>| match snippet
            .and_then(|snippet| snippet.prediction(outcomes.next().expect("each snippet has a job")))
        {
            Ok(prediction) => InputResult::Prediction(prediction),
            Err(error) => InputResult::Failure(Failure { error }),
        };
        Ok(PredictResponse { model: self.model, results: self.snippets.into_iter().map(result).collect() })
    }
}

impl Snippet {
    fn read(service: &Service, input: Item<Input>) -> Result<Self, Error> {
        let input = input.0.map_err(|malformed| ErrorCode::InvalidInput.error(malformed.reason))?;
        service.check_source(&input.source)?;
        let function = Module::split(&input.source)
            .only_definition(service.parse_deadline())
            .map(|definition| definition.span);
        let function = function.map_err(|fault| Located::new(&input.source, None).error(0, &fault.into()))?;
        Ok(Self { input, function })
    }

    fn prediction(&self, outcome: Outcome) -> Result<Prediction, Error> {
        let (text, start) = (Located::new(&self.input.source, None), self.function.start);
        let answer = outcome.map_err(|refusal| text.error(start, &refusal))?;
        Ok(Prediction {
            label: answer.label.text.clone(),
            confidence: answer.label.confidence,
            alternatives: answer
                .alternatives
                .iter()
                .map(|other| Alternative { label: other.text.clone(), confidence: other.confidence })
                .collect(),
            repairs: answer
                .repairs
                .as_ref()
                .map(|repairs| repairs.iter().map(|repair| text.repair(start, repair)).collect()),
        })
    }
}
