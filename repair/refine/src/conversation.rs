//! What is said to the generator for each kind of feedback.

use anyhow::{Context, Result};
use tocopo_generate::{Message, Role, Sampling};

use crate::{Debugger, Feedback, Request, Verdict, markdown};

const EXPLAIN: &str = "Explain the code line by line.";
const TRACE: &str = "Trace the execution of the code line by line, with the value of each variable.";
const JUDGE: &str = "Does the code do what was asked? Answer yes or no.";
const WRONG: &str = "The code above is wrong.";
const JUDGEMENT_TOKENS: usize = 8;

pub struct Conversation<'a> {
    debugger: &'a Debugger<'a>,
    language: &'a str,
    messages: Vec<Message>,
}

impl<'a> Conversation<'a> {
    pub fn new(debugger: &'a Debugger, request: Request<'a>, code: &str) -> Self {
        let mut conversation = Self {
            debugger,
            language: request.language,
            messages: Vec::new(),
        };
        conversation.push(Role::User, request.text.into());
        conversation.push(Role::Assistant, markdown::fence(request.language, code));
        conversation
    }

    /// The next attempt, or `None` if the generator judges the last one right.
    pub fn revise(&mut self, verdict: &Verdict) -> Result<Option<String>> {
        let Debugger {
            feedback,
            ref sampling,
            ..
        } = *self.debugger;
        let mut news = match verdict {
            Verdict::Failed(_) if feedback == Feedback::Simple => format!("{WRONG}\n"),
            Verdict::Failed(report) => {
                format!("The code above fails a test:\n{}\n", markdown::fence("", report))
            }
            Verdict::Untested(result) if feedback != Feedback::Simple && !result.is_empty() => {
                format!("Running the code gives:\n{}\n", markdown::fence("", result))
            }
            Verdict::Untested(_) | Verdict::Passed => String::new(),
        };
        match feedback {
            Feedback::Simple | Feedback::UnitTest => {}
            Feedback::Explanation => self.reflect(EXPLAIN.into())?,
            Feedback::Trace => self.reflect(std::mem::take(&mut news) + TRACE)?,
        }
        if !matches!(verdict, Verdict::Failed(_)) {
            let judgement = self.ask(news + JUDGE, JUDGEMENT_TOKENS, &[])?;
            let objects = is_no(&judgement);
            self.push(Role::Assistant, judgement);
            if !objects {
                return Ok(None);
            }
            news = format!("{WRONG}\n");
        }
        let language = self.language;
        let order = format!("{news}Fix it. Reply with the corrected code in one {language} block.");
        let code = markdown::code(&self.ask(order, sampling.max_tokens, &sampling.stop)?);
        self.push(Role::Assistant, markdown::fence(language, &code));
        Ok(Some(code))
    }

    fn reflect(&mut self, question: String) -> Result<()> {
        let reply = self.ask(question, self.debugger.sampling.max_tokens, &[])?;
        self.push(Role::Assistant, reply);
        Ok(())
    }

    fn ask(&mut self, question: String, max_tokens: usize, stop: &[String]) -> Result<String> {
        self.push(Role::User, question);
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

    fn push(&mut self, role: Role, content: String) {
        self.messages.push(Message { role, content });
    }
}

/// Anything but a clear objection leaves the code as it is.
fn is_no(judgement: &str) -> bool {
    let judgement = judgement.to_lowercase();
    let mut words = judgement.split(|character: char| !character.is_alphanumeric());
    let answer = words.find(|word| ["yes", "no", "not", "wrong", "incorrect"].contains(word));
    answer.is_some_and(|word| word != "yes")
}
