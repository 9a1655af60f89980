//! GREAT's variable-misuse graphs, one to a line.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tocopo_graph::{Edge, Element, Graph, NodeIndex, REPAIR_CANDIDATE, Text};
use tocopo_storage::text;

use crate::graph_ext::GraphExt;
use crate::source_record::{self, Converted, SourceRecords};

#[derive(Deserialize)]
struct GreatRecord {
    source_tokens: Vec<Text>,
    edges: Vec<(NodeIndex, NodeIndex, IgnoredAny, Text)>,
    has_bug: bool,
    error_location: NodeIndex,
    repair_targets: Vec<usize>,
    /// Indices, with stray strings among them.
    repair_candidates: Vec<Value>,
}

pub fn read(path: &Path) -> Result<SourceRecords> {
    Ok(source_record::each(text::lines(path)?, |line| {
        convert(text::parse_record(line)?)
    }))
}

fn convert(function: GreatRecord) -> Result<Converted> {
    let output = match (function.has_bug, function.repair_targets.first()) {
        (false, _) => vec![Element::token("NO_BUG")],
        (true, None) => return Ok(Converted::Skipped("a bug with no repair target")),
        (true, Some(&target)) => {
            let repair = function.source_tokens.get(target);
            let repair = repair.with_context(|| format!("the repair target {target} is not a token"))?;
            vec![Element::Pointer(function.error_location), Element::token(repair)]
        }
    };
    let mut graph = Graph::default();
    graph.add_nodes("TOKEN", function.source_tokens);
    graph.edges.extend(
        function
            .edges
            .into_iter()
            .map(|(src, dst, _, kind)| Edge { src, dst, kind }),
    );
    for candidate in function.repair_candidates.iter().filter_map(Value::as_u64) {
        let node = graph.nodes.get_mut(candidate as usize);
        let node = node.with_context(|| format!("the repair candidate {candidate} is not a token"))?;
        node.features = vec![Text::const_new(REPAIR_CANDIDATE)];
    }
    Ok(Converted::new(graph, output))
}
