//! The server. [`service`] turns requests into answers, and knows nothing of HTTP; `http` carries them.

mod http;
mod log;
pub mod service;
mod shared_cache;

pub use self::http::{ApiKeys, Config, ServeError, serve};
pub use self::log::Level;
