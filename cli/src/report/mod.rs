//! What a run found, and its output formats. To add one, write a module and a variant of [`OutputFormat`].

mod diagnostic;
mod github;
mod gitlab;
mod rdjson;
mod sarif;
mod text;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use tocopo_api::{ModelId, ReviewResponse};

pub use self::diagnostic::{CheckedFile, PlacedDiagnostic, by_cause};
pub use self::text::{frame, printable, printable_lines};
use crate::analyser::FileResult;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    /// Code frames.
    Full,
    /// One line for each finding.
    Concise,
    /// The document of /v1/review.
    Json,
    /// SARIF 2.1.0, for code scanning.
    Sarif,
    /// For reviewdog.
    Rdjson,
    /// GitHub Actions annotations.
    Github,
    /// A GitLab Code Quality report.
    Gitlab,
}

#[derive(clap::Args)]
pub struct ExitArguments {
    /// Exits with 0 even if there are findings. An error still gives 2.
    #[arg(long)]
    exit_zero: bool,
    /// Makes any skipped code an error.
    #[arg(long)]
    fail_on_skipped: bool,
}

pub struct Report {
    pub model: ModelId,
    pub files: Vec<CheckedFile>,
}

impl Report {
    fn results(&self) -> impl Iterator<Item = &FileResult> {
        self.files.iter().map(|file| &file.result)
    }

    pub fn diagnostics(&self) -> Result<Vec<PlacedDiagnostic<'_>>> {
        Ok(self
            .files
            .iter()
            .map(CheckedFile::diagnostics)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    pub fn print(&self, format: OutputFormat) -> Result<()> {
        let diagnostics = self.diagnostics()?;
        let json = |value: serde_json::Value| format!("{value:#}\n");
        let text = match format {
            OutputFormat::Full => by_cause(&diagnostics)
                .iter()
                .map(|(first, repeats)| frame(first, repeats, std::io::stdout()) + "\n\n")
                .collect(),
            OutputFormat::Concise => by_cause(&diagnostics)
                .iter()
                .flat_map(|(first, repeats)| {
                    [text::line(first)]
                        .into_iter()
                        .chain(repeats.iter().map(|repeat| text::repeat_line(repeat, first)))
                })
                .collect(),
            OutputFormat::Json => {
                serde_json::to_string_pretty(&ReviewResponse {
                    model: self.model.clone(),
                    files: self.files.iter().map(CheckedFile::to_wire).collect(),
                })? + "\n"
            }
            OutputFormat::Sarif => json(sarif::log(self, &diagnostics)),
            OutputFormat::Rdjson => json(rdjson::result(&diagnostics)),
            OutputFormat::Github => diagnostics.iter().map(github::command).collect(),
            OutputFormat::Gitlab => json(diagnostics.iter().map(gitlab::issue).collect()),
        };
        print(&text)
    }

    /// Lists on standard error what was not analysed, and then the counts, with any of `more` that are not 0.
    pub fn summarise(&self, more: &[(usize, &str)]) {
        for CheckedFile { path, result, .. } in &self.files {
            let path = printable(path);
            for skipped in &result.skipped {
                let what = skipped
                    .function
                    .as_deref()
                    .map_or("code outside functions".into(), |name| {
                        format!("`{}`", printable(name))
                    });
                eprintln!(
                    "warning: {path}:{}: skipped {what}: {}",
                    text::place(skipped.cell, skipped.line),
                    printable(&skipped.message)
                );
            }
            result
                .error
                .iter()
                .for_each(|error| eprintln!("error: {path}: {}", printable(&error.message)));
        }
        let sum = |count: fn(&FileResult) -> usize| self.results().map(count).sum::<usize>();
        let advice = sum(|result| result.diagnostics.len() - result.findings());
        let errors = sum(|result| result.error.iter().count());
        let own = [(advice, "with advice"), (errors, "unreadable")];
        let more: String = own
            .iter()
            .chain(more)
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!(", {count} {what}"))
            .collect();
        eprintln!(
            "{} in {}: {} analysed, {} skipped{more}.",
            counted(sum(FileResult::findings), "finding"),
            counted(self.files.len(), "file"),
            counted(sum(|result| result.functions), "function"),
            sum(|result| result.skipped.len()),
        );
    }

    /// Advice does not count as a finding.
    pub fn exit_code(&self, arguments: &ExitArguments) -> ExitCode {
        let has_failed = |result: &FileResult| {
            result.error.is_some()
                || result.skipped.iter().any(|skipped| {
                    arguments.fail_on_skipped || skipped.code == tocopo_api::ErrorCode::Internal
                })
        };
        if self.results().any(has_failed) {
            ExitCode::from(2)
        } else {
            ExitCode::from(u8::from(
                !arguments.exit_zero && self.results().any(|result| result.findings() > 0),
            ))
        }
    }
}

pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Writes to standard output. A reader that has stopped, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
