//! Java source: each method with a body, as code2seq's paths, with its name as the output.

mod method;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use tocopo_storage::text;
use tree_sitter::{Node, Parser};

use self::method::JavaMethod;
use crate::paths::PathOptions;
use crate::source_record::{Converted, SourceRecord, SourceRecords};
use crate::{input, parallel};

pub fn read(path: &Path, path_options: PathOptions) -> Result<SourceRecords> {
    let files = parallel::map(input::files(path, ".java")?.into_iter(), move |file| {
        records(&file, path_options)
    });
    Ok(Box::new(files.flat_map(|records| match records {
        Ok(records) => records.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })))
}

fn records(file: &Path, path_options: PathOptions) -> Result<Vec<SourceRecord>> {
    let bytes = text::read(file)?;
    // Old files are often Latin-1, which matters only in comments and strings.
    let source = String::from_utf8_lossy(&bytes)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_java::LANGUAGE.into())?;
    let tree = parser.parse(&source, None).context("the parser gave up")?;
    let at = |node: Node| format!("{}:{}", file.display(), node.start_position().row + 1);
    let root = tree.root_node();
    if root.has_error() {
        let error = descendants(root)
            .find(|node| node.is_error() || node.is_missing())
            .unwrap_or(root);
        return Ok(vec![SourceRecord::new(at(error), || {
            Err(anyhow!("the Java parser cannot read this line"))
        })]);
    }
    let has_body =
        |node: &Node| node.kind() == "method_declaration" && node.child_by_field_name("body").is_some();
    let records = descendants(root).filter(has_body).filter_map(|node| {
        let name = node.child_by_field_name("name")?;
        let method = JavaMethod::new(node, source.get(name.byte_range())?, &source);
        let record = SourceRecord::new(at(name), move || {
            Ok(method
                .paths()
                .map_or(Converted::Skipped("too many paths"), |paths| {
                    path_options.example(&method.name, paths)
                }))
        });
        Some(record.in_split_group(source.as_bytes()))
    });
    Ok(records.collect())
}

/// `root` and all below it, in the order of the source.
fn descendants(root: Node) -> impl Iterator<Item = Node> {
    let mut cursor = root.walk();
    std::iter::successors(Some(root), move |_| {
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                cursor.goto_parent().then_some(())?;
            }
        }
        Some(cursor.node())
    })
}
