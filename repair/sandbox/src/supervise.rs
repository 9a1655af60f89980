//! Watches a command until it ends or passes a limit, and then ends all that it started.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::processes::{Process, family};
use crate::{Ending, Limits, Outcome};

const POLL: Duration = Duration::from_millis(4);
/// Counting processes and their memory costs more than a poll.
const CENSUS: Duration = Duration::from_millis(200);
/// Bubblewrap, and the shell that is the first process inside it.
const OWN_PROCESSES: u32 = 2;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes every run, now and later, stop with an error.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn run(mut command: Command, limits: &Limits, is_confined: bool) -> Result<Outcome> {
    // Unlike pipes, files need no reader, and a stray process cannot keep us waiting on them.
    let streams = [stream()?, stream()?];
    command
        .stdin(Stdio::null())
        .stdout(streams[0].try_clone()?)
        .stderr(streams[1].try_clone()?);
    let started = Instant::now();
    let child = command.process_group(0).spawn();
    let child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let mut ending = Running { child, is_confined }.watch(&streams, limits, started)?;
    let [stdout, stderr] = streams.map(|stream| read(stream, limits.output_bytes));
    let stdout = stdout?;
    let stderr = stderr?;
    // This is how Python reports the kernel's refusal.
    if ending == Ending::Exited(1) && stderr.lines().next_back() == Some("MemoryError") {
        ending = Ending::OutOfMemory;
    }
    Ok(Outcome {
        ending,
        stdout,
        stderr,
        elapsed: started.elapsed(),
    })
}

/// It has no name, so its mode serves only a command that opens `/dev/stdout` as another user.
fn stream() -> Result<File> {
    let file = tempfile::tempfile().context("cannot make a temporary file")?;
    file.set_permissions(PermissionsExt::from_mode(0o622))?;
    Ok(file)
}

fn read(mut stream: File, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    stream.rewind()?;
    stream.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

struct Running {
    child: Child,
    is_confined: bool,
}

impl Running {
    fn watch(mut self, streams: &[File; 2], limits: &Limits, started: Instant) -> Result<Ending> {
        let mut counted = started;
        loop {
            ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
            let status = self.child.try_wait()?;
            if streams[0].metadata()?.len() + streams[1].metadata()?.len() > limits.output_bytes {
                return Ok(Ending::TooMuchOutput);
            }
            if let Some(status) = status {
                return Ok(Ending::Exited(
                    status.code().unwrap_or(128 + status.signal().unwrap_or(0)),
                ));
            }
            if started.elapsed() > limits.time {
                return Ok(Ending::TimedOut);
            }
            if counted.elapsed() > CENSUS {
                if let Some(ending) = self.census(limits) {
                    return Ok(ending);
                }
                counted = Instant::now();
            }
            std::thread::sleep(POLL);
        }
    }

    fn census(&self, limits: &Limits) -> Option<Ending> {
        let family = family(Pid::from_child(&self.child));
        let threads: u32 = family.iter().map(|process| process.threads).sum();
        if threads.saturating_sub(OWN_PROCESSES) > limits.processes {
            return Some(Ending::TooManyProcesses);
        }
        let memory: u64 = family.iter().filter_map(Process::memory_bytes).sum();
        (memory > limits.memory_bytes).then_some(Ending::OutOfMemory)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let id = Pid::from_child(&self.child);
        let family = if matches!(self.child.try_wait(), Ok(None)) {
            family(id)
        } else {
            Vec::new()
        };
        match family.iter().find(|process| process.parent == id) {
            // The kernel empties a namespace when its first process dies, and only then does bubblewrap exit.
            Some(first) if self.is_confined && kill_process(first.id, Signal::KILL).is_ok() => {}
            None if self.is_confined => drop(self.child.kill()),
            _ => {
                let _ = kill_process_group(id, Signal::KILL);
                for process in &family {
                    let _ = kill_process(process.id, Signal::KILL);
                }
            }
        }
        let _ = self.child.wait();
    }
}
