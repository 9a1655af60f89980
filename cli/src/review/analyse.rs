//! Reviews a pull or merge request's files as they are at its head, whatever is checked out.
//!
//! The checkout gives the settings and the baseline, and the index has the files of it that did not change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tocopo_programs::git::Repository;

use super::{ChangedFile, Host, ReviewOptions};
use crate::analyser::{Analyser, FileResult};
use crate::check::{is_python, is_tool_folder};
use crate::index::{OldVersion, ProjectTree};
use crate::project::{Project, Projects, relative};
use crate::report::{CheckedFile, Report};
use crate::source::DecodedFile;

/// The report, and how many findings the baseline left out.
pub fn analyse(host: &impl Host, files: &[ChangedFile], options: &ReviewOptions) -> Result<(Report, usize)> {
    let projects = Projects::new(options.overrides.clone())?;
    let analyser = options.analyser.open()?;
    let repository = Repository::around(&projects.current_folder).ok();
    let root = repository
        .as_ref()
        .map_or(&projects.current_folder, |repository| &repository.root);
    // The clone saves requests, where it is deep enough.
    let content = |commit: &str, path: &str| {
        let cloned = repository
            .as_ref()
            .and_then(|repository| repository.file_at(commit, Path::new(path)).ok());
        cloned.map_or_else(|| host.content(commit, path), Ok)
    };
    let base = host.merge_base()?;

    // Even a project that has no changed file of its own may call into one that is nested in it.
    let outermost = projects.of(&root.join("pyproject.toml"))?;
    let mut by_root = BTreeMap::from([(outermost.root.clone(), outermost)]);
    let mut changed = Vec::new();
    for ChangedFile { path, old_path, .. } in files.iter().filter(|file| is_python(Path::new(&file.path))) {
        let location = root.join(path);
        let project = projects.of(&location)?;
        if !project.excludes(&location, false) && !Path::new(path).iter().any(is_tool_folder) {
            let old = old_path.as_deref().map(|path| content(&base, path)).transpose()?;
            changed.push(Versions {
                location,
                new: content(host.head(), path)?,
                old,
            });
            by_root.insert(project.root.clone(), project);
        }
    }
    let request = Request {
        projects: &projects,
        analyser: &*analyser,
        changed: &changed,
        at_head: &|location| content(host.head(), &relative(location, root)),
    };
    let mut report = Report {
        model: analyser.model().clone(),
        files: Vec::new(),
    };
    let mut known = 0;
    for project in by_root.values().filter(|_| !changed.is_empty()) {
        analyser.warn_of_high_setting(&project.settings);
        let mut checked = request.review(project)?;
        checked.iter_mut().for_each(|file| file.rename(root));
        known += project.baseline()?.apply(&mut checked);
        report.files.extend(checked);
    }
    Ok((report, known))
}

/// A changed file.
struct Versions {
    location: PathBuf,
    new: Vec<u8>,
    old: Option<Vec<u8>>,
}

struct Request<'a> {
    projects: &'a Projects,
    analyser: &'a dyn Analyser,
    changed: &'a [Versions],
    at_head: &'a dyn Fn(&Path) -> Result<Vec<u8>>,
}

impl Request<'_> {
    /// The project's changed files, and those of its others that call what the request changed.
    fn review(&self, project: &Project) -> Result<Vec<CheckedFile>> {
        let is_own = |location: &Path| {
            self.projects
                .of(location)
                .is_ok_and(|other| other.root == project.root)
        };
        let mut tree = ProjectTree::read(project, std::iter::empty(), self.projects);
        let mut old = Vec::new();
        for file in self
            .changed
            .iter()
            .filter(|file| file.location.starts_with(&project.root) || is_own(&file.location))
        {
            let name = project.name_of(&file.location);
            tree.replace(name.clone(), file.location.clone(), file.new.clone());
            old.push((name, file.old.clone()));
        }
        let mut index = tree.index(&old, None)?;

        // The checkout may be of a later commit, with other versions of the callers or with new ones.
        let is_caller = |&(name, location): &(&str, &Path)| {
            !index.stale_callers(name).is_empty()
                && is_own(location)
                && old.iter().all(|(changed, _)| changed != name)
        };
        let at_head = |(_, location): (_, &Path)| {
            let new = (self.at_head)(location).ok()?;
            Some(Versions {
                location: location.into(),
                old: Some(new.clone()),
                new,
            })
        };
        let callers = Vec::from_iter(tree.files().filter(is_caller).filter_map(at_head));
        if !callers
            .iter()
            .all(|file| tree.matches(&project.name_of(&file.location), &file.new))
        {
            for file in &callers {
                tree.replace(
                    project.name_of(&file.location),
                    file.location.clone(),
                    file.new.clone(),
                );
            }
            index = tree.index(&old, None)?;
        }

        let review = |Versions { location, new, old }: &Versions| {
            let name = project.name_of(location);
            let (result, decoded) = match DecodedFile::new(new.clone()) {
                Err(error) => (FileResult::failed(error), None),
                Ok(file) => {
                    let source = index.source_file(name.clone(), &file.text, OldVersion::of(old.as_deref()));
                    (
                        self.analyser.review(&project.settings, vec![source])?.remove(0),
                        Some(file),
                    )
                }
            };
            Ok(CheckedFile::new(location, name, result, decoded))
        };
        self.changed
            .iter()
            .filter(|file| is_own(&file.location))
            .chain(&callers)
            .map(review)
            .collect()
    }
}
