//! Runs untrusted code, such as a generated program or a project's tests, in a bubblewrap sandbox with no
//! network and with limits on time, memory, processes and output.

mod bubblewrap;
mod disk;
mod installation;
mod options;
mod outcome;
mod processes;
mod supervise;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};

use self::bubblewrap::{Bubblewrap, SandboxUser};
use self::disk::DiskUse;
pub use self::installation::required_paths;
pub use self::options::{ResourceLimits, SandboxOptions};
pub use self::outcome::{ExitReason, SandboxOutcome};
pub use self::supervise::interrupt;

const APPARMOR_REMEDY: &str = "AppArmor may be keeping bubblewrap from making namespaces, as it does from Ubuntu 24.04 on. Give \
    /usr/bin/bwrap a profile with the rule `userns,`, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`";

/// One command, and what it may see besides the system's own programs.
#[derive(Clone, Debug, Default)]
pub struct SandboxJob {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where it starts, as the command sees it.
    pub directory: PathBuf,
    /// Pass only scratch folders, because under root their owner is changed to the command's user.
    pub writable: Vec<Mount>,
    /// Paths to mount read-only. One that lies under a writable mount is hidden by it.
    pub readable: Vec<PathBuf>,
    /// Folders to mount read-only even though they lie under a writable mount.
    pub shared: Vec<PathBuf>,
    pub environment: Vec<(OsString, OsString)>,
}

#[derive(Clone, Debug)]
pub struct Mount {
    pub folder: PathBuf,
    /// Where the command sees it. Without confinement, that is always `folder`.
    pub seen_at: PathBuf,
}

impl SandboxJob {
    /// A command that starts in `folder`, and can write only there.
    pub fn new(command: impl IntoIterator<Item = impl AsRef<OsStr>>, folder: &Path) -> Self {
        Self {
            command: command.into_iter().map(|word| word.as_ref().into()).collect(),
            directory: folder.into(),
            writable: vec![Mount {
                folder: folder.into(),
                seen_at: folder.into(),
            }],
            ..Self::default()
        }
    }
}

/// Cheap to clone, and usable from many threads at once.
#[derive(Clone)]
pub struct Sandbox {
    pub limits: ResourceLimits,
    /// `None` if the user has opted out.
    bubblewrap: Option<Bubblewrap>,
    prlimit: Option<PathBuf>,
    readable: Vec<PathBuf>,
    environment: Vec<(OsString, OsString)>,
    python: Arc<OnceLock<Result<PythonInstallation>>>,
}

struct PythonInstallation {
    program: PathBuf,
    installation: Vec<PathBuf>,
}

impl Sandbox {
    fn open(options: &SandboxOptions) -> Result<Self> {
        let unconfined = Self {
            limits: options.limits(),
            bubblewrap: None,
            prlimit: tocopo_programs::find("prlimit"),
            readable: options.readable()?,
            environment: options.environment()?,
            python: Arc::default(),
        };
        if options.no_sandbox {
            return Ok(unconfined);
        }
        unconfined.confine().map_err(|error| {
            let remedy = if is_barred_by_apparmor(&error) { APPARMOR_REMEDY } else { "Install bubblewrap" };
            anyhow!("no sandbox is available: {error:#}\n{remedy}, or pass --no-sandbox to run the code with all of your own rights.")
        })
    }

    /// Finds a way to confine a command that works on this machine.
    fn confine(self) -> Result<Self> {
        let program = tocopo_programs::find("bwrap").context("`bwrap` is not on the PATH")?;
        ensure!(
            self.prlimit.is_some(),
            "`prlimit`, of util-linux, is not on the PATH"
        );
        let usage = Command::new(&program)
            .arg("--help")
            .output()
            .context("cannot run `bwrap`")?
            .stdout;
        let attempt = |user| {
            let bubblewrap = Some(Bubblewrap {
                program: program.clone(),
                user,
                can_size_tmpfs: String::from_utf8_lossy(&usage).contains("--size"),
            });
            let sandbox = Self {
                bubblewrap,
                ..self.clone()
            };
            let trial = Self {
                limits: ResourceLimits::default(),
                ..sandbox.clone()
            };
            let outcome = trial.run(&SandboxJob::new(["/bin/sh", "-c", ":"], scratch_folder()?.path()))?;
            ensure!(
                outcome.passed(),
                "`bwrap` {}: {}",
                outcome.exit_reason,
                outcome.stderr.trim()
            );
            Ok(sandbox)
        };
        if rustix::process::geteuid().is_root() {
            attempt(SandboxUser::Nobody).or_else(|_| attempt(SandboxUser::Caller))
        } else {
            attempt(SandboxUser::Caller)
        }
    }

