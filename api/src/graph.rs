//! `POST /v1/graph`

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Context, ModelId, Region};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GraphRequest {
    #[schema(example = "repair")]
    pub task: String,
    #[schema(example = "def area(width, height):\n    return width * width\n")]
    pub source: String,
    /// Picks the last function that starts at or before this line. By default, the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// For looking at. Node types, features and edge types may change from one release to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GraphResponse {
    pub model: ModelId,
    /// The function's qualified name.
    pub function: String,
    /// Where the function is in the source.
    pub region: Region,
    /// What the rest of the source told the model. `/v1/predict` takes it as a snippet's `context`.
    #[serde(default)]
    pub context: Context,
    pub nodes: Vec<GraphNode>,
    pub edges: Vec<GraphEdge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GraphNode {
    #[serde(rename = "type")]
    pub kind: String,
    pub label: String,
    pub features: Vec<String>,
    /// The probability that the bug is here. Only the sites of a bug task have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct GraphEdge {
    /// An index into `nodes`, as is `dst`.
    pub src: u32,
    pub dst: u32,
    #[serde(rename = "type")]
    pub kind: String,
}
