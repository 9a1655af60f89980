//! The git hook that checks each commit.

use anyhow::Result;
use tocopo_programs::git::Repository;

use super::ci::Release;
use super::files::{NewFiles, write_new};

const SCRIPT: &str = include_str!("pre-commit.sh");
const PRE_COMMIT_SETTINGS: &str = ".pre-commit-config.yaml";

/// Where the repository has hooks already, it says what to add to them.
pub fn install(files: &mut NewFiles, repository: &Repository, release: &Release) -> Result<()> {
    let mentions_us = |path: &std::path::Path| {
        tocopo_storage::text::read_to_string(path).is_ok_and(|text| text.contains("tocopo"))
    };
    let managed = repository.root.join(PRE_COMMIT_SETTINGS);
    let hook = repository.hooks_folder()?.map(|folder| folder.join("pre-commit"));
    match hook {
        _ if mentions_us(&managed) || hook.as_deref().is_some_and(mentions_us) => {
            files.note("Kept the hook that is there.".into());
        }
        _ if managed.exists() => {
            let entry = format!(
                "  - repo: {}\n    rev: {}\n    hooks:\n      - id: tocopo\n",
                release.address,
                Release::TAG
            );
            files.note(format!(
                "To check each commit, add this to `repos` in {PRE_COMMIT_SETTINGS}:\n\n{entry}\n"
            ));
            release.warn_if_unset(files);
        }
        Some(path) if path.symlink_metadata().is_err() => {
            let program = std::env::current_exe()?.to_string_lossy().replace('\'', r"'\''");
            let _script = write_new(&path, &SCRIPT.replace("PROGRAM", &program))?;
            #[cfg(unix)]
            _script.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            files.wrote(&path, "a hook that checks each commit in this clone");
        }
        _ => {
            files
                .note("To check each commit, add `tocopo check --diff HEAD` to your pre-commit hook.".into());
        }
    }
    Ok(())
}
