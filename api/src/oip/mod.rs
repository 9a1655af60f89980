//! The Open Inference Protocol, under `/v2`.

mod binary;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub use self::binary::{HEADER_LENGTH, split_body};

pub const BYTES: &str = "BYTES";
pub const FP32: &str = "FP32";

/// Unknown fields and parameters are ignored, since clients add their own.
#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct InferRequest {
    pub id: Option<String>,
    pub parameters: Option<InferParameters>,
    /// `source`, and optionally `docstring`, each with one string for each function.
    pub inputs: Vec<InputTensor>,
    /// By default, all.
    pub outputs: Option<Vec<RequestedOutput>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, ToSchema)]
pub struct InferParameters {
    /// By default it is `repair`, if the model has that.
    pub task: Option<String>,
    #[schema(maximum = 100)]
    pub top_k: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct InputTensor {
    #[schema(example = "source")]
    pub name: String,
    #[schema(example = json!([1]))]
    pub shape: Vec<u64>,
    #[schema(example = "BYTES")]
    pub datatype: String,
    /// With `binary_data_size`, the data follows the JSON.
    #[schema(value_type = Option<Object>)]
    pub parameters: Option<Map<String, Value>>,
    #[schema(example = json!(["def area(width, height):\n    return width * width\n"]))]
    pub data: Option<Vec<Value>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, ToSchema)]
pub struct RequestedOutput {
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct InferResponse {
    pub model_name: String,
    pub model_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub outputs: Vec<OutputTensor>,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct OutputTensor {
    #[serde(flatten)]
    pub metadata: TensorMetadata,
    pub data: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct TensorMetadata {
    pub name: String,
    pub datatype: String,
    pub shape: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct ModelMetadata {
    pub name: String,
    pub versions: Vec<String>,
    pub platform: String,
    pub inputs: Vec<TensorMetadata>,
    pub outputs: Vec<TensorMetadata>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct ModelReadiness {
    pub name: String,
    pub ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct ServerMetadata {
    pub name: String,
    pub version: String,
    pub extensions: Vec<String>,
}

/// The body of a failed request under `/v2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct InferFailure {
    pub error: String,
}
