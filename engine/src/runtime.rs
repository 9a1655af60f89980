//! Finds the ONNX Runtime library, fetching it with pip the first time.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use ort::environment::Environment;
use parking_lot::Mutex;

use crate::EngineError;

const VERSION: &str = "1.32.0";

#[derive(Clone)]
pub struct Runtime(pub(crate) Environment);

impl Runtime {
    /// Loads `library`, or else the one that `TOCOPO_ONNXRUNTIME` or `ORT_DYLIB_PATH` names, or else
    /// the one installed with our wheel, or else the pinned release from the cache.
    ///
    /// A process has one runtime, so later calls give the first.
    pub fn load(library: Option<&Path>) -> Result<Self, EngineError> {
        static LOADED: Mutex<Option<Runtime>> = Mutex::new(None);
        match &mut *LOADED.lock() {
            Some(runtime) => Ok(runtime.clone()),
            none => Ok(none.insert(Self::open(library)?).clone()),
        }
    }

    fn open(library: Option<&Path>) -> Result<Self, EngineError> {
        let named = || {
            ["TOCOPO_ONNXRUNTIME", "ORT_DYLIB_PATH"].into_iter().find_map(std::env::var_os).map(PathBuf::from)
        };
        let library = match library.map(Path::to_owned).or_else(named).or_else(beside_executable) {
            Some(library) => library,
            None => pinned().map_err(|error| {
                EngineError::Runtime(format!(
                    "{error}; set TOCOPO_ONNXRUNTIME to use a library that you have"
                ))
            })?,
        };
        let builder = ort::init_from(&library)
            .map_err(|error| EngineError::Runtime(format!("{}: {error}", library.display())))?;
        Ok(Self(builder.with_telemetry(false).build()?))
    }
}

/// Where downloads are kept: `TOCOPO_CACHE`, or `tocopo` in the user's cache folder.
pub fn cache_folder() -> io::Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let users = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    variable("TOCOPO_CACHE")
        .or_else(|| Some(users()?.join("tocopo")))
        .ok_or_else(|| io::Error::other("there is no home folder; set TOCOPO_CACHE"))
}

fn pinned() -> io::Result<PathBuf> {
    let cache = cache_folder()?;
    let library = cache.join(format!("onnxruntime-{VERSION}{}", std::env::consts::DLL_SUFFIX));
    if library.exists() {
        return Ok(library);
    }
    eprintln!("fetching ONNX Runtime {VERSION} with pip, into {}", cache.display());
    let within = |error: io::Error| io::Error::other(format!("{}: {error}", cache.display()));
    let unpacked =
        std::fs::create_dir_all(&cache).and_then(|()| tempfile::tempdir_in(&cache)).map_err(within)?;
    let mut pip = Command::new("python3");
    pip.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--only-binary=:all:",
        "--target",
    ]);
    let output = pip.arg(unpacked.path()).arg(format!("onnxruntime=={VERSION}")).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run python3: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "pip failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    let found =
        in_packages(unpacked.path()).ok_or_else(|| io::Error::other("the wheel holds no libonnxruntime"))?;
    // A rename, so that another process sees all of the library or none.
    std::fs::rename(found, &library)?;
    Ok(library)
}

/// A wheel puts us in an environment's `bin`, and the `onnxruntime` that we depend on in its `lib`.
fn beside_executable() -> Option<PathBuf> {
    let executable = std::env::current_exe().ok()?.canonicalize().ok()?;
    let pythons = std::fs::read_dir(executable.parent()?.with_file_name("lib")).ok()?.flatten();
    pythons
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.path().join(name)))
        .find_map(|packages| in_packages(&packages))
}

/// The library in a folder of installed Python packages.
fn in_packages(packages: &Path) -> Option<PathBuf> {
    let mut files = std::fs::read_dir(packages.join("onnxruntime/capi")).ok()?.flatten();
    files
        .find(|file| file.file_name().to_string_lossy().starts_with("libonnxruntime."))
        .map(|file| file.path())
}
