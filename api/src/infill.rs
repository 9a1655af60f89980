//! `POST /v1/infill`

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"source": "def area(width, height):\n    return __HOLE__\n"}))]
pub struct InfillRequest {
    pub source: String,
    /// What stands for each hole in `source`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(default = "__HOLE__", min_length = 1)]
    pub marker: Option<String>,
    /// A part of a function to write, in place of marked holes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<InfillTarget>,
    /// With `target`, any line of the function. By default it is the first function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// By default causal masking, if the generator can do it, and otherwise left-to-right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<InfillStrategy>,
    /// For causal masking. By default, the first that the generator has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<InfillFormat>,
    /// How many results to give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(default = 1, minimum = 1, maximum = 32)]
    pub count: Option<u32>,
    /// How many fillings reranking chooses among.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(default = 10, minimum = 1, maximum = 32)]
    pub candidates: Option<u32>,
    /// For each hole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(default = 128, minimum = 1, maximum = 2048)]
    pub max_tokens: Option<u32>,
    /// For each hole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 2048)]
    pub max_lines: Option<u32>,
    /// By default 0 for one result, and 0.8 for more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 0, maximum = 2)]
    pub temperature: Option<f32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u32>,
    /// A fill ends before any of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(max_items = 8)]
    pub stop: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InfillTarget {
    Docstring,
    ReturnType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InfillStrategy {
    CausalMasking,
    LeftToRight,
    Reranking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InfillFormat {
    Masks,
    Psm,
    Spm,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InfillResponse {
    pub generator: String,
    pub strategy: InfillStrategy,
    /// After reranking they are distinct, and the best is first.
    pub results: Vec<InfillResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InfillResult {
    /// One for each hole.
    pub fills: Vec<String>,
    /// With the fills in place.
    pub source: String,
    /// Of the fills; after reranking, of the text from the first hole on. Not every generator gives it.
    pub log_probability: Option<f64>,
    /// Whether a fill was cut at `max_tokens`.
    pub truncated: bool,
}
