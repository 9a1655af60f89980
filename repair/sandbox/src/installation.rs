//! Finds the folders that a Python program needs in order to run, without running it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Where `pip install --user` puts things.
pub fn user_base() -> Option<PathBuf> {
    let named = std::env::var_os("PYTHONUSERBASE").map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".local")))
}

/// The paths of the program, its interpreter and their packages. A folder that contains the home folder is
/// left out, because it would expose all of the user's files.
pub fn required_paths(program: &Path) -> Vec<PathBuf> {
    let mut required = RequiredPaths::default();
    required.add_program(program);
    for library in user_base().iter().flat_map(|base| libraries(base)) {
        required.add_packages(&library);
        required.paths.insert(library);
    }
    required
        .paths
        .into_iter()
        .filter(|path| !tocopo_programs::contains_home(path))
        .collect()
}

#[derive(Default)]
struct RequiredPaths {
    paths: BTreeSet<PathBuf>,
}

impl RequiredPaths {
    fn add_program(&mut self, program: &Path) {
        let Some(folder) = program.parent() else { return };
        if !program.is_file() || !self.paths.insert(program.into()) {
            return;
        }
        match (folder.file_name().and_then(|name| name.to_str()), folder.parent()) {
            (Some("bin"), Some(prefix)) => self.add_prefix(prefix),
            (Some("shims"), Some(pyenv)) if pyenv.join("versions").is_dir() => {
                self.paths.insert(pyenv.into());
            }
            _ => {}
        }
        if let Some(next) = program.read_link().ok().or_else(|| interpreter(program)) {
            self.add_program(&normalize(&folder.join(next)));
        }
    }

    fn add_prefix(&mut self, prefix: &Path) {
        let libraries = libraries(prefix);
        if let Ok(settings) = std::fs::read_to_string(prefix.join("pyvenv.cfg")) {
            self.paths.insert(prefix.into());
            let home = settings
                .lines()
                .find_map(|line| line.strip_prefix("home")?.trim().strip_prefix('='));
            if let Some(home) = home {
                self.add_program(&Path::new(home.trim()).join("python3"));
            }
        } else if libraries.iter().any(|library| library.join("os.py").exists()) {
            // The prefix may be `~/.local`, whose other folders hold data that Python does not need.
            self.paths
                .extend(["bin", "lib", "lib64", "include", "ssl"].map(|name| prefix.join(name)));
        }
        libraries.iter().for_each(|library| self.add_packages(library));
    }

    /// Adds the folders that `.pth` files name, which is how an editable install finds its source.
    fn add_packages(&mut self, library: &Path) {
        let packages = library.join("site-packages");
        for file in children(&packages).filter(|file| file.extension().is_some_and(|end| end == "pth")) {
            let text = std::fs::read_to_string(file).unwrap_or_default();
            let folders = text
                .lines()
                .map(|line| normalize(&packages.join(line.trim_end())));
            self.paths.extend(folders.filter(|folder| folder.exists()));
        }
    }
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The Python library folders under `prefix`, such as `lib/python3.13`.
fn libraries(prefix: &Path) -> Vec<PathBuf> {
    let is_python = |name: &str| name.starts_with("python3") || name.starts_with("pypy3");
    children(&prefix.join("lib"))
        .filter(|path| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(is_python)
        })
        .collect()
}

/// The program that a script's first line names.
fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(script)
        .ok()?
        .take(512)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start.strip_prefix("#!")?.lines().next()?.split_whitespace();
    match words.next()? {
        "/usr/bin/env" => tocopo_programs::find(words.find(|word| !word.starts_with('-'))?),
        program => Some(program.into()),
    }
}

fn normalize(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == std::path::Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
        plain
    })
}
