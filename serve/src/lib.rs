//! The server. [`service`] turns requests into answers, and knows nothing of HTTP; `http` carries them.

mod http;
pub mod service;

pub use self::http::{ServeError, serve};
