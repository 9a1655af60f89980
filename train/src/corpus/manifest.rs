//! The pinned list of projects, and the Python files of each.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tocopo_manifest::sha256;
use tocopo_mining::Exclusions;
use tocopo_storage::text;

use super::Split;

const FORMAT: u32 = 1;

/// With these, pip picks the same wheel on every machine.
const WHEEL_TAGS: [&str; 6] = [
    "--python-version",
    "3.12",
    "--platform",
    "manylinux_2_28_x86_64",
    "--platform",
    "manylinux2014_x86_64",
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CorpusManifest {
    #[serde(rename = "format")]
    _format: u32,
    /// Refuses the projects that are reserved for evaluation, and leaves out vendored code.
    #[serde(default)]
    skip_reserved: bool,
    pub max_functions: FunctionLimits,
    train: Vec<CorpusProject>,
    validation: Vec<CorpusProject>,
    test: Vec<CorpusProject>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FunctionLimits {
    pub train: usize,
    pub held_out: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CorpusProject {
    pub name: String,
    version: Option<String>,
    sha256: Option<String>,
    /// Relative to the manifest.
    path: Option<PathBuf>,
}

/// A file's path within its project, and its bytes.
pub type ProjectFile = (String, Vec<u8>);

impl CorpusManifest {
    pub fn load(path: &Path) -> Result<Self> {
        let load = || -> Result<Self> {
            let mut manifest: Self = crate::parse_toml(&text::read_to_string(path)?, FORMAT)?;
            let exclusions = manifest.exclusions();
            let mut names = std::collections::BTreeSet::new();
            for project in manifest
                .train
                .iter_mut()
                .chain(&mut manifest.validation)
                .chain(&mut manifest.test)
            {
                let name = project.name.to_lowercase().replace('_', "-");
                exclusions.check_project(&name)?;
                ensure!(names.insert(name), "{} is listed twice", project.name);
                project.path = project
                    .path
                    .take()
                    .map(|folder| path.parent().unwrap_or(path).join(folder));
            }
            Ok(manifest)
        };
        load().with_context(|| format!("cannot use the manifest {}", path.display()))
    }

    pub fn exclusions(&self) -> Exclusions {
        Exclusions::new(self.skip_reserved)
    }

    pub fn projects(&self, split: Split) -> &[CorpusProject] {
        match split {
            Split::Train => &self.train,
            Split::Validation => &self.validation,
            Split::Test => &self.test,
        }
    }
}

impl CorpusProject {
    /// Its Python files, in no particular order.
    pub fn files(&self) -> Result<Vec<ProjectFile>> {
        match (&self.path, &self.version, &self.sha256) {
            (Some(folder), None, None) => read_folder(folder),
            (None, Some(version), Some(hash)) => read_wheel(&fetch_wheel(&self.name, version, hash)?),
            _ => bail!("{} needs either `path`, or `version` and `sha256`", self.name),
        }
        .with_context(|| format!("cannot read {}", self.name))
    }
}

fn read_folder(root: &Path) -> Result<Vec<ProjectFile>> {
    let mut files = Vec::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).with_context(|| folder.display().to_string())? {
            let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
            if kind.is_dir() {
                folders.push(path);
            } else if kind.is_file() && path.extension().is_some_and(|extension| extension == "py") {
                files.push((
                    path.strip_prefix(root)?.to_string_lossy().into_owned(),
                    std::fs::read(&path)?,
                ));
            }
        }
    }
    Ok(files)
}

fn read_wheel(wheel: &[u8]) -> Result<Vec<ProjectFile>> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(wheel))?;
    let mut files = Vec::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if path.ends_with(".py") {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.push((path, bytes));
        }
    }
    Ok(files)
}

fn fetch_wheel(name: &str, version: &str, hash: &str) -> Result<Vec<u8>> {
    ensure!(
        hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "the `sha256` of {name} is not 64 hex digits"
    );
    let cache = tocopo_programs::cache_folder()?.join("wheels");
    let cached = cache.join(format!("{hash}.whl"));
    if let Some(wheel) = std::fs::read(&cached).ok().filter(|wheel| sha256(wheel) == hash) {
        return Ok(wheel);
    }
    std::fs::create_dir_all(&cache)?;
    let download = tempfile::tempdir_in(&cache)?;
    let mut pip = tocopo_programs::pip("download")?;
    pip.args(WHEEL_TAGS)
        .arg("--dest")
        .arg(download.path())
        .args(["--", &format!("{name}=={version}")]);
    tocopo_programs::output(&mut pip).with_context(|| format!("pip could not download {name} {version}"))?;
    let path = std::fs::read_dir(download.path())?
        .next()
        .context("pip downloaded nothing")??
        .path();
    let wheel = std::fs::read(&path)?;
    ensure!(
        sha256(&wheel) == hash,
        "the wheel of {name} {version} has SHA-256 {}, not {hash}",
        sha256(&wheel)
    );
    std::fs::rename(path, cached)?;
    Ok(wheel)
}
