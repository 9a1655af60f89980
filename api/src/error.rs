//! Errors, and their stable codes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Codes are stable. New ones may be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ErrorCode {
    // A whole request.
    InvalidJson,
    InvalidRequest,
    UnknownTask,
    UnsupportedTask,
    UnknownRule,
    UnknownModel,
    NotFound,
    MethodNotAllowed,
    Unauthorized,
    RequestTimeout,
    RequestTooLarge,
    Overloaded,
    RateLimited,
    NotReady,
    DeadlineExceeded,
    InvalidBundle,
    NoGenerator,
    UnsupportedStrategy,
    GeneratorFailed,
    Internal,
    // One input or file.
    InvalidInput,
    FileTooLarge,
    BinaryFile,
    InvalidNotebook,
    UnreadableFile,
    UndecodableFile,
    NoFunction,
    SeveralFunctions,
    NoDocstring,
    InvalidHole,
    InvalidGraph,
    GraphTooLarge,
    // One function.
    SyntaxError,
    FunctionTooLarge,
    TooDeep,
    ParseTimeout,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    pub message: String,
}

impl ErrorCode {
    /// Whether the same input or function may succeed another time.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Internal | Self::ParseTimeout)
    }

    pub fn error(self, message: impl ToString) -> Error {
        Error { code: self, message: message.to_string() }
    }
}

/// The body of a failed request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub error: Error,
}
