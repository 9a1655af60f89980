//! The servers that the benchmark starts.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use actix_web::{App, HttpResponse, HttpServer, web};
use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use crate::target::PREDICT;

/// A server in a child process, which is stopped when this is dropped.
pub struct ServerProcess {
    process: Child,
    pub url: String,
}

impl ServerProcess {
    /// Waits for the line `serving … URL` on its standard error.
    pub fn start(command: &mut Command) -> Result<Self> {
        let process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut server = Self {
            process: process.with_context(|| format!("cannot run {command:?}"))?,
            url: String::new(),
        };
        let mut lines = BufReader::new(server.process.stderr.take().context("no pipe")?)
            .lines()
            .map_while(Result::ok);
        let mut stderr_lines = Vec::new();
        let url = lines
            .by_ref()
            .inspect(|line| stderr_lines.push(line.clone()))
            .find_map(|line| Some(line.strip_prefix("serving ")?.rsplit(' ').next()?.to_owned()));
        server.url =
            url.with_context(|| format!("{command:?} did not start:\n{}", stderr_lines.join("\n")))?;
        std::thread::spawn(|| lines.for_each(drop));
        Ok(server)
    }

    /// Reads a field of the process's status: `VmRSS` for its memory now, or `VmHWM` for the peak.
    pub fn mebibytes(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let value = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
        Ok(value.context("the server has exited")?.parse::<f64>()? / 1024.0)
    }

    /// User and system time so far.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks = fields
            .skip(11)
            .take(2)
            .map(str::parse::<f64>)
            .sum::<Result<f64, _>>()?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }
}

impl Drop for ServerProcess {
    /// Sends SIGINT and not SIGKILL, so that a peer can stop its own workers.
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.process), Signal::INT);
        let _ = self.process.wait();
    }
}

pub fn serve_empty_route() -> Result<()> {
    actix_web::rt::System::new().block_on(async {
        let app = || {
            App::new().route(
                PREDICT,
                web::post().to(async |_: web::Bytes| HttpResponse::Ok().finish()),
            )
        };
        let server = HttpServer::new(app).tcp_nodelay(true).bind("127.0.0.1:0")?;
        eprintln!("serving nothing at http://{}", server.addrs()[0]);
        Ok(server.run().await?)
    })
}
