//! What came of a run.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// Each is cut at the limit on output, and decoded lossily.
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Death by a signal is 128 plus its number, as in a shell.
    Exited(i32),
    TimedOut,
    OutOfMemory,
    TooManyProcesses,
    TooMuchOutput,
}

impl Outcome {
    /// Whether it exited with 0. A program can do that before it reaches its checks.
    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.ending {
            Ending::Exited(code) => Some(code),
            _ => None,
        }
    }

    pub fn timed_out(&self) -> bool {
        self.ending == Ending::TimedOut
    }
}

/// Follows a subject: "the program ran out of time".
impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(formatter, "exited with status {code}"),
            Self::TimedOut => formatter.write_str("ran out of time"),
            Self::OutOfMemory => formatter.write_str("ran out of memory"),
            Self::TooManyProcesses => formatter.write_str("started too many processes"),
            Self::TooMuchOutput => formatter.write_str("printed too much"),
        }
    }
}
