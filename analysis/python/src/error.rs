//! Why a piece of code was not analysed.

use crate::{MAX_DEPTH, MAX_FUNCTION_BYTES, MAX_NODES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseErrorKind {
    #[error("syntax error: {0}")]
    Syntax(&'static str),
    #[error("the code is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the function has more than {MAX_NODES} syntax nodes")]
    TooManyNodes,
    #[error("the function is longer than {MAX_FUNCTION_BYTES} bytes")]
    TooLong,
    /// Unlike the others, it depends on the machine and its load.
    #[error("parsing took longer than the limit")]
    TooSlow,
    #[error("the source holds no function")]
    NoFunction,
    #[error("the source holds more than one outermost function")]
    SeveralFunctions,
}

impl ParseErrorKind {
    pub(crate) fn at(self, offset: usize) -> ParseError {
        ParseError { kind: self, offset }
    }
}

/// A [`ParseErrorKind`] and the byte offset where it shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind}")]
pub struct ParseError {
    pub kind: ParseErrorKind,
    pub offset: usize,
}
