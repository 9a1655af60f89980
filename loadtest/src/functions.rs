//! Real functions from a folder. Each can be salted with a comment, so that no cache has seen its text.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use tocopo_api::File;
use tocopo_python::{Function, LineIndex, Module, Role};
use tocopo_rules::{SampleDraw, Task, TaskOptions};

/// The Python files under `folder` that can be read as text, in a shuffled order that is always the same.
pub fn files(folder: &Path) -> Result<Vec<File>> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.parents(false)
        .sort_by_file_path(Path::cmp)
        .filter_entry(|entry| entry.file_name() != "site-packages");
    let mut files = Vec::new();
    for entry in walk.build() {
        let path = entry
            .with_context(|| format!("cannot read {}", folder.display()))?
            .into_path();
        if path.extension().is_some_and(|extension| extension == "py")
            && let Ok(bytes) = std::fs::read(&path)
            && let Ok(source) = tocopo_python::decode(&bytes)
        {
            files.push(File {
                path: path.display().to_string(),
                source: source.into(),
                ..File::default()
            });
        }
    }
    files.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    Ok(files)
}

/// A function with room for a comment line before its body. A comment changes no answer, and its
/// fixed width changes no position.
#[derive(Clone)]
pub struct Snippet {
    header: String,
    body: String,
}

impl Snippet {
    /// `None` for a function on one line.
    fn new(function: &Function) -> Option<Self> {
        let first = function.tree()[function.tree().child(0, Role::Body)?].span;
        let (header, body) = function
            .source()
            .split_at(LineIndex::new(function.source()).whole_lines(first).start);
        let snippet = Self {
            header: header.into(),
            body: body.into(),
        };
        (!header.is_empty() && Function::parse(&snippet.salted(0)).ok()?.same_code(function))
            .then_some(snippet)
    }

    pub fn salted(&self, salt: u64) -> String {
        format!("{}# {salt:016x}\n{}", self.header, self.body)
    }
}

/// A random sample of up to `count` inputs for `task`.
pub fn sample(files: &[File], task: Task, count: usize) -> Result<Vec<Snippet>> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut sources: Vec<&str> = Vec::new();
    for File { source, .. } in files {
        sources.extend(
            Module::split(source)
                .definitions
                .iter()
                .map(|definition| &source[definition.span.range()]),
        );
    }
    sources.shuffle(&mut rng);
    let input = |source: &str| {
        let function = Function::parse(source).ok()?;
        if task
            .build_input(function.clone(), &TaskOptions::default())
            .is_ok()
        {
            return Snippet::new(&function);
        }
        // The task cannot read a plain function. Its sampler prepares one, for example by masking an
        // exception.
        let draw = SampleDraw {
            context: &Default::default(),
            rng: &mut rng,
            buggy: false,
            dense: None,
            prior: None,
            other: &mut || None,
        };
        let sample = task.suits(&function).then(|| task.sample(&function, draw))??;
        Snippet::new(&Function::parse(&sample.source).ok()?)
    };
    let snippets: Vec<Snippet> = sources.into_iter().filter_map(input).take(count).collect();
    ensure!(
        !snippets.is_empty(),
        "no function in the {} Python files suits `{}`",
        files.len(),
        task.name()
    );
    Ok(snippets)
}
