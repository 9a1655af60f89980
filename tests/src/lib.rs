//! Runs the real binaries for the end-to-end tests. `scripts/test` builds them first.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tocopo_api::Client;

pub fn binary(name: &str) -> Command {
    let path = std::env::current_exe()
        .unwrap()
        .parent()
        .unwrap()
        .with_file_name(name);
    assert!(path.exists(), "{} is not built; run scripts/test", path.display());
    Command::new(path)
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Ran {
    let ran = run(command);
    assert_eq!(ran.code, 0, "{command:?}\n{}{}", ran.stdout, ran.stderr);
    ran
}

/// The local Python's standard library.
pub fn standard_library() -> PathBuf {
    succeed(Command::new("python3").args(["-c", "import sysconfig; print(sysconfig.get_path('stdlib'))"]))
        .stdout
        .trim()
        .into()
}

/// A file of public evaluation data, where that is laid beside the repository. Says so if it is not.
pub fn public_data(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../shared/data")
        .join(name);
    if path.exists() {
        return Some(path);
    }
    // The test harness hides what a passing test prints with `eprintln!`, but not a direct write.
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    let note = format!("SKIPPED {test}: the shared data is missing: {name}\n");
    std::io::stderr().write_all(note.as_bytes()).unwrap();
    None
}

/// `tocopo serve` on a free port of the loopback interface, until it is dropped.
pub struct Server {
    pub process: Child,
    pub url: String,
    agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub retry_after: Option<String>,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }
}

impl Server {
    pub fn start(arguments: &[&str]) -> Self {
        Self::spawn(binary("tocopo").arg("serve").args(arguments))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command
            .env("TOCOPO_PORT", "0")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok)
            .inspect(|line| eprintln!("{line}"));
        let url = lines
            .find_map(|line| Some(line.strip_prefix("serving ")?.rsplit(' ').next()?.to_owned()))
            .expect("the server did not start");
        std::thread::spawn(|| lines.for_each(drop));
        Self {
            process,
            url,
            agent: ureq::Agent::config_builder()
                .http_status_as_error(false)
                .build()
                .into(),
        }
    }

    pub fn client(&self) -> Client {
        Client::new(&self.url, Duration::from_secs(600))
    }

    pub fn get(&self, path: &str) -> Reply {
        reply(self.agent.get(format!("{}{path}", self.url)).call().unwrap())
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        reply(
            self.agent
                .post(format!("{}{path}", self.url))
                .send(body.to_string())
                .unwrap(),
        )
    }

    /// The value of the series that is written as `name` in `/metrics`.
    #[track_caller]
    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").text;
        text.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
            .unwrap_or_else(|| panic!("no {name} in\n{text}"))
    }
}

fn reply(mut response: ureq::http::Response<ureq::Body>) -> Reply {
    let retry_after = response
        .headers()
        .get("retry-after")
        .map(|value| value.to_str().unwrap().into());
    Reply {
        status: response.status().as_u16(),
        retry_after,
        text: response.body_mut().with_config().read_to_string().unwrap(),
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
