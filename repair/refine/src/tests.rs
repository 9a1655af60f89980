use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use tocopo_generate::{ChatMessage, Completion, Generator, Sampling};

use crate::{CodeRequest, DebugResult, Feedback, SelfDebugger, TestVerdict};

/// Gives set replies, and keeps the questions.
struct ScriptedChat {
    replies: &'static [&'static str],
    questions: Mutex<Vec<String>>,
}

impl Generator for ScriptedChat {
    fn name(&self) -> String {
        "script".into()
    }

    fn chat(&self, messages: &[ChatMessage], _: &Sampling) -> Result<Vec<Completion>> {
        let mut questions = self.questions.lock();
        let text = (*self
            .replies
            .get(questions.len())
            .context("one question too many")?)
        .into();
        questions.extend(messages.last().map(|message| message.content.clone()));
        Ok(vec![Completion {
            text,
            tokens: 1,
            log_probability: None,
            is_whole: true,
        }])
    }

    fn complete(&self, _: &str, _: &Sampling) -> Result<Vec<Completion>> {
        bail!("it only chats")
    }

    fn score(&self, _: &str, _: &str) -> Result<f64> {
        bail!("it only chats")
    }
}

fn debug(
    feedback: Feedback,
    check: fn(&str) -> TestVerdict,
    replies: &'static [&'static str],
) -> (DebugResult, Vec<String>) {
    let script = ScriptedChat {
        replies,
        questions: Mutex::default(),
    };
    let sampling = Sampling {
        count: 1,
        max_tokens: 9,
        temperature: 0.0,
        top_p: 1.0,
        stop: vec![],
        seed: 0,
    };
    let debugger = SelfDebugger {
        generator: &script,
        feedback,
        turns: 2,
        sampling,
    };
    let request = CodeRequest {
        text: "Write it.",
        language: "python",
    };
    let debugged = debugger
        .debug(request, "first\n", |code| Ok(check(code)))
        .unwrap();
    (debugged, script.questions.into_inner())
}

fn test(code: &str) -> TestVerdict {
    if code == "good\n" {
        TestVerdict::Passed
    } else {
        TestVerdict::Failed("got 3".into())
    }
}

fn ended(code: &str, is_accepted: bool, turns: usize) -> DebugResult {
    DebugResult {
        code: format!("{code}\n"),
        is_accepted,
        turns,
    }
}

#[test]
fn each_kind_of_feedback_tells_what_it_should() {
    type ExpectedQuestions<'a> = &'a [(&'a str, bool)];
    let cases: [(_, &[&str], ExpectedQuestions); 4] = [
        (Feedback::Simple, &["good"], &[("is wrong", false)]),
        (Feedback::UnitTest, &["good"], &[("Fix it", true)]),
        (
            Feedback::Explanation,
            &["It adds.", "good"],
            &[("Explain", false), ("Fix it", true)],
        ),
        (
            Feedback::Trace,
            &["x is 3.", "good"],
            &[("Trace", true), ("Fix it", false)],
        ),
    ];
    for (feedback, replies, expected) in cases {
        let (debugged, questions) = debug(feedback, test, replies);
        assert_eq!(
            (debugged, questions.len()),
            (ended("good", true, 1), expected.len())
        );
        for (question, &(words, has_result)) in questions.iter().zip(expected) {
            assert!(
                question.contains(words) && question.contains("got 3") == has_result,
                "{question}"
            );
        }
    }
}

#[test]
fn it_stops_at_the_limit_or_at_a_repeat() {
    assert_eq!(
        debug(Feedback::Simple, test, &["a", "b", "good"]).0,
        ended("b", false, 2)
    );
    assert_eq!(
        debug(Feedback::Simple, test, &["first", "good"]).0,
        ended("first", false, 1)
    );
}

#[test]
fn without_tests_the_generator_judges_its_explanation() {
    let replies = &[
        "It adds.",
        "No, it does not.",
        "second",
        "It multiplies.",
        "Yes, no doubt.",
    ];
    let (debugged, questions) = debug(
        Feedback::Explanation,
        |_| TestVerdict::Untested("7".into()),
        replies,
    );
    assert_eq!(debugged, ended("second", true, 1));
    assert!(questions[1].contains('7') && questions[1].contains("yes or no"));
}
