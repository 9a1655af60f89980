//! Where candidates come from.

mod blank;
mod disguise;
mod endpoint;
mod generator;
mod infill;
mod local;
mod options;
mod sentinels;

pub use self::blank::{Blank, Part};
pub use self::disguise::{disguise, reveal};
use self::generator::cut_at_stops;
pub use self::generator::{Completion, Generator, Message, Role, Sampling};
pub use self::infill::{Filling, Infill, InfillError, Infiller, Strategy};
pub use self::options::GeneratorOptions;
pub use self::sentinels::{Format, Sentinels};
