//! `POST /v1/predict`

use serde::{Deserialize, Serialize};
use tocopo_graph::record::{self, PlurRecord};
use tocopo_graph::{Element, Origin};
use utoipa::ToSchema;

use crate::{Failure, Item, ModelId};

pub const MAX_TOP_K: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"task": "repair", "inputs": [{"source": "def area(width, height):\n    return width * width\n"}]}))]
pub struct PredictRequest {
    /// One of the model's tasks, which `/v1/models` lists.
    pub task: String,
    #[schema(value_type = Vec<Input>)]
    pub inputs: Vec<Item<Input>>,
    /// Caps `alternatives` and `repairs`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(default = 3, maximum = 100)]
    pub top_k: Option<usize>,
    /// A loaded model, as `NAME` or `NAME@VERSION`. By default, the one that the task is routed to, or else
    /// the first that has the task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// It has `source` or `graph`, whichever the task takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"source": "def area(width, height):\n    return width * width\n"}))]
pub struct Input {
    /// One function or method, which may be indented.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// For `docstring-mismatch`, in place of the function's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub docstring: Option<String>,
    /// For the bug tasks: what a review would have read in the function's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph: Option<Box<PlurRecord>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(example = json!({"inherits": true, "callees": {".resize": ["width", "height"]}}))]
pub struct Context {
    /// Whether the function is a method of a class with a base.
    pub inherits: bool,
    /// The positional parameters of what it calls, without `self`. A method's name starts with a dot.
    pub callees: std::collections::BTreeMap<String, Vec<String>>,
}

impl Input {
    pub fn of_source(source: String) -> Self {
        Self {
            source: Some(source),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PredictResponse {
    pub model: ModelId,
    /// In the order of the inputs.
    pub results: Vec<InputResult>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum InputResult {
    Prediction(Prediction),
    Failure(Failure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prediction {
    pub label: String,
    /// The probability of the label.
    pub confidence: f32,
    pub alternatives: Vec<Alternative>,
    /// Best first. Only the repair tasks have it, and a `correct` result may still list some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repairs: Option<Vec<Repair>>,
    /// What `label` is the text of. Only tasks on graphs have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Vec<OutputElement>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Alternative {
    pub label: String,
    pub confidence: f32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Vec<OutputElement>>,
}

/// It has one of `token`, `class` and `pointer`. Strings are escaped as in the graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OutputElement {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// The node whose label `token` was copied from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<u32>,
    /// Given the elements before it.
    pub probability: f32,
}

impl OutputElement {
    pub fn new(element: &Element, origin: Origin) -> Self {
        let own = Self {
            probability: origin.probability,
            ..Self::default()
        };
        match record::escaped(element) {
            Element::Token(text) => Self {
                token: Some(text.into()),
                copy: origin.copied,
                ..own
            },
            Element::Class(name) => Self {
                class: Some(name.into()),
                ..own
            },
            Element::Pointer(node) => Self {
                pointer: Some(node),
                ..own
            },
        }
    }

    pub fn element(&self) -> Option<Element> {
        let token = self.token.as_deref().map(Element::token);
        let class = self.class.as_deref().map(|name| Element::Class(name.into()));
        token
            .or(class)
            .or(self.pointer.map(Element::Pointer))
            .map(record::unescaped)
    }
}

/// One text edit. For a swap, it spans both sides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Repair {
    pub rule: String,
    pub message: String,
    /// The probability that there is a bug there, and that this is its fix.
    pub confidence: f32,
    #[serde(flatten)]
    pub region: Region,
    pub original: String,
    pub replacement: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Region {
    /// In a notebook, the cell, counted from 1. Lines then count within it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cell: Option<u32>,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}
