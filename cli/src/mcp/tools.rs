//! The tools that an agent sees. Their comments are what it reads of them.

use std::path::PathBuf;
use std::sync::Arc;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig};
use rmcp::schemars::{self, JsonSchema};
use rmcp::{Json, ServerHandler, tool, tool_handler, tool_router};
use serde::Deserialize;

use super::answer::Review;
use super::reviewer::{Question, Reviewer};
use crate::project::Overrides;
use crate::rule;

const INSTRUCTIONS: &str = "tocopo finds small mistakes in Python that linters cannot see, such as a wrong variable or \
    swapped arguments. Call review_changes after you edit Python, and list_suspects when you look for the cause of a bug. \
    A model makes each finding and most doubtful ones are false, so read the code before you apply a repair. \
    It misses most bugs, so no finding does not mean no bug. It never runs or changes code.";

const MAX_FINDINGS: usize = 50;
const MAX_SUSPECTS: usize = 200;
/// Below this, the order of proposals says next to nothing.
const LEAST_SUSPICION: f32 = 0.0005;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReviewChanges {
    /// A git revision. The working tree is compared with its merge base with HEAD. The default is HEAD.
    base: Option<String>,
    /// Only the changes in these files and folders. The default is everything.
    #[serde(default)]
    paths: Vec<PathBuf>,
    /// From 0 to 1. Give 0.005 to see doubtful findings too. The default follows the project's settings.
    min_confidence: Option<f32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReviewFiles {
    /// Files and folders. The default is everything.
    #[serde(default)]
    paths: Vec<PathBuf>,
    /// From 0 to 1. Give 0.02 to see doubtful findings too. The default follows the project's settings.
    min_confidence: Option<f32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListSuspects {
    /// Files and folders, such as those in a traceback. The default is everything.
    #[serde(default)]
    paths: Vec<PathBuf>,
    /// A git revision. With one, only what has changed since is suspected.
    base: Option<String>,
    /// How many to list, up to 200. The default is 10.
    count: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExplainRule {
    /// A finding's `rule`. Without one, all rules are listed.
    name: Option<String>,
}

#[derive(Clone)]
pub struct Tools(Arc<Reviewer>);

#[tool_router]
impl Tools {
    pub fn new(reviewer: Reviewer) -> Self {
        Self(reviewer.into())
    }

    /// Reviews a diff: reports the likely bugs that changes to Python files have brought in, each with a repair.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn review_changes(
        &self,
        Parameters(asked): Parameters<ReviewChanges>,
    ) -> Result<Json<Review>, String> {
        let base = asked.base.unwrap_or("HEAD".into());
        self.review(asked.paths, Some(base), asked.min_confidence, MAX_FINDINGS)
            .await
    }

    /// Reviews whole Python files and notebooks, and reports their likely bugs, each with a repair.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn review_files(&self, Parameters(asked): Parameters<ReviewFiles>) -> Result<Json<Review>, String> {
        self.review(asked.paths, None, asked.min_confidence, MAX_FINDINGS)
            .await
    }

    /// Lists the places that are likeliest to hold a small mistake, with evidence, however unsure the model is. Most of
    /// them are fine. Use it to decide where to look first.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_suspects(
        &self,
        Parameters(asked): Parameters<ListSuspects>,
    ) -> Result<Json<Review>, String> {
        let count = asked.count.unwrap_or(10).min(MAX_SUSPECTS);
        self.review(asked.paths, asked.base, Some(LEAST_SUSPICION), count)
            .await
    }

    /// Explains what a rule looks for, with an example, and how to silence it.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    fn explain_rule(
        &self,
        Parameters(ExplainRule { name }): Parameters<ExplainRule>,
    ) -> Result<String, String> {
        let Some(name) = name else { return Ok(rule::list()) };
        rule::explain(&name).ok_or_else(|| {
            format!(
                "There is no rule {name:?}. These are the rules:\n{}",
                rule::list()
            )
        })
    }

    async fn review(
        &self,
        paths: Vec<PathBuf>,
        base: Option<String>,
        min_confidence: Option<f32>,
        count: usize,
    ) -> Result<Json<Review>, String> {
        let question = Question {
            paths,
            base,
            overrides: Overrides::of_confidence(min_confidence),
            count,
        };
        let reviewer = self.0.clone();
        let review = tokio::task::spawn_blocking(move || reviewer.review(question)).await;
        review
            .map_err(|error| error.to_string())?
            .map(Json)
            .map_err(|error| format!("{error:#}"))
    }
}

#[tool_handler]
impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tocopo", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}
