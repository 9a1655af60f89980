//! The rules and the tasks: what the model is asked about a function, and what its outputs mean.
//!
//! A [`Rule`] is a kind of mistake. A [`Task`] is a question with its own input graph and grammar; six
//! of them look for the mistakes of one rule or of all. A [`TaskQuery`] hands either to `inference`.

mod answer;
mod change;
mod documentation;
mod mutation;
mod query;
mod rules;
mod screen;
mod several;
mod tasks;

pub use self::answer::{Answer, BUGGY, CORRECT, Label, ModelRepairs, Proposal};
pub use self::change::{Candidate, Change};
pub use self::documentation::Documentation;
pub use self::mutation::{Injection, MutationPrior, RealBug, harmless_edit};
pub use self::query::{FunctionQuery, GraphQuery, InputError, TaskOutcome, TaskQuery};
pub use self::rules::{Rule, RuleWeights, TrainedRules, UnknownRule};
pub use self::screen::Screen;
pub use self::tasks::{
    Sample, SampleDraw, Task, TaskInput, TaskOptions, TaskReader, Truth, UnknownTask, Unsuitable,
    broad_handlers, is_scored_name,
};
