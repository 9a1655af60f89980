//! Finds the ONNX Runtime library, fetching it with pip the first time.

use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, ensure};
use ort::environment::Environment;
use parking_lot::Mutex;

use crate::EngineError;

/// The release that is fetched, and the SHA-256 of its library for each kind of processor, as its wheels record them.
const PINNED: (&str, &[&str]) = cfg_select! {
    // Later releases have no wheel for Intel Macs, or for macOS 13.
    target_os = "macos" => ("1.23.2", &[
        "479e976d03fadcd1b408a2cf419f32fc25062df6a23d6f4fec28f35805b5a013",
        "480790a978a48ad3e06ce86b6025e037bd70221637f5c104a8dde19617364cf4",
    ]),
    windows => ("1.32.0", &["443c0065fcdba17618ddef05050308f4b471893c5c7da0337d6957c9073ad8a7"]),
    _ => ("1.32.0", &[
        "6c1585d1bbf45b0712ea4a21b705c5fcb4ba04ff2e30f1fbf81a49faf658638f",
        "49852228a93995158b2a813d4df487d47a1b76b0eaa894507ef49e91b6d7954a",
    ]),
};
const VERSION: &str = PINNED.0;

#[derive(Clone)]
pub struct Runtime(pub(crate) Environment);

impl Runtime {
    /// ONNX Runtime starts its telemetry as it loads, before it can be told not to, unless it finds this variable.
    /// A program calls this first of all, since the environment may only change while there is one thread.
    #[expect(unsafe_code)]
    pub fn disable_telemetry() {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") }
    }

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
            let values = ["TOCOPO_ONNXRUNTIME", "ORT_DYLIB_PATH"]
                .into_iter()
                .filter_map(std::env::var_os);
            values
                .map(PathBuf::from)
                .find(|path| !path.as_os_str().is_empty())
        };
        let library = match library
            .map(Path::to_owned)
            .or_else(named)
            .or_else(beside_executable)
        {
            Some(library) => library,
            None => pinned().map_err(|error| {
                EngineError::Runtime(format!(
                    "{error:#}; set TOCOPO_ONNXRUNTIME to use a library that you have"
                ))
            })?,
        };
        let builder = ort::init_from(&library)
            .map_err(|error| EngineError::Runtime(format!("{}: {error}", library.display())))?;
        Ok(Self(builder.with_telemetry(false).build()?))
    }
}

fn pinned() -> anyhow::Result<PathBuf> {
    let cache = tocopo_programs::cache_folder()?;
    let library = cache.join(format!("onnxruntime-{VERSION}{}", std::env::consts::DLL_SUFFIX));
    if is_pinned(&library) {
        return Ok(library);
    }
    eprintln!(
        "fetching ONNX Runtime {VERSION} with pip, into {}",
        cache.display()
    );
    let unpacked = std::fs::create_dir_all(&cache).and_then(|()| tempfile::tempdir_in(&cache));
    let unpacked = unpacked.with_context(|| cache.display().to_string())?;
    let mut pip = tocopo_programs::pip("install")?;
    // Only the library is taken, so it does not matter whether this machine's Python has a wheel.
    pip.args(["--python-version", "3.12", "--no-compile", "--target"])
        .arg(unpacked.path())
        .arg(format!("onnxruntime=={VERSION}"));
    tocopo_programs::output(&mut pip).context("pip failed")?;
    let found = in_packages(unpacked.path()).context("the wheel holds no libonnxruntime")?;
    ensure!(
        is_pinned(&found),
        "the library that pip gave is not the one that this release pins"
    );
    // A rename, so that another process sees all of the library or none.
    std::fs::rename(found, &library)?;
    Ok(library)
}

/// A library that is cut short would kill the process that loads it.
fn is_pinned(library: &Path) -> bool {
    tocopo_storage::file_sha256(library).is_ok_and(|hash| PINNED.1.contains(&hash.as_str()))
}

/// A wheel puts us in an environment's `bin`, and the `onnxruntime` that we depend on in its `lib`. On Windows
/// those are `Scripts` and `Lib`, or for one user's packages `Scripts` and `site-packages`.
fn beside_executable() -> Option<PathBuf> {
    let executable = std::env::current_exe().ok()?.canonicalize().ok()?;
    let environment = executable.parent()?.parent()?;
    let pythons = std::fs::read_dir(environment.join("lib"))
        .into_iter()
        .flatten()
        .flatten();
    let on_windows = [environment.join("Lib"), environment.into()]
        .into_iter()
        .filter(|_| cfg!(windows));
    pythons
        .map(|python| python.path())
        .chain(on_windows)
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
        .find_map(|packages| in_packages(&packages))
}

/// The library in a folder of installed Python packages.
fn in_packages(packages: &Path) -> Option<PathBuf> {
    let is_library = |name: &str| name.starts_with("libonnxruntime.") || name == "onnxruntime.dll";
    let mut files = std::fs::read_dir(packages.join("onnxruntime/capi"))
        .ok()?
        .flatten();
    files
        .find(|file| is_library(&file.file_name().to_string_lossy()))
        .map(|file| file.path())
}
