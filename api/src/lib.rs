//! The public contract: wire types, the OpenAPI document and a typed client.
//!
//! Lines and columns start at 1, columns count code points, and an end is one past the last character.

mod client;
mod error;
mod graph;
mod infill;
mod item;
mod models;
pub mod oip;
mod openapi;
mod predict;
mod review;

pub use client::{Client, ClientError, agent};
pub use error::{Error, ErrorCode, Failure};
pub use graph::{GraphEdge, GraphNode, GraphRequest, GraphResponse};
pub use infill::{InfillFormat, InfillRequest, InfillResponse, InfillResult, InfillStrategy, InfillTarget};
pub use item::{Item, Malformed};
pub use models::{Health, Limits, ModelId, ModelInfo, ModelList, RuleInfo};
pub use openapi::openapi;
pub use predict::{
    Alternative, Context, Input, InputResult, MAX_TOP_K, OutputElement, PredictRequest, PredictResponse,
    Prediction, Region, Repair,
};
pub use review::{Advice, AdviceKind, File, FileReview, Finding, ReviewRequest, ReviewResponse, Skipped};

/// The request header that gives a deadline, in milliseconds from now.
pub const TIMEOUT_HEADER: &str = "x-timeout-ms";
