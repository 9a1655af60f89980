//! Reviews files, in this process or on a server. Both run the same service, so results are the same.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tocopo_api::{
    Client, File, FileReview, Input, InputResult, Limits, MAX_TOP_K, ModelId, PredictRequest, ReviewRequest,
};
use tocopo_engine::{Engine, Metrics, Runtime, Settings};
use tocopo_graph::{Deadline, LineIndex, Module};
use tocopo_serve::service::{DEFAULT_LIMITS, Predict, Review, Service, file_too_large};
use tocopo_tasks::Task;

/// The most source in one request.
const REQUEST_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
pub struct AnalyserArguments {
    /// Sends the source to this tocopo server, instead of analysing it here.
    #[arg(long, env = "TOCOPO_SERVER", value_name = "URL")]
    server: Option<String>,
    /// Sent to the server as a bearer token.
    #[arg(long, env = "TOCOPO_API_KEY", value_name = "KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// How long to wait for each answer from a server.
    #[arg(long, env = "TOCOPO_TIMEOUT", value_name = "SECONDS", default_value_t = 120)]
    timeout: u32,
    /// A bundle's folder; or with --server, one of its models as NAME or NAME@VERSION.
    #[arg(long, env = "TOCOPO_MODEL", value_name = "MODEL")]
    model: Option<String>,
}

impl AnalyserArguments {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

pub struct Analyser {
    pub model: ModelId,
    limits: Limits,
    backend: Backend,
}

enum Backend {
    Local(Local),
    Remote(Client),
}

/// The engine starts when it is first needed.
struct Local {
    folder: Option<PathBuf>,
    service: OnceLock<Result<Service>>,
}

impl Local {
    fn service(&self) -> Result<&Service> {
        self.service
            .get_or_init(|| start(self.folder.as_slice()))
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))
    }
}

impl Analyser {
    pub fn new(arguments: &AnalyserArguments) -> Result<Self> {
        // CI systems set a variable that has no value to the empty string.
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let Some(url) = given(&arguments.server) else {
            let folder = given(&arguments.model).map(PathBuf::from);
            let manifest = crate::models::manifest(folder.as_deref())?;
            let model = ModelId { version: manifest.version(), name: manifest.description.name };
            return Ok(Self {
                model,
                limits: DEFAULT_LIMITS,
                backend: Backend::Local(Local { folder, service: OnceLock::new() }),
            });
        };
        let client = Client::new(&url, arguments.timeout()).with_api_key(given(&arguments.api_key));
        let (list, name) = (client.models()?, given(&arguments.model));
        let found = list.models.into_iter().find(|model| {
            name.as_ref().map_or(!model.rules.is_empty(), |name| {
                [&model.name, &format!("{}@{}", model.name, model.version)].contains(&name)
            })
        });
        let found = found.with_context(|| {
            format!(
                "{url} has no model {}",
                name.map_or("that can review".into(), |name| format!("called {name:?}"))
            )
        })?;
        Ok(Self {
            model: ModelId { name: found.name, version: found.version },
            limits: list.limits,
            backend: Backend::Remote(client),
        })
    }

    /// One review for each file, in order, with the settings of `template`.
    pub fn review(&self, template: &ReviewRequest, files: Vec<File>) -> Result<Vec<FileReview>> {
        let size = |file: &File| file.source.len() + file.base_source.as_ref().map_or(0, String::len);
        // Escaping in JSON can make a text several times longer.
        let budget = REQUEST_BYTES.min(self.limits.body_bytes / 4);
        let (mut reviews, mut files) = (Vec::new(), files.into_iter().peekable());
        while let Some(first) = files.next() {
            if let Some(error) = file_too_large(&first.path, &first.source, &self.limits) {
                reviews.push(FileReview { path: first.path, error: Some(error), ..FileReview::default() });
                continue;
            }
            let (mut bytes, mut batch) = (size(&first), vec![first.into()]);
            while let Some(next) =
                files.next_if(|next| batch.len() < self.limits.items && bytes + size(next) <= budget)
            {
                bytes += size(&next);
                batch.push(next.into());
            }
            reviews.extend(self.send(ReviewRequest {
                files: batch,
                model: Some(self.exact_model()),
                ..template.clone()
            })?);
        }
        Ok(reviews)
    }

    /// Every repair that the model can think of, for each function's text.
    pub fn repairs(&self, functions: &[&str]) -> Result<Vec<InputResult>> {
        let mut results = Vec::new();
        for batch in functions.chunks(self.limits.items.max(1)) {
            let request = PredictRequest {
                task: Task::Repair.name().into(),
                inputs: batch.iter().map(|&function| Input::of_source(function.into()).into()).collect(),
                top_k: Some(MAX_TOP_K),
                model: Some(self.exact_model()),
            };
            results.extend(match &self.backend {
                Backend::Remote(client) => client.predict(&request)?.results,
                Backend::Local(local) => local.service()?.run::<Predict>(request)?.results,
            });
        }
        Ok(results)
    }

    fn exact_model(&self) -> String {
        format!("{}@{}", self.model.name, self.model.version)
    }

    fn send(&self, request: ReviewRequest) -> Result<Vec<FileReview>> {
        let count = request.files.len();
        let response = match &self.backend {
            Backend::Remote(client) => client.review(&request)?,
            Backend::Local(local) => local.service()?.run::<Review>(request)?,
        };
        ensure!(
            response.files.len() == count,
            "the server reviewed {} files of {count}",
            response.files.len()
        );
        Ok(response.files)
    }
}

fn start(folders: &[PathBuf]) -> Result<Service> {
    let settings = Settings { queue: usize::MAX, ..Settings::default() };
    let engine =
        Engine::start(&Runtime::load(None)?, &crate::models::load(folders)?, settings, Metrics::new()?)?;
    let limits = Limits { functions: usize::MAX, parse_ms: u64::MAX, ..DEFAULT_LIMITS };
    Ok(Service { engine, limits, routes: Default::default() })
}

/// A file to review. With a `base`, only for what the change from it brought in.
pub fn file(path: String, source: &str, base: Option<&[u8]>) -> File {
    let base_source = base.and_then(|bytes| tocopo_graph::decode(bytes).ok()).map(String::from);
    let changed_lines = base_source
        .as_deref()
        .filter(|_| !tocopo_graph::is_notebook(&path))
        .map(|base| changed_functions(base, source));
    File { path, source: source.into(), changed_lines, base_source }
}

/// The lines of the functions that the old file does not have, word for word and under the same name.
fn changed_functions(old: &str, new: &str) -> Vec<[u32; 2]> {
    let [(old_module, old_lines), (module, lines)] =
        [old, new].map(|text| (Module::split(text), LineIndex::new(text)));
    // Whole lines, since an ignore comment can follow the last token.
    let unchanged: HashSet<(&String, &str)> = old_module
        .definitions
        .iter()
        .map(|definition| (&definition.name, &old[old_lines.whole_lines(definition.span)]))
        .collect();
    let changed = module.definitions.iter().filter(|definition| {
        !unchanged.contains(&(&definition.name, &new[lines.whole_lines(definition.span)]))
    });
    let mut ranges: Vec<[u32; 2]> = changed
        .map(|definition| [lines.line(definition.span.start), lines.line(definition.span.end)])
        .collect();
    // A new fault outside the functions may hide one, and must be reported.
    if let (Err(fault), Ok(())) =
        (module.check_outside(Deadline::NEVER), old_module.check_outside(Deadline::NEVER))
    {
        ranges.push([lines.line(fault.offset); 2]);
    }
    ranges
}
