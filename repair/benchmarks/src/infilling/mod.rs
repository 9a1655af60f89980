//! InCoder's and Code Llama's evaluations: spans of code, docstrings, return types and key retrieval.

mod functions;
mod keys;
mod methods;
mod parts;
mod spans;

pub use self::keys::KeyRetrieval;
pub use self::parts::PartsArguments;
pub use self::spans::SpansArguments;
