//! Questions about a SQLite database. A query is right if it gives the reference's rows.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tocopo_datasets::Split;
use tocopo_storage::text;

use crate::problem::{BenchmarkProblem, Language, Question};
use crate::{python, read_records};

#[derive(Deserialize)]
struct SqlProblem {
    id: String,
    split: Split,
    question: String,
    query: String,
    /// Whether the order of the rows matters.
    #[serde(default)]
    ordered: bool,
}

pub fn read(path: &Path) -> Result<Vec<BenchmarkProblem>> {
    let script = text::read_to_string(&path.with_file_name("database.sql"))?;
    let script = script.as_str();
    let prelude = format!(
        "{}\nDATABASE = {}\n",
        include_str!("sql.py"),
        python::literal(script)
    );
    let schema = schema(script);
    read_records(
        path,
        |SqlProblem {
             id,
             split,
             question,
             query,
             ordered,
         }| {
            let text = Vec::from_iter(question.split_whitespace()).join(" ");
            let query = query.trim_end_matches([';', ' ']);
            let ordered = if ordered { "True" } else { "False" };
            Ok(BenchmarkProblem {
                id,
                split,
                question: Question {
                    language: Language::Sql,
                    prompt: format!("{schema}\n-- {text}\nSELECT"),
                    request: format!("{schema}\nWrite a SQLite query for this: {text}"),
                    head: "SELECT".into(),
                    prelude: prelude.clone(),
                    setup: String::new(),
                    probe: Some("rows(DATABASE, QUERY)".into()),
                    text,
                },
                tests: format!(
                    "assert agree(DATABASE, QUERY, {}, {ordered})",
                    python::literal(query)
                ),
                reference: query.into(),
                wrong: format!("SELECT * FROM ({query}) LIMIT -1 OFFSET 1"),
            })
        },
    )
}

/// The statements of `script` that create tables.
fn schema(script: &str) -> String {
    let code: Vec<&str> = script
        .lines()
        .filter(|line| !line.trim_start().starts_with("--"))
        .collect();
    let code = code.join("\n");
    let tables = code
        .split(';')
        .map(str::trim)
        .filter(|part| part.to_uppercase().starts_with("CREATE TABLE"));
    tables.flat_map(|table| [table, ";\n"]).collect()
}
