//! Reviews files, in this process or on a server. Both run `tocopo_review`, so the results are the same.

mod local;
mod remote;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tocopo_api::{Error, ModelId, Skipped};
use tocopo_review::{Diagnostic, EVERY_LINE, ReviewSettings, SourceFile};
use tocopo_search::ModelRepairs;

use self::local::LocalAnalyser;
use self::remote::RemoteAnalyser;

#[derive(clap::Args)]
pub struct AnalyserArguments {
    /// Sends the source to this tocopo server, instead of analysing it here.
    #[arg(long, env = "TOCOPO_SERVER", value_name = "URL")]
    server: Option<String>,
    /// Sent to the server as a bearer token.
    #[arg(long, env = "TOCOPO_API_KEY", value_name = "KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// How long to wait for each answer from a server.
    #[arg(long, env = "TOCOPO_TIMEOUT", value_name = "SECONDS", default_value_t = 120)]
    timeout: u32,
    /// A bundle's folder; or with --server, one of its models as NAME or NAME@VERSION.
    #[arg(long, env = "TOCOPO_MODEL", value_name = "MODEL")]
    model: Option<String>,
}

impl AnalyserArguments {
    pub fn open(&self) -> Result<Box<dyn Analyser>> {
        // CI systems set a variable that has no value to the empty string.
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let model = given(&self.model);
        Ok(match given(&self.server) {
            Some(url) => Box::new(RemoteAnalyser::connect(
                &url,
                self.timeout(),
                given(&self.api_key),
                model,
            )?),
            None => Box::new(LocalAnalyser::open(model.map(PathBuf::from))?),
        })
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

pub trait Analyser: Sync {
    fn model(&self) -> &ModelId;

    /// One result for each file, in order.
    fn review(&self, settings: &ReviewSettings, files: Vec<SourceFile>) -> Result<Vec<FileResult>>;

    /// Every repair that the model can think of, for each function's text.
    fn repairs(&self, functions: &[&str]) -> Result<Vec<ModelRepairs>>;
}

/// What came of one file. Diagnostics keep their offsets until they are printed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileResult {
    /// How many were analysed.
    pub functions: usize,
    pub diagnostics: Vec<Diagnostic>,
    /// Already by line, since a file's text is not kept for these alone.
    pub skipped: Vec<Skipped>,
    /// Why the file could not be read at all.
    pub error: Option<Error>,
}

impl FileResult {
    pub fn failed(error: impl Into<Error>) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::default()
        }
    }

    /// How many of the diagnostics are not advice.
    pub fn findings(&self) -> usize {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_finding())
            .count()
    }

    /// Adds the findings of the same file's change, where the whole file's review did not give them.
    pub fn add_change(&mut self, change: Self) {
        for diagnostic in change.diagnostics {
            match self
                .diagnostics
                .iter_mut()
                .find(|own| own.fingerprint == diagnostic.fingerprint)
            {
                Some(own) => *own = diagnostic,
                None => self.diagnostics.push(diagnostic),
            }
        }
        self.diagnostics
            .sort_by_key(|diagnostic| (diagnostic.cell, diagnostic.span));
    }

    /// Drops the diagnostics with these fingerprints, and gives their number.
    pub fn leave_out(&mut self, fingerprints: &HashSet<&str>) -> usize {
        self.diagnostics
            .extract_if(.., |diagnostic| {
                fingerprints.contains(diagnostic.fingerprint.as_str())
            })
            .count()
    }
}

/// What a file is compared with.
#[derive(Clone, Copy)]
pub enum OldVersion<'a> {
    /// It is not compared: the whole of it is reviewed, and none of it counts as changed.
    Unknown,
    /// The change added the file.
    Absent,
    Content(&'a [u8]),
}

impl<'a> OldVersion<'a> {
    /// From the content before a change, which a new file lacks.
    pub fn of(content: Option<&'a [u8]>) -> Self {
        content.map_or(Self::Absent, Self::Content)
    }
}

/// A file to review, for what the change from its `old` version brought in.
pub fn source_file(path: String, source: &str, old: OldVersion) -> SourceFile {
    let mut file = SourceFile {
        path,
        source: source.into(),
        changed_lines: None,
        base_source: None,
    };
    match old {
        OldVersion::Unknown => {}
        OldVersion::Absent => file.changed_lines = Some(vec![EVERY_LINE]),
        OldVersion::Content(bytes) => {
            file.base_source = tocopo_python::decode(bytes).ok().map(String::from);
            let comparable = file
                .base_source
                .as_deref()
                .filter(|_| !tocopo_python::is_notebook(&file.path));
            file.changed_lines = comparable.map(|base| tocopo_review::changed_lines(base, source));
        }
    }
    file
}
