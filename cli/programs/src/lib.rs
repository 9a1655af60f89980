//! Starts the outside programs that tocopo needs, so that a checked tree cannot choose what runs.
//!
//! The current folder is usually the tree being checked, which is untrusted. So no program is looked
//! up through a relative `PATH` entry, and none starts in the current folder.

pub mod git;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Where programs start. Tools look for settings in their folder and above it, and nothing is above this.
const NEUTRAL_FOLDER: &str = "/";

/// The absolute entries of `PATH`.
fn search_path() -> std::ffi::OsString {
    let path = std::env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let absolute = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    std::env::join_paths(absolute).expect("the entries came from a valid PATH")
}

/// The program called `name` in an absolute entry of `PATH`.
pub fn find(name: &str) -> Option<PathBuf> {
    which::which_in(name, Some(search_path()), NEUTRAL_FOLDER).ok()
}

/// A command for the program called `name`. Paths among its arguments must be absolute.
pub fn command(name: &str) -> Result<Command> {
    let mut command = Command::new(find(name).with_context(|| format!("`{name}` is not on the PATH"))?);
    // The program may be a version manager's script, which looks up further programs.
    command.current_dir(NEUTRAL_FOLDER).env("PATH", search_path());
    Ok(command)
}

/// Runs `command` to its end and gives its standard output. Its standard error explains a failure.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = Path::new(command.get_program())
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program}: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}

/// `python3 -m pip SUBCOMMAND` for wheels alone, since building a source package would run its code.
///
/// The user's own pip settings hold, because they say where packages come from.
pub fn pip(subcommand: &str) -> Result<Command> {
    let mut pip = command(if cfg!(windows) { "python" } else { "python3" })?;
    // `-E` leaves out PYTHONPATH, which CI jobs often point at the checked tree.
    pip.args([
        "-E",
        "-m",
        "pip",
        subcommand,
        "--quiet",
        "--no-deps",
        "--only-binary=:all:",
    ]);
    Ok(pip)
}

/// The absolute path where downloads are kept: `TOCOPO_CACHE`, or `tocopo` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf> {
    if let Some(named) = std::env::var_os("TOCOPO_CACHE").filter(|value| !value.is_empty()) {
        return Ok(std::path::absolute(named)?);
    }
    // A library is loaded from here, so a relative value must not lead into the checked tree.
    let candidates = [
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from),
        std::env::home_dir().map(|home| home.join(".cache")),
    ];
    let users = candidates
        .into_iter()
        .flatten()
        .find(|folder| folder.is_absolute());
    Ok(users
        .context("there is no home folder; set TOCOPO_CACHE")?
        .join("tocopo"))
}

/// Whether the folder is the user's home, or one above it.
pub fn contains_home(path: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
    std::env::home_dir().is_some_and(|home| real(&home).starts_with(real(path)))
}
