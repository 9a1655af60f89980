//! Code that must stay out of training: projects reserved for evaluation, and copies of other projects.

/// Projects kept for outside evaluation, by the names of their distributions and of their packages.
const RESERVED: [&str; 14] = [
    "scrapy",
    "beets",
    "celery",
    "kombu",
    "tornado",
    "werkzeug",
    "fonttools",
    "meson",
    "mesonbuild",
    "networkx",
    "scikit-image",
    "skimage",
    "electrum",
    "kivy",
];

/// Folders that hold copies of other projects, which may be reserved or in another split.
const VENDORED: [&str; 9] = [
    "vendor",
    "vendored",
    "extern",
    "external",
    "externals",
    "third_party",
    "thirdparty",
    "site-packages",
    "bundled",
];

pub fn is_reserved(project: &str) -> bool {
    RESERVED.contains(&project.to_lowercase().as_str())
}

/// Whether a file is part of a copy of another project.
pub fn is_vendored_or_reserved(path: &str) -> bool {
    let mut parts = path
        .split('/')
        .map(|part| part.trim_end_matches(".py").trim_matches('_').to_lowercase());
    parts.any(|part| is_reserved(&part) || VENDORED.contains(&part.as_str()))
}
