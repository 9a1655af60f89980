//! Injects bugs for training. Each rule says which it can inject; this module chooses among them.

mod facts;
mod harmless;
pub(crate) mod inject;
mod prior;

pub(crate) use self::facts::{FunctionFacts, magnitude};
pub use self::harmless::harmless_edit;
pub use self::inject::Injection;
pub(crate) use self::prior::MutationFeatures;
pub use self::prior::{MutationPrior, RealBug};
