//! Code of the same shape close by, as copying leaves it. A careful copy renames each name in one way.

use std::collections::BTreeSet;

use tocopo_python::{Function, NodeId, twins};

use super::{Evidence, Suspect};

/// The twin of the code around a site.
struct Twin {
    counterpart: NodeId,
    is_later: bool,
    nodes: usize,
    /// The nodes whose labels differ.
    differences: usize,
    /// How many labels too many stand opposite the same label.
    conflicts: usize,
}

pub(super) fn gather(suspect: &Suspect, evidence: &mut Evidence) {
    let site = suspect.change.site;
    let [now, repaired] = suspect.both(|function| twin(function, site));
    let mut compare = |name, measure: fn(&Twin) -> usize| {
        evidence.compare(
            name,
            [&now, &repaired].map(|twin| twin.as_ref().map_or(0, measure) as f32),
        );
    };
    compare("nodes", |twin| twin.nodes);
    compare("differences", |twin| twin.differences);
    compare("conflicts", |twin| twin.conflicts);
    compare("equal", |twin| (twin.differences == 0).into());
    let Some((now, repaired)) = now.zip(repaired) else {
        return;
    };
    evidence.flag("is the original", now.is_later);
    if repaired.conflicts < now.conflicts {
        let related = suspect.related_node(now.counterpart, "This code has the same shape.");
        let clause = format!(
            "the repair makes it mirror the code of the same shape on line {}",
            related.line
        );
        evidence.reason(clause, Some(related));
    }
}

fn twin(function: &Function, site: NodeId) -> Option<Twin> {
    let tree = function.tree();
    let found = twins(tree).into_iter().filter_map(|twins| {
        let (first, second) = twins
            .pairs()
            .find(|&(first, second)| first == site || second == site)?;
        let labels = Vec::from_iter(
            twins
                .pairs()
                .map(|(first, second)| (&tree[first].label, &tree[second].label)),
        );
        let pairs = BTreeSet::from_iter(&labels);
        let sides = BTreeSet::from_iter(labels.iter().map(|pair| pair.0)).len()
            + BTreeSet::from_iter(labels.iter().map(|pair| pair.1)).len();
        Some(Twin {
            counterpart: if first == site { second } else { first },
            is_later: first == site,
            nodes: labels.len(),
            differences: labels.iter().filter(|(first, second)| first != second).count(),
            conflicts: 2 * pairs.len() - sides,
        })
    });
    found.max_by_key(|twin| twin.nodes)
}