    pub fn is_confined(&self) -> bool {
        self.bubblewrap.is_some()
    }

    /// Fails only if the command cannot be started or supervised. A command that fails or passes a limit
    /// still gives an outcome.
    pub fn run(&self, job: &SandboxJob) -> Result<SandboxOutcome> {
        let limited: Vec<OsString> = self
            .rlimits()
            .into_iter()
            .chain(job.command.iter().cloned())
            .collect();
        let (program, arguments) = limited.split_first().context("there is no command to run")?;
        let home = scratch_folder()?;
        let mut command = match &self.bubblewrap {
            Some(bubblewrap) => {
                let mut command = bubblewrap.command(job, &self.readable, &self.limits, home.path())?;
                command
                    .arg(program)
                    .env_clear()
                    .envs([("HOME", "/tmp"), ("TMPDIR", "/tmp")]);
                command
            }
            None => {
                let mut command = Command::new(program);
                command.current_dir(&job.directory);
                command
                    .env_clear()
                    .envs([("HOME", home.path()), ("TMPDIR", home.path())]);
                command
            }
        };
        command
            .args(arguments)
            .envs(self.environment.iter().chain(&job.environment).cloned());
        let written = job
            .writable
            .iter()
            .map(|mount| mount.folder.clone())
            .chain([home.path().into()]);
        supervise::run(
            command,
            &self.limits,
            DiskUse::watch(written.collect()),
            self.is_confined(),
        )
    }

    /// Runs a program as `main.py` in an empty folder, with the `python3` on the PATH.
    pub fn run_python(&self, program: &str) -> Result<SandboxOutcome> {
        let python = self
            .python
            .get_or_init(find_python)
            .as_ref()
            .map_err(|error| anyhow!("{error:#}"))?;
        let scratch = scratch_folder()?;
        let folder = scratch.path().join("program");
        std::fs::create_dir(&folder)?;
        std::fs::write(folder.join("main.py"), program).context("cannot write main.py")?;
        // A fixed place keeps tracebacks the same from run to run.
        let seen_at = if self.is_confined() {
            "/tmp/program".into()
        } else {
            folder.clone()
        };
        self.run(&SandboxJob {
            command: vec![python.program.clone().into(), "-B".into(), "main.py".into()],
            directory: seen_at.clone(),
            writable: vec![Mount { folder, seen_at }],
            readable: python.installation.clone(),
            ..SandboxJob::default()
        })
    }

    /// The value that a command gets for a variable, unless its job says otherwise.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment
            .iter()
            .rfind(|(known, _)| known == name)
            .map(|(_, value)| value.as_os_str())
    }

    /// The `prlimit` command line that sets the kernel's limits for the command that follows it.
    fn rlimits(&self) -> Vec<OsString> {
        let Some(prlimit) = &self.prlimit else {
            return Vec::new();
        };
        let ResourceLimits {
            memory_bytes,
            processes,
            ..
        } = self.limits;
        let mut words = vec![
            "--core=0".into(),
            format!("--data={memory_bytes}"),
            format!("--fsize={memory_bytes}"),
        ];
        // Outside a user namespace, the kernel would count all of the user's other processes too.
        words.extend(self.is_confined().then(|| format!("--nproc={processes}")));
        words.push("--".into());
        [prlimit.into()]
            .into_iter()
            .chain(words.into_iter().map(OsString::from))
            .collect()
    }
}

/// These are what bubblewrap says when it gets a namespace without the rights in it.
fn is_barred_by_apparmor(error: &anyhow::Error) -> bool {
    let said = format!("{error:#}");
    [
        "setting up uid map: Permission denied",
        "RTM_NEWADDR: Operation not permitted",
    ]
    .iter()
    .any(|sign| said.contains(sign))
}

/// A temporary folder that only its owner can enter.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let parent = std::env::temp_dir();
    (parent.canonicalize())
        .and_then(|parent| {
            tempfile::Builder::new()
                .prefix("tocopo-")
                .permissions(private)
                .tempdir_in(parent)
        })
        .with_context(|| format!("cannot make a folder in {}", parent.display()))
}

/// Asks the interpreter where it is, since the one on the PATH may be a version manager's slow script.
fn find_python() -> Result<PythonInstallation> {
    let mut launcher = tocopo_programs::command("python3")?;
    launcher.args(["-I", "-S", "-c", "import sys; print(sys.executable, end='')"]);
    let program = PathBuf::from(String::from_utf8(tocopo_programs::output(&mut launcher)?)?);
    Ok(PythonInstallation {
        installation: required_paths(&program),
        program,
    })
}
