//! The few messages of ONNX's protobuf schema that a bundle uses, with their field numbers.

use half::f16;
use prost::Message;

use crate::Array;

pub const IR_VERSION: i64 = 8;
pub const OPSET: i64 = 18;

// Element types.
pub const FLOAT: i32 = 1;
pub const INT64: i32 = 7;
pub const FLOAT16: i32 = 10;

#[derive(Clone, PartialEq, Message)]
pub struct OnnxModel {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer: String,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<OnnxGraph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<OnnxOpset>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OnnxOpset {
    /// Empty for the standard operators.
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct OnnxGraph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<OnnxNode>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<OnnxTensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<OnnxValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<OnnxValueInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OnnxNode {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<OnnxAttribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct OnnxAttribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    float: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    integer: Option<i64>,
    #[prost(string, optional, tag = "4")]
    text: Option<String>,
    #[prost(int64, repeated, tag = "8")]
    integers: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl OnnxAttribute {
    pub fn of_float(name: &str, value: f32) -> Self {
        Self {
            name: name.into(),
            kind: 1,
            float: Some(value),
            ..Self::default()
        }
    }

    pub fn of_integer(name: &str, value: i64) -> Self {
        Self {
            name: name.into(),
            kind: 2,
            integer: Some(value),
            ..Self::default()
        }
    }

    pub fn of_text(name: &str, value: &str) -> Self {
        Self {
            name: name.into(),
            kind: 3,
            text: Some(value.into()),
            ..Self::default()
        }
    }

    pub fn of_integers(name: &str, values: &[i64]) -> Self {
        Self {
            name: name.into(),
            kind: 7,
            integers: values.into(),
            ..Self::default()
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct OnnxTensor {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(string, tag = "8")]
    pub name: String,
    /// The elements as little-endian bytes.
    #[prost(bytes, tag = "9")]
    pub data: Vec<u8>,
}

impl OnnxTensor {
    pub fn half(name: &str, array: &Array<f32>) -> Self {
        let data = array
            .data
            .iter()
            .flat_map(|&value| f16::from_f32(value).to_le_bytes())
            .collect();
        Self {
            shape: array.shape.iter().map(|&size| size as i64).collect(),
            data_type: FLOAT16,
            name: name.into(),
            data,
        }
    }

    /// The inverse of [`Self::half`].
    pub fn to_array(&self) -> Array<f32> {
        let data = self
            .data
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f16::from_le_bytes(bytes).to_f32())
            .collect();
        Array {
            shape: self.shape.iter().map(|&size| size as usize).collect(),
            data,
        }
    }
}

/// An input or an output of a graph.
#[derive(Clone, PartialEq, Message)]
pub struct OnnxValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    kind: OnnxType,
}

impl OnnxValueInfo {
    /// An axis is a number, or the name of a size that varies.
    pub fn new(name: &str, element: i32, axes: &[&str]) -> Self {
        let axis = |axis: &&str| match axis.parse() {
            Ok(size) => OnnxDimension {
                size: Some(size),
                name: None,
            },
            Err(_) => OnnxDimension {
                size: None,
                name: Some((*axis).into()),
            },
        };
        Self {
            name: name.into(),
            kind: OnnxType {
                tensor: OnnxTensorType {
                    element,
                    shape: OnnxShape {
                        axes: axes.iter().map(axis).collect(),
                    },
                },
            },
        }
    }
}

#[derive(Clone, PartialEq, Message)]
struct OnnxType {
    #[prost(message, required, tag = "1")]
    tensor: OnnxTensorType,
}

#[derive(Clone, PartialEq, Message)]
struct OnnxTensorType {
    #[prost(int32, tag = "1")]
    element: i32,
    #[prost(message, required, tag = "2")]
    shape: OnnxShape,
}

#[derive(Clone, PartialEq, Message)]
struct OnnxShape {
    #[prost(message, repeated, tag = "1")]
    axes: Vec<OnnxDimension>,
}

#[derive(Clone, PartialEq, Message)]
struct OnnxDimension {
    #[prost(int64, optional, tag = "1")]
    size: Option<i64>,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
}
