//! Drives `convert` as its command line does, on files in a temporary folder.

mod formats;
mod java;
mod options;
mod store;

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;
use tocopo_datasets::{ConvertArguments, Dataset, Split};
use tocopo_graph::{Element, Example};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    convert: ConvertArguments,
}

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Gzipped, if `name` says so.
    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = fs::File::create(self.path(name)).unwrap();
        if name.ends_with(".gz") {
            GzEncoder::new(file, Compression::fast())
                .write_all(text.as_bytes())
                .unwrap();
        } else {
            file.write_all(text.as_bytes()).unwrap();
        }
    }

    /// `@name` in `arguments` is a path in this folder. The data set goes to `@out`.
    fn convert(&self, arguments: &str) -> Result<Dataset> {
        let resolve = |word: &str| word.strip_prefix('@').map_or(word.into(), |name| self.path(name));
        Command::try_parse_from(format!("convert {arguments} --out @out").split(' ').map(resolve))?
            .convert
            .run()?;
        Dataset::open(&self.path("out"))
    }

    fn test_examples(&self, arguments: &str) -> Vec<Example> {
        examples(&self.convert(arguments).unwrap(), Split::Test)
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, message: &str) {
        let error = format!("{:#}", self.convert(arguments).unwrap_err());
        assert!(error.contains(message), "{error:?} lacks {message:?}");
    }
}

fn examples(dataset: &Dataset, split: Split) -> Vec<Example> {
    dataset
        .examples(split)
        .unwrap()
        .map(|stored| stored.unwrap().example)
        .collect()
}

/// A node with a feature is starred.
fn labels(example: &Example) -> String {
    let nodes = example.graph.nodes.iter();
    spaced(nodes.map(|node| format!("{}{}", node.label, "*".repeat(node.features.len()))))
}

fn kinds(example: &Example) -> String {
    spaced(example.graph.nodes.iter().map(|node| node.kind.to_string()))
}

fn edges(example: &Example) -> String {
    spaced(
        example
            .graph
            .edges
            .iter()
            .map(|edge| format!("{}-{}-{}", edge.src, edge.kind, edge.dst)),
    )
}

fn output(example: &Example) -> String {
    spaced(example.output.iter().map(|element| match element {
        Element::Token(token) => token.to_string(),
        Element::Pointer(node) => format!("->{node}"),
        Element::Class(class) => format!("<{class}>"),
    }))
}

fn spaced(words: impl Iterator<Item = String>) -> String {
    words.collect::<Vec<_>>().join(" ")
}
