//! Where candidates come from.

mod generator;

pub use self::generator::{Completion, Generator, Message, Role, Sampling};
