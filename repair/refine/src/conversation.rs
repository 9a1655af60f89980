//! What is said to the generator for each kind of feedback.

use anyhow::{Context, Result};
use tocopo_generate::{ChatMessage, ChatRole, Sampling};

use crate::{CodeRequest, Feedback, SelfDebugger, TestVerdict, markdown};

const EXPLAIN: &str = "Explain the code line by line.";
const TRACE: &str = "Trace the execution of the code line by line, with the value of each variable.";
const ASK_IF_RIGHT: &str = "Does the code do what was asked? Answer yes or no.";
const WRONG: &str = "The code above is wrong.";
const JUDGEMENT_TOKENS: usize = 8;

pub struct Conversation<'a> {
    debugger: &'a SelfDebugger<'a>,
    language: &'a str,
    messages: Vec<ChatMessage>,
}

impl<'a> Conversation<'a> {
    pub fn new(debugger: &'a SelfDebugger, request: CodeRequest<'a>, code: &str) -> Self {
        let mut conversation = Self {
            debugger,
            language: request.language,
            messages: Vec::new(),
        };
        conversation.push(ChatRole::User, request.text.into());
        conversation.push(ChatRole::Assistant, markdown::fence(request.language, code));
        conversation
    }

    /// The next attempt, or `None` if the generator judges the last one right.
    pub fn revise(&mut self, verdict: &TestVerdict) -> Result<Option<String>> {
        let SelfDebugger {
            feedback,
            ref sampling,
            ..
        } = *self.debugger;
        let mut report = match verdict {
            TestVerdict::Failed(_) if feedback == Feedback::Simple => format!("{WRONG}\n"),
            TestVerdict::Failed(report) => {
                format!("The code above fails a test:\n{}\n", markdown::fence("", report))
            }
            TestVerdict::Untested(result) if feedback != Feedback::Simple && !result.is_empty() => {
                format!("Running the code gives:\n{}\n", markdown::fence("", result))
            }
            TestVerdict::Untested(_) | TestVerdict::Passed => String::new(),
        };
        match feedback {
            Feedback::Simple | Feedback::UnitTest => {}
            Feedback::Explanation => self.reflect(EXPLAIN.into())?,
            Feedback::Trace => self.reflect(std::mem::take(&mut report) + TRACE)?,
        }
        if !matches!(verdict, TestVerdict::Failed(_)) {
            let judgement = self.ask(report + ASK_IF_RIGHT, JUDGEMENT_TOKENS, &[])?;
            let is_rejected = is_no(&judgement);
            self.push(ChatRole::Assistant, judgement);
            if !is_rejected {
                return Ok(None);
            }
            report = format!("{WRONG}\n");
        }
        let language = self.language;
        let instruction = format!("{report}Fix it. Reply with the corrected code in one {language} block.");
        let code = markdown::code(&self.ask(instruction, sampling.max_tokens, &sampling.stop)?);
        self.push(ChatRole::Assistant, markdown::fence(language, &code));
        Ok(Some(code))
    }

    fn reflect(&mut self, question: String) -> Result<()> {
        let reply = self.ask(question, self.debugger.sampling.max_tokens, &[])?;
        self.push(ChatRole::Assistant, reply);
        Ok(())
    }

    fn ask(&mut self, question: String, max_tokens: usize, stop: &[String]) -> Result<String> {
        self.push(ChatRole::User, question);
        let sampling = Sampling {
            count: 1,
            max_tokens,
            stop: stop.into(),
            ..self.debugger.sampling
        };
        let reply = self
            .debugger
            .generator
            .chat(&self.messages, &sampling)?
            .into_iter()
            .next();
        Ok(reply.context("the generator gave no reply")?.text)
    }

    fn push(&mut self, role: ChatRole, content: String) {
        self.messages.push(ChatMessage { role, content });
    }
}

/// Whether the generator clearly says that the code is wrong. An unclear reply leaves the code as it is.
fn is_no(judgement: &str) -> bool {
    let judgement = judgement.to_lowercase();
    let mut words = judgement.split(|character: char| !character.is_alphanumeric());
    let answer = words.find(|word| ["yes", "no", "not", "wrong", "incorrect"].contains(word));
    answer.is_some_and(|word| word != "yes")
}
