//! Walks a folder for its Python files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder, WalkState};
use parking_lot::Mutex;
use tocopo_programs::git::{self, Repository};

use super::{Exclusion, LeftOut, Origin, by_name, by_place, is_python, tool_folder};
use crate::project::Projects;

#[derive(Default)]
pub struct Walk {
    /// A path that could not be read is here too, so that reading it gives the error.
    pub files: Vec<PathBuf>,
    left_out: Vec<LeftOut>,
    entered: Vec<PathBuf>,
}

impl Walk {
    /// Links to folders are not followed, so there are no loops.
    pub fn of(folder: &Path, projects: &Projects) -> Self {
        // Ignore files above a repository's root do not hold in it, and outside one only those in the folder do.
        let in_repository = git::root_of(folder).is_some();
        let mut builder = WalkBuilder::new(folder);
        builder
            .hidden(false)
            .require_git(in_repository)
            .parents(in_repository)
            .git_global(in_repository);
        let walk = Mutex::new(Self::default());
        let tracked = std::thread::scope(|threads| {
            let tracked = threads.spawn(|| in_repository.then(|| tracked_but_ignored(folder)).flatten());
            builder
                .build_parallel()
                .run(|| Box::new(|entry| visit(entry, &walk, projects)));
            tracked.join().ok().flatten().unwrap_or_default()
        });
        let mut walk = walk.into_inner();
        for path in tracked
            .into_iter()
            .filter(|path| path.is_file() && is_python(path))
        {
            walk.add(by_place(&path, folder, Origin::Walk, projects), path);
        }
        walk
    }

    fn add(&mut self, exclusion: Option<Exclusion>, path: PathBuf) {
        match exclusion {
            Some(reason) => self.left_out.push(LeftOut { path, reason }),
            None => self.files.push(path),
        }
    }

    /// Each Python file and each folder that it passed over. It reads the folders again, for what is ignored.
    pub fn left_out(&self) -> Vec<LeftOut> {
        let known = self
            .left_out
            .iter()
            .map(|left_out| &left_out.path)
            .chain(&self.files)
            .chain(&self.entered);
        let known = HashSet::<&PathBuf>::from_iter(known);
        let entries = self
            .entered
            .iter()
            .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let unseen = entries.filter(|entry| !known.contains(&entry.path()));
        let ignored = unseen
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()) || is_python(&entry.path()));
        let ignored = ignored.map(|entry| LeftOut {
            path: entry.path(),
            reason: Exclusion::Ignored,
        });
        ignored.chain(self.left_out.iter().cloned()).collect()
    }
}

fn visit(entry: Result<DirEntry, ignore::Error>, walk: &Mutex<Walk>, projects: &Projects) -> WalkState {
    match entry {
        Ok(entry) if entry.depth() == 0 => walk.lock().entered.push(entry.into_path()),
        Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {
            let exclusion =
                tool_folder(entry.path(), Origin::Walk).or_else(|| by_name(entry.path(), true, projects));
            if exclusion.is_some() {
                walk.lock().add(exclusion, entry.into_path());
                return WalkState::Skip;
            }
            walk.lock().entered.push(entry.into_path());
        }
        Ok(entry) if is_python(entry.path()) => {
            let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
            let exclusion = by_name(entry.path(), false, projects)
                .or_else(|| (!is_file).then(|| by_kind(entry.path()))?);
            walk.lock().add(exclusion, entry.into_path());
        }
        Ok(_) => {}
        Err(error) => walk.lock().files.extend(unreadable(&error)),
    }
    WalkState::Continue
}

/// A pipe or a device could block for ever. A file that we may not look at stays, to be reported.
pub(super) fn by_kind(path: &Path) -> Option<Exclusion> {
    match path.metadata() {
        Ok(target) => (!target.is_file()).then_some(Exclusion::NotAFile),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => None,
        Err(_) if path.is_symlink() => Some(Exclusion::NotAFile),
        Err(_) => Some(Exclusion::NotCheckedOut),
    }
}

/// As in git, an ignore file does not hold for these. Where git cannot be run, none are known.
fn tracked_but_ignored(folder: &Path) -> Option<Vec<PathBuf>> {
    let real = dunce::canonicalize(folder).ok()?;
    let tracked = Repository::around(folder).ok()?.tracked_but_ignored().ok()?;
    Some(
        tracked
            .iter()
            .filter_map(|path| Some(folder.join(path.strip_prefix(&real).ok()?)))
            .collect(),
    )
}

/// The path that an error kept us from reading. A faulty line in an ignore file has none.
fn unreadable(error: &ignore::Error) -> Option<PathBuf> {
    match error {
        ignore::Error::WithDepth { err, .. } => unreadable(err),
        ignore::Error::WithPath { path, err } if err.is_io() => Some(path.clone()),
        _ => None,
    }
}
