//! Any task that takes a graph, and answers with whatever the decoder says.

use tocopo_example::{Allowed, Element, Grammar, Graph, GraphTask, Hypothesis, spelling};

use crate::{Answer, Question, Reader, Truth};

pub fn pose_graph(name: &str, task: GraphTask, mut graph: Graph, max_output: usize) -> Question {
    let grammar = task.pose(name, &mut graph, max_output);
    Question { graph, reader: Box::new(Verbatim(grammar)) }
}

struct Verbatim<G>(G);

impl<G: Grammar> Grammar for Verbatim<G> {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        self.0.next(prefix)
    }
}

impl<G: Grammar> Reader for Verbatim<G> {
    /// The best output, and `top_k` alternatives.
    fn answer(&self, hypotheses: &[Hypothesis], top_k: usize) -> Answer {
        let mut outputs = spelling::read(hypotheses);
        outputs.truncate(1 + top_k);
        Answer { outputs, ..Answer::default() }
    }

    fn outputs(&self, _: &Truth) -> Option<Vec<Vec<Element>>> {
        None
    }
}
