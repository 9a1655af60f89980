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
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer: String,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opsets: Vec<Opset>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Opset {
    /// Empty for the standard operators.
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Value>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Value>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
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

impl Attribute {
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
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(string, tag = "8")]
    pub name: String,
    /// Little-endian.
    #[prost(bytes, tag = "9")]
    pub data: Vec<u8>,
}

impl Tensor {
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
pub struct Value {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    kind: Type,
}

impl Value {
    /// An axis is a number, or the name of a size that varies.
    pub fn new(name: &str, element: i32, axes: &[&str]) -> Self {
        let axis = |axis: &&str| match axis.parse() {
            Ok(size) => Axis {
                size: Some(size),
                name: None,
            },
            Err(_) => Axis {
                size: None,
                name: Some((*axis).into()),
            },
        };
        Self {
            name: name.into(),
            kind: Type {
                tensor: TensorType {
                    element,
                    shape: Shape {
                        axes: axes.iter().map(axis).collect(),
                    },
                },
            },
        }
    }
}

#[derive(Clone, PartialEq, Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor: TensorType,
}

#[derive(Clone, PartialEq, Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    element: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Clone, PartialEq, Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    axes: Vec<Axis>,
}

#[derive(Clone, PartialEq, Message)]
struct Axis {
    #[prost(int64, optional, tag = "1")]
    size: Option<i64>,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
}
