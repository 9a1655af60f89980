//! Wire requests to engine jobs, and outcomes back to wire responses.
//!
//! A request goes through three steps, so that a server can keep the first and last off its HTTP
//! threads: [`Operation::plan`], the wait for the engine, and [`Operation::respond`].

mod graph;
mod infill;
mod oip;
mod predict;
mod review;
mod routing;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tocopo_api::{Error, ErrorCode, Limits, ModelId, ModelInfo, ModelList, RuleInfo};
use tocopo_engine::{Engine, Job, Lookup, Model, Outcome, Overloaded, Pending};
use tocopo_graph::Deadline;
use tocopo_tasks::Task;

pub use self::graph::Explain;
pub use self::oip::{Infer, InferCall};
pub use self::predict::Predict;
pub use self::review::Review;
pub use self::routing::{BrokenRoute, Routes};

pub const DEFAULT_LIMITS: Limits = Limits {
    body_bytes: 64 << 20,
    items: 10_000,
    functions: 200_000,
    file_bytes: 4 << 20,
    function_bytes: tocopo_graph::MAX_FUNCTION_BYTES,
    function_nodes: tocopo_graph::MAX_NODES,
    nesting: tocopo_graph::MAX_DEPTH,
    parse_ms: 10_000,
};

/// A request with more uncached functions than this is bulk work.
pub const QUICK_FUNCTIONS: usize = 8;

/// Says whether anyone still waits for a request.
pub type IsWanted<'a> = &'a dyn Fn() -> bool;

pub struct Service {
    pub engine: Engine,
    pub limits: Limits,
    pub routes: Routes,
}

/// A request in progress.
pub trait Operation: Sized + Send + 'static {
    type Request;
    type Response: Serialize;

    fn plan(
        service: &Service,
        request: Self::Request,
        is_wanted: IsWanted,
    ) -> Result<(Self, Vec<Job>), Error>;

    /// `outcomes` has one for each job, in order.
    fn respond(self, outcomes: Vec<Outcome>) -> Result<Self::Response, Error>;
}

impl Service {
    pub fn submit(&self, lookup: Lookup) -> Result<Pending, Error> {
        self.engine.submit(lookup).map_err(|Overloaded| overloaded())
    }

    /// All three steps, for callers outside an async runtime.
    pub fn run<O: Operation>(&self, request: O::Request) -> Result<O::Response, Error> {
        let (operation, jobs) = O::plan(self, request, &|| true)?;
        operation.respond(self.submit(self.engine.look_up(jobs))?.wait())
    }

    pub fn model_ids(&self) -> Vec<ModelId> {
        self.engine.models().iter().map(|model| wire::model_id(model)).collect()
    }

    pub fn models(&self) -> ModelList {
        let info = |model: &Arc<Model>| {
            let rules = Task::reviewing(&model.tasks).map_or(&[][..], Task::rules).iter().map(|rule| {
                let setting = model.manifest.rule(rule.name());
                RuleInfo { name: rule.name().into(), threshold: setting.threshold, default: setting.default }
            });
            ModelInfo {
                name: model.name().into(),
                version: model.version.clone(),
                licence: model.manifest.description.licence.clone(),
                tasks: model.tasks.iter().map(|task| task.name().into()).collect(),
                graph_tasks: (model.manifest.description.graph_tasks.iter())
                    .map(|(name, task)| (name.clone(), task.max_nodes))
                    .collect(),
                rules: rules.collect(),
            }
        };
        ModelList {
            models: self.engine.models().iter().map(info).collect(),
            routes: self.routes.0.clone(),
            limits: self.limits,
        }
    }

    fn parse_deadline(&self) -> Deadline {
        Deadline::after(Duration::from_millis(self.limits.parse_ms))
    }

    fn check_count(&self, count: usize, limit: usize, what: &str) -> Result<(), Error> {
        let message = || format!("the request has {count} {what}, and the limit is {limit}; split it");
        if count > limit { Err(ErrorCode::RequestTooLarge.error(message())) } else { Ok(()) }
    }

    /// Whether `source` can be read at all.
    fn check_source(&self, source: &str) -> Result<(), Error> {
        let binary =
            || source.contains('\0').then(|| ErrorCode::BinaryFile.error(tocopo_graph::DecodeError::Binary));
        file_too_large("", source, &self.limits).or_else(binary).map_or(Ok(()), Err)
    }
}

pub(crate) fn still_wanted(is_wanted: IsWanted) -> Result<(), Error> {
    if is_wanted() { Ok(()) } else { Err(ErrorCode::DeadlineExceeded.error("nobody waits for the answer")) }
}

pub(crate) fn overloaded() -> Error {
    ErrorCode::Overloaded.error(format!("{Overloaded}; try again shortly"))
}

/// Most of a large notebook is its outputs, so only its code is held to the limit for files.
pub fn file_too_large(path: &str, source: &str, limits: &Limits) -> Option<Error> {
    let limit =
        limits.file_bytes.max(if tocopo_graph::is_notebook(path) { limits.body_bytes / 4 } else { 0 });
    let bytes = source.len();
    (bytes > limit).then(|| {
        ErrorCode::FileTooLarge.error(format!("the source has {bytes} bytes, and the limit is {limit}"))
    })
}
