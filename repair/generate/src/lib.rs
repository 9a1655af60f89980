//! Language models that write code: the `Generator` interface, its two implementations (a server with
//! OpenAI's API, and our own infilling model), and infilling on top of either.

mod endpoint;
mod escape;
mod function_hole;
mod generator;
mod infill;
mod local;
mod options;
mod sentinels;

pub use self::escape::{escape_special_tokens, unescape_special_tokens};
pub use self::function_hole::{FunctionHole, FunctionPart};
use self::generator::cut_at_stops;
pub use self::generator::{ChatMessage, ChatRole, Completion, Generator, Sampling};
pub use self::infill::{Filling, InfillError, InfillOptions, Infiller, Strategy};
pub use self::options::GeneratorOptions;
pub use self::sentinels::{SentinelFormat, Sentinels};
