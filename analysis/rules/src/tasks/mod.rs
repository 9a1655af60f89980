//! The Python tasks. Each says how to make its input graph, what the decoder may say, how to read
//! what it said, and how to make training samples from unmodified code.
//!
//! To add one, implement `TaskDefinition` in a module and give it a variant of [`Task`]. A task that is
//! learned from a data set needs no code of its own: see [`crate::GraphQuery`].

mod bugs;
mod classes;
mod docstring;
mod exception;
mod name;
mod words;

use rand::RngCore;
use strum::{EnumString, IntoStaticStr, VariantArray};
use tocopo_graph::{DenseTargets, Element, Example, Graph, OutputReader, TrainingExample};
use tocopo_python::{Context, Function, Span};

use self::bugs::BugTask;
pub use self::exception::broad_handlers;
pub use self::name::is_scored_name;
use crate::{Answer, Injection, MutationPrior, Rule, Screen, TrainedRules};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Task {
    VariableMisuse,
    WrongOperator,
    SwappedOperands,
    DocstringMismatch,
    ExceptionType,
    VariableMisuseRepair,
    Repair,
    FunctionName,
    /// Every rule, on a function that is widened by its surroundings.
    Review,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no task {0:?}; the tasks are {all}", all = Task::ALL.iter().map(|task| task.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownTask(String);

/// What a caller may say besides the function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TaskOptions {
    /// Replaces the function's own docstring, for [`Task::DocstringMismatch`].
    pub docstring: Option<String>,
    /// From the function's file. Only bug tasks read it.
    pub context: Context,
    /// Of the model that is asked.
    pub trained_rules: TrainedRules,
    /// Lists only repairs of these rules. It changes no confidence.
    pub rules: Option<Vec<Rule>>,
    /// Makes a bug task go on after its best repair, to find the function's other mistakes.
    pub finds_several: bool,
    /// Makes a bug task look only at this part of the text.
    pub within: Option<Span>,
    /// Makes a bug task stop after its first step, and list where it points instead of repairs.
    pub pointers: bool,
    /// Makes a bug task stop after its first step, with no repairs, if this clears the function.
    pub screen: Option<Screen>,
}

/// Why a task does not apply to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsuitable {
    #[error("the function has no docstring, and none was given")]
    NoDocstring,
    #[error("the function needs exactly one `except __HOLE__`, and has {0}")]
    Holes(usize),
}

/// A task's graph for one function, and what reads the model's outputs for it.
pub struct TaskInput {
    pub graph: Graph,
    pub reader: Box<dyn TaskReader>,
}

/// A task's grammar and reader for one function, which also knows the right outputs for training.
pub trait TaskReader: OutputReader<Answer = Answer> {
    /// The outputs that are right, given the truth. `None` if the grammar has no way to say it.
    fn outputs(&self, truth: &Truth) -> Option<Vec<Vec<Element>>>;
}

/// Source text with a known answer. It reaches the model the way a user's text does, by parsing.
#[derive(Clone, Debug)]
pub struct Sample {
    pub source: String,
    pub options: TaskOptions,
    pub truth: Truth,
}

#[derive(Clone, Debug)]
pub enum Truth {
    Label(String),
    /// No bug, one, or with a `dense` rate any number.
    Bugs {
        injected: Vec<Injection>,
        dense: Option<f32>,
    },
}

/// What a task draws on to make a sample.
pub struct SampleDraw<'a> {
    pub rng: &'a mut dyn RngCore,
    /// The function's. A bug task's sample has it too.
    pub context: &'a Context,
    /// Whether a two-label sample is to be buggy.
    pub buggy: bool,
    /// If set, a bug task corrupts about this share of the sites instead.
    pub dense: Option<f32>,
    /// If set, a bug task draws its bugs by this, and otherwise evenly.
    pub prior: Option<&'a MutationPrior>,
    /// Another function that suits the task.
    pub other: &'a mut dyn FnMut() -> Option<Function>,
}

