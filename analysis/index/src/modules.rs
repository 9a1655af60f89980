//! Which file an import means.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::INSTALLED;

/// Folders that projects put on the import path, whoever imports.
const SOURCE_ROOTS: [&str; 3] = ["", "src", "lib"];

/// A module or a package, as its path from the project's root without an extension or `__init__`.
pub(crate) type ModulePath = String;

pub(crate) struct Modules {
    /// A folder with no `__init__.py` is a package with no file.
    files: FxHashMap<ModulePath, Option<usize>>,
    /// The regular packages that are in no other, by name.
    top_level: FxHashMap<String, Vec<ModulePath>>,
    packages: FxHashSet<ModulePath>,
}

pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn join(folder: &str, name: &str) -> ModulePath {
    if folder.is_empty() {
        name.into()
    } else {
        [folder, "/", name].concat()
    }
}

impl Modules {
    pub fn new<'a>(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut files = FxHashMap::default();
        let mut packages = FxHashSet::default();
        for (file, path) in paths.enumerate() {
            let Some((stem, extension @ ("py" | "pyi"))) = path.rsplit_once('.') else {
                continue;
            };
            let is_package = stem.rsplit('/').next() == Some("__init__");
            let module = if is_package { folder_of(stem) } else { stem };
            packages.extend(is_package.then(|| module.to_owned()));
            // A stub stands in only where there is no code.
            let known = files.entry(module.to_owned()).or_insert(None);
            if known.is_none() || extension == "py" {
                *known = Some(file);
            }
            let mut folder = folder_of(module);
            while !folder.is_empty() && !files.contains_key(folder) {
                files.insert(folder.to_owned(), None);
                folder = folder_of(folder);
            }
        }
        let mut top_level = FxHashMap::<_, Vec<_>>::default();
        for package in packages
            .iter()
            .filter(|package| !packages.contains(folder_of(package)) && !package.starts_with(INSTALLED))
        {
            let name = package.rsplit('/').next().unwrap_or(package);
            top_level
                .entry(name.to_owned())
                .or_default()
                .push(package.clone());
        }
        Self {
            files,
            top_level,
            packages,
        }
    }

    pub fn exists(&self, module: &str) -> bool {
        self.files.contains_key(module)
    }

    pub fn file(&self, module: &str) -> Option<usize> {
        *self.files.get(module)?
    }

    /// The module that `import name` means in the file at `importer`.
    ///
    /// The project's own comes before an installed one. A folder with no code of its own gives way to both that and
    /// the standard library, as it does in Python.
    pub fn top_level(&self, name: &str, importer: &str, is_standard: bool) -> Option<ModulePath> {
        let mut root = folder_of(importer);
        while !root.is_empty() && self.packages.contains(root) {
            root = folder_of(root);
        }
        let near = || {
            [root]
                .into_iter()
                .chain(SOURCE_ROOTS)
                .map(|root| join(root, name))
        };
        if let Some(module) = near().find(|module| self.file(module).is_some()) {
            return Some(module);
        }
        match self.top_level.get(name).map(Vec::as_slice) {
            _ if is_standard => None,
            Some([only]) => Some(only.clone()),
            _ => {
                let installed = join(INSTALLED, name);
                let has_code = self.file(&installed).map(|_| installed.clone());
                has_code.or_else(|| near().chain([installed]).find(|module| self.exists(module)))
            }
        }
    }
}
