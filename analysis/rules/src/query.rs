//! What `inference` is handed: a key to hash, and a way to build the graph if the cache has no answer.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use tocopo_graph::{
    Allowed, Ask, Element, Grammar, Graph, GraphTask, Hypothesis, ModelInput, Outcome, OutputReader, Query,
    QueryError, spelling,
};
use tocopo_python::{Deadline, Edit, Function, ParseError, ParseErrorKind, Span};

use crate::{Answer, Task, TaskInput, TaskOptions, Unsuitable, several};

#[derive(Hash)]
pub enum TaskQuery {
    Function(FunctionQuery),
    Graph(GraphQuery),
}

/// Offsets in it count from the start of the query's source.
pub type TaskOutcome = Outcome<TaskQuery>;

/// A function's place in its file is no part of it, so moving the function keeps its cached answer.
pub struct FunctionQuery {
    pub task: Task,
    /// The text of one function, as [`tocopo_python::Definition`] spans it.
    pub source: String,
    pub options: TaskOptions,
    pub parse_limit: Duration,
}

impl FunctionQuery {
    /// The input for its function after `repairs`, which are in order.
    fn repaired(&self, repairs: &[Edit]) -> Option<ModelInput<Answer>> {
        let source = repairs
            .iter()
            .rev()
            .fold(self.source.clone(), |source, repair| repair.apply(&source));
        let within = self
            .options
            .within
            .map(|within| Span::new(within.start, within.end + source.len() - self.source.len()));
        let options = TaskOptions {
            within,
            // Even a weak proposal shows whether a mistake is still there.
            screen: None,
            ..self.options.clone()
        };
        let TaskInput { graph, reader } = self
            .task
            .build_input(Function::parse(&source).ok()?, &options)
            .ok()?;
        Some(ModelInput { graph, reader })
    }
}

impl Hash for FunctionQuery {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        // The limit decides whether there is an answer, and never which.
        let Self {
            task,
            source,
            options,
            parse_limit: _,
        } = self;
        (task, source, options).hash(hasher);
    }
}

/// For a task that was learned from a data set. The graph must be within the task's limits.
#[derive(Hash)]
pub struct GraphQuery {
    pub name: String,
    pub task: GraphTask,
    /// The most steps that the model's outputs may take.
    pub max_output: usize,
    pub graph: Graph,
}

/// Why a function has no graph for a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error(transparent)]
    Unsuitable(#[from] Unsuitable),
}

impl Query for TaskQuery {
    type Answer = Answer;
    type Error = InputError;

    const SCHEMA: u32 = tocopo_python::SCHEMA;

    fn size(&self) -> usize {
        match self {
            Self::Function(query) => query.source.len(),
            Self::Graph(query) => query.graph.nodes.len(),
        }
    }

    fn build(&self, parsed: &mut dyn FnMut()) -> Result<ModelInput<Answer>, InputError> {
        match self {
            Self::Function(FunctionQuery {
                task,
                source,
                options,
                parse_limit,
            }) => {
                let function = Function::parse_by(source, Deadline::after(*parse_limit));
                parsed();
                let TaskInput { graph, reader } = task.build_input(function?, options)?;
                Ok(ModelInput { graph, reader })
            }
            Self::Graph(GraphQuery {
                name,
                task,
                max_output,
                graph,
            }) => {
                let mut graph = graph.clone();
                let grammar = task.build_input(name, &mut graph, *max_output);
                Ok(ModelInput {
                    graph,
                    reader: Box::new(Verbatim(grammar)),
                })
            }
        }
    }

    fn conclude(&self, first: Answer, ask: Ask<Self>) -> Result<Answer, QueryError<InputError>> {
        match self {
            Self::Function(query) if query.options.finds_several => {
                several::separate(&query.source, first, |repairs| {
                    query.repaired(repairs).map(&mut *ask).transpose()
                })
            }
            _ => Ok(first),
        }
    }

    fn heap_bytes(answer: &Answer) -> usize {
        answer.heap_bytes()
    }

    fn is_transient(error: &InputError) -> bool {
        matches!(
            error,
            InputError::Parse(ParseError {
                kind: ParseErrorKind::TooSlow,
                ..
            })
        )
    }
}

/// Answers with whatever the decoder says.
struct Verbatim<G>(G);

impl<G: Grammar> Grammar for Verbatim<G> {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        self.0.next(prefix)
    }
}

impl<G: Grammar> OutputReader for Verbatim<G> {
    type Answer = Answer;

    /// The best output, and `top_k` alternatives.
    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Answer {
        let mut outputs = spelling::read(hypotheses);
        outputs.truncate(1 + top_k);
        Answer {
            outputs,
            ..Answer::default()
        }
    }
}
