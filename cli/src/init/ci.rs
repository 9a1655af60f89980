//! The CI job for each code host.

use anyhow::{Result, ensure};
use tocopo_programs::git::Repository;

use super::files::NewFiles;

const GITHUB_WORKFLOW: &str = include_str!("github-workflow.yml");
const GITLAB_JOB: &str = include_str!("../../../integrations/gitlab-ci.yml");
const GITLAB_FILE: &str = ".gitlab/tocopo.yml";
const GITLAB_PIPELINE: &str = ".gitlab-ci.yml";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum CiHost {
    Github,
    Gitlab,
    None,
}

impl CiHost {
    /// By the host's name in a remote's address. A host of one's own may have any name, and is told by its files.
    pub fn of(repository: &Repository) -> Result<Self> {
        let by_address = |address: String| {
            let server = server_of(&address);
            [("github", Self::Github), ("gitlab", Self::Gitlab)]
                .into_iter()
                .find(|(word, _)| server.contains(word))
        };
        let by_files = [(GITLAB_PIPELINE, Self::Gitlab), (".github", Self::Github)];
        let by_files = || {
            by_files
                .into_iter()
                .find(|(name, _)| repository.root.join(name).exists())
        };
        let found = repository
            .remote_addresses()?
            .into_iter()
            .find_map(by_address)
            .or_else(by_files);
        Ok(found.map_or(Self::None, |(_, host)| host))
    }
}

/// Of a URL, or of an address as `scp` writes it.
fn server_of(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    let server = || rest.split('/').next()?.rsplit('@').next()?.split(':').next();
    server().unwrap_or_default()
}

/// This release, in the repository that has tocopo.
pub struct Release<'a> {
    pub address: &'a str,
}

impl<'a> Release<'a> {
    pub const TAG: &'static str = concat!("v", env!("CARGO_PKG_VERSION"));

    pub fn at(address: &'a str) -> Result<Self> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._~:/%".contains(letter);
        ensure!(
            address.contains("://") && address.chars().all(is_plain),
            "--repository must be a plain URL, without credentials"
        );
        Ok(Self {
            address: address.trim_end_matches('/').trim_end_matches(".git"),
        })
    }

    /// As `OWNER/NAME`.
    fn action(&self) -> &str {
        let mut slashes = self.address.rmatch_indices('/');
        slashes
            .nth(1)
            .map_or(self.address, |(at, _)| &self.address[at + 1..])
    }

    fn is_unset(&self) -> bool {
        server_of(self.address).ends_with(".invalid")
    }

    pub fn warn_if_unset(&self, files: &mut NewFiles) {
        if self.is_unset() {
            files.note(
                "This build does not know where tocopo is hosted, so that names OWNER.UNSET. Put the owner there, \
                 or give --repository URL."
                    .into(),
            );
        }
    }
}

pub fn for_github(files: &mut NewFiles, release: &Release, repository: &Repository) -> Result<()> {
    // A workflow names an action without its server, so on another one the same name may be a stranger's.
    let is_beside_it = |remote: &String| server_of(remote) == server_of(release.address);
    if !(release.is_unset()
        || server_of(release.address) == "github.com"
        || repository.remote_addresses()?.iter().any(is_beside_it))
    {
        files.note(format!(
            "Wrote no CI job, since a workflow cannot use an action from {}.",
            release.address
        ));
        return Ok(());
    }
    let branches = repository
        .default_branch()
        .map_or(vec!["main".into(), "master".into()], |branch| vec![branch]);
    let workflow = GITHUB_WORKFLOW
        .replace("$ACTION", &format!("{}@{}", release.action(), Release::TAG))
        .replace("$BRANCHES", &serde_json::to_string(&branches)?);
    files.create(
        ".github/workflows/tocopo.yml",
        &workflow,
        "a job that reviews each pull request",
    )?;
    release.warn_if_unset(files);
    Ok(())
}

pub fn for_gitlab(files: &mut NewFiles, release: &Release) -> Result<()> {
    let variables = "  variables:\n";
    let package = format!(
        "{variables}    TOCOPO_PACKAGE: git+{}@{}\n",
        release.address,
        Release::TAG
    );
    let pipeline = tocopo_storage::text::read_to_string(&files.root.join(GITLAB_PIPELINE));
    // A pipeline may lack the default stage. Every one has this stage, and its jobs alone start none.
    let stage = if pipeline.is_ok() {
        "  stage: .post\n  needs: []\n"
    } else {
        ""
    };
    files.create(
        GITLAB_FILE,
        &GITLAB_JOB.replace(variables, &format!("{stage}{package}")),
        "a job that reviews each merge request",
    )?;
    release.warn_if_unset(files);

    let include = format!("include:\n  - local: {GITLAB_FILE}\n");
    match pipeline {
        Ok(pipeline) if pipeline.contains(GITLAB_FILE) => {}
        Ok(_) => files.note(format!(
            "To run it in your merge request pipelines, add this to {GITLAB_PIPELINE}:\n\n{include}\n"
        )),
        Err(_) => files.create(GITLAB_PIPELINE, &include, "a pipeline with that job")?,
    }
    Ok(())
}
