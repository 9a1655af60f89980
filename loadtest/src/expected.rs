//! Whether a reply is what its inputs got when they were served alone.

use std::sync::Arc;

use hyper::body::Bytes;
use serde::Deserialize;
use tocopo_api::{InputResult, Prediction, Repair};

const TOLERANCE: f32 = 0.001;

/// One input's reply.
pub struct ExpectedReply {
    body: Bytes,
    result: InputResult,
}

#[derive(Deserialize)]
struct PredictResults {
    results: Vec<InputResult>,
}

impl ExpectedReply {
    pub fn new(body: &[u8]) -> Option<Self> {
        let [result] = serde_json::from_slice::<PredictResults>(body)
            .ok()?
            .results
            .try_into()
            .ok()?;
        Some(Self {
            body: Bytes::copy_from_slice(body),
            result,
        })
    }
}

pub fn is_right(body: &[u8], expected: &[Arc<ExpectedReply>]) -> bool {
    let is_identical = matches!(expected, [only] if only.body == body);
    is_identical
        || serde_json::from_slice(body).is_ok_and(|PredictResults { results }| {
            results.len() == expected.len()
                && results
                    .iter()
                    .zip(expected)
                    .all(|(got, expected)| is_same(got, &expected.result))
        })
}

fn is_same(got: &InputResult, expected: &InputResult) -> bool {
    let (InputResult::Prediction(got), InputResult::Prediction(expected)) = (got, expected) else {
        return got == expected;
    };
    let labels = |prediction: &Prediction| {
        let others = prediction
            .alternatives
            .iter()
            .map(|other| (other.label.clone(), other.confidence));
        Vec::from_iter(
            [(prediction.label.clone(), prediction.confidence)]
                .into_iter()
                .chain(others),
        )
    };
    let repairs = |prediction: &Prediction| {
        let split = |repair: &Repair| {
            (
                Repair {
                    confidence: 0.0,
                    ..repair.clone()
                },
                repair.confidence,
            )
        };
        Vec::from_iter(prediction.repairs.iter().flatten().map(split))
    };
    is_same_ranking(&labels(got), &labels(expected)) && is_same_ranking(&repairs(got), &repairs(expected))
}

/// Entries within the tolerance of each other may trade places, also across the end of the list.
fn is_same_ranking<T: PartialEq>(got: &[(T, f32)], expected: &[(T, f32)]) -> bool {
    let is_close = |a: f32, b: f32| (a - b).abs() <= TOLERANCE;
    got.len() == expected.len()
        && got
            .iter()
            .zip(expected)
            .enumerate()
            .all(|(rank, ((item, confidence), (_, at_rank)))| {
                let own = expected
                    .iter()
                    .find(|(other, _)| other == item)
                    .or(expected.last().filter(|_| rank > 0));
                is_close(*confidence, *at_rank) && own.is_some_and(|(_, own)| is_close(*confidence, *own))
            })
}

#[cfg(test)]
mod tests {
    use super::is_same_ranking;

    #[test]
    fn only_near_ties_may_differ() {
        let expected = [('a', 0.6), ('b', 0.1004), ('c', 0.1)];
        assert!(is_same_ranking(
            &[('a', 0.6005), ('c', 0.1003), ('b', 0.1002)],
            &expected
        ));
        assert!(is_same_ranking(
            &[('a', 0.6), ('b', 0.1004), ('d', 0.1001)],
            &expected
        ));
        assert!(!is_same_ranking(
            &[('a', 0.602), ('b', 0.1004), ('c', 0.1)],
            &expected
        ));
        assert!(!is_same_ranking(
            &[('b', 0.6), ('a', 0.1004), ('c', 0.1)],
            &expected
        ));
        assert!(!is_same_ranking(&expected[..2], &expected));
        assert!(!is_same_ranking(&[('b', 0.6)], &expected[..1]));
    }
}