trait TaskDefinition {
    fn build_input(&self, function: Function, options: &TaskOptions) -> Result<TaskInput, Unsuitable>;
    fn suits(&self, function: &Function) -> bool;
    fn sample(&self, function: &Function, draw: SampleDraw) -> Option<Sample>;
    fn tokens(&self) -> Vec<&'static str>;
    fn rules(&self) -> &'static [Rule] {
        &[]
    }
}

impl Task {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The tasks that propose repairs, and so can review a file. The widest is first.
    pub const REVIEWING: [Self; 3] = [Self::Review, Self::Repair, Self::VariableMisuseRepair];

    /// The task that a model with the tasks of these names reviews with.
    pub fn reviewing(tasks: &[String]) -> Option<Self> {
        Self::REVIEWING
            .into_iter()
            .find(|task| tasks.iter().any(|name| name == task.name()))
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn from_name(name: &str) -> Result<Self, UnknownTask> {
        name.parse().map_err(|_| UnknownTask(name.into()))
    }

    fn definition(self) -> &'static dyn TaskDefinition {
        match self {
            Self::VariableMisuse => &BugTask {
                rules: &[Rule::VARIABLE_MISUSE],
                lists_repairs: false,
            },
            Self::WrongOperator => &BugTask {
                rules: &[Rule::WRONG_OPERATOR],
                lists_repairs: false,
            },
            Self::SwappedOperands => &BugTask {
                rules: &[Rule::SWAPPED_OPERANDS],
                lists_repairs: false,
            },
            Self::DocstringMismatch => &docstring::DocstringMismatch,
            Self::ExceptionType => &exception::ExceptionType,
            Self::VariableMisuseRepair => &BugTask {
                rules: &[Rule::VARIABLE_MISUSE],
                lists_repairs: true,
            },
            Self::Repair => &BugTask {
                rules: &Rule::FIRST_FOUR,
                lists_repairs: true,
            },
            Self::Review => &BugTask {
                rules: &Rule::ALL,
                lists_repairs: true,
            },
            Self::FunctionName => &name::FunctionName,
        }
    }

    /// Makes the task's input. Its last node is the TASK node, which is linked to every other.
    pub fn build_input(self, function: Function, options: &TaskOptions) -> Result<TaskInput, Unsuitable> {
        let mut input = self
            .definition()
            .build_input(self.prepare(function, &options.context), options)?;
        input
            .graph
            .add_task_node(self.name(), input.graph.nodes[0].features.clone());
        Ok(input)
    }

    /// Whether it reads a function's surroundings.
    pub fn is_wide(self) -> bool {
        self == Self::Review
    }

    /// The function as the task's rules read it.
    pub fn prepare(self, function: Function, context: &Context) -> Function {
        if self.is_wide() {
            function.widened(context)
        } else {
            function
        }
    }

    /// Whether samples can be made from `function`.
    pub fn suits(self, function: &Function) -> bool {
        self.definition().suits(function)
    }

    pub fn sample(self, function: &Function, draw: SampleDraw) -> Option<Sample> {
        self.definition()
            .sample(&self.prepare(function.clone(), draw.context), draw)
    }

    /// The kinds of bug that the task looks for.
    pub fn rules(self) -> &'static [Rule] {
        self.definition().rules()
    }

    /// The output tokens that the task's grammar names.
    pub fn tokens(self) -> Vec<&'static str> {
        let wide = self.rules().iter().filter(|_| self.is_wide());
        self.definition()
            .tokens()
            .into_iter()
            .chain(wide.flat_map(|rule| rule.definition().wide_tokens()))
            .collect()
    }

    /// The sample as a training example, or `None` if its answer cannot be expressed.
    pub fn training_example(self, sample: &Sample) -> Option<TrainingExample> {
        let TaskInput { graph, reader } = self
            .build_input(Function::parse(&sample.source).ok()?, &sample.options)
            .ok()?;
        let mut outputs = reader.outputs(&sample.truth)?;
        let output = outputs.pop()?;
        let dense = match sample.truth {
            Truth::Bugs {
                dense: Some(rate), ..
            } => Some(DenseTargets {
                further: outputs,
                rate,
            }),
            _ => None,
        };
        Some(TrainingExample {
            example: Example {
                graph,
                output,
                ..Example::default()
            },
            grammar: reader,
            dense,
        })
    }
}
