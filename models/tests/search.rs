//! Beam search over a backend whose logits are all zero, so that every probability is a known fraction.

use std::sync::Arc;

use tocopo_graph::{Allowed, Element, Example, Grammar, Hypothesis, Tokens};
use tocopo_manifest::{Architecture, Encoder};
use tocopo_models::feed::{Feed, NetworkInput};
use tocopo_models::{
    Backend, Mechanisms, SearchInput, Vocabulary, VocabularyCounts, VocabularyLimits, search,
};

struct UniformBackend(Arc<Vocabulary>);

impl Backend for UniformBackend {
    type Memory = ();
    type Error = ();

    fn vocabulary(&self) -> Arc<Vocabulary> {
        self.0.clone()
    }

    fn architecture(&self) -> Architecture {
        let encoder = Encoder::Great;
        Architecture {
            encoder,
            width: 1,
            heads: 1,
            feed_forward: 1,
            encoder_layers: 1,
            decoder_layers: 1,
            max_output: 16,
        }
    }

    fn encode(&mut self, _: &Feed) -> Result<(), ()> {
        Ok(())
    }

    fn decode(&mut self, (): &(), feed: &Feed) -> Result<Vec<f32>, ()> {
        let columns = feed.integers[&NetworkInput::OutputTokens].data.len()
            + 2 * feed.floats[&NetworkInput::NodeMask].shape[3];
        Ok(vec![
            0.0;
            feed.integers[&NetworkInput::StepTokens].data.len() * columns
        ])
    }
}

/// `none`, or a pointer and then a word. Nothing after a pointer to node 2 is wanted.
struct PointAndCopy {
    /// The probability of `none` from which nothing else is.
    decisive: f32,
}

impl Grammar for PointAndCopy {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        match prefix {
            [] => Some(Allowed {
                tokens: Tokens::Only(vec!["none"]),
                copies: vec![],
                pointers: vec![0, 1, 2],
            }),
            [Element::Pointer(_)] => Some(Allowed {
                tokens: Tokens::Only(vec!["a"]),
                copies: vec![0, 1, 2],
                pointers: vec![],
            }),
            _ => None,
        }
    }

    fn wants(&self, prefix: &[Element]) -> bool {
        prefix != [Element::Pointer(2)]
    }

    fn is_decisive(&self, hypothesis: &Hypothesis) -> bool {
        hypothesis.output == none().0 && hypothesis.probability >= self.decisive
    }
}

/// Each output with its probability in sixteenths.
fn found(mechanisms: Mechanisms, beam: usize) -> Vec<(Vec<Element>, f32)> {
    found_by(&PointAndCopy { decisive: 0.26 }, mechanisms, beam)
}

fn found_by(grammar: &PointAndCopy, mechanisms: Mechanisms, beam: usize) -> Vec<(Vec<Element>, f32)> {
    let mut example = Example::default();
    for label in ["a", "b", "a", "never allowed"] {
        example.graph.add_node("word", label, Vec::new());
    }
    let mut counts = VocabularyCounts::default();
    counts.add(&example, false);
    let limits = VocabularyLimits {
        subwords: 0,
        hashed_subwords: 1.try_into().unwrap(),
        open_tokens: 0,
    };
    let vocabulary = counts.finish(["none", "a", "unused"], limits, &[].into(), mechanisms);
    let query = SearchInput {
        graph: &vocabulary.encode(&example.graph),
        grammar,
        beam,
    };
    let found = search(&mut UniformBackend(Arc::new(vocabulary)), &[query])
        .unwrap()
        .remove(0);
    found
        .into_iter()
        .map(|hypothesis| (hypothesis.output, hypothesis.probability * 16.0))
        .collect()
}

fn none() -> (Vec<Element>, f32) {
    (vec![Element::token("none")], 4.0)
}

fn fix(node: u32, word: &str, sixteenths: f32) -> (Vec<Element>, f32) {
    (vec![Element::Pointer(node), Element::token(word)], sixteenths)
}

#[test]
fn probabilities_sum_over_choices_and_are_normalised_over_the_allowed() {
    assert_eq!(
        found(Mechanisms::default(), 4),
        [
            none(),
            fix(0, "a", 3.0),
            fix(1, "a", 3.0),
            fix(0, "b", 1.0),
            fix(1, "b", 1.0)
        ]
    );
    assert_eq!(
        found(Mechanisms::default(), 1),
        [none(), fix(0, "a", 3.0), fix(0, "b", 1.0)]
    );
}

#[test]
fn tokens_stand_in_for_pointers_and_for_the_copies_that_they_can() {
    assert_eq!(
        found(
            Mechanisms {
                copies: true,
                pointers: false
            },
            4
        ),
        found(Mechanisms::default(), 4)
    );
    assert_eq!(
        found(
            Mechanisms {
                copies: false,
                pointers: true
            },
            4
        ),
        [none(), fix(0, "a", 4.0), fix(1, "a", 4.0)]
    );
}

#[test]
fn a_decisive_output_ends_the_search_with_its_own_probability() {
    let grammar = PointAndCopy { decisive: 0.24 };
    assert_eq!(found_by(&grammar, Mechanisms::default(), 4), [none()]);
}
