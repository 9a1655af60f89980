//! Grows a trained model's vocabulary and tables, so that it can go on to learn more.
//!
//! The new rows are zero. A model ignores a symbol that it lacks, so the grown one gives the same answers.

use std::collections::BTreeSet;

use tocopo_graph::Text;

use super::{StringTable, Vocabulary, VocabularyCounts};
use crate::feed::SPECIAL_INPUTS;
use crate::{Array, Weights};

impl StringTable {
    /// Puts those of `texts` that it lacks at `place`, and gives their number.
    fn insert(&mut self, place: u32, texts: impl IntoIterator<Item = Text>) -> usize {
        let new = BTreeSet::from_iter(texts.into_iter().filter(|text| self.get(text).is_none()));
        let count = new.len();
        let mut texts = std::mem::take(&mut self.texts);
        texts.splice(place as usize..place as usize, new);
        *self = texts.into();
        count
    }
}

impl Vocabulary {
    /// Adds the node types, features and edge types in `counts` that it lacks, and the `named` tokens. Gives how many
    /// were added. Subwords stay as they are, since a new one would lose the row that its hash chose.
    pub fn grow(
        &mut self,
        weights: &mut Weights,
        counts: VocabularyCounts,
        named: impl IntoIterator<Item = &'static str>,
    ) -> usize {
        let mut insert_rows = |table: &str, place: usize, count: usize| {
            weights
                .get_mut(table)
                .into_iter()
                .for_each(|table| insert_zeros(table, 0, place, count));
            count
        };
        let known = self.node_types.len();
        let types = insert_rows(
            "encoder.symbols",
            1 + known as usize,
            self.node_types.insert(known, counts.node_types),
        );
        let known = self.features.len();
        let place = 1 + (self.node_types.len() + known) as usize;
        let features = insert_rows(
            "encoder.symbols",
            place,
            self.features.insert(known, counts.features),
        );

        let place = self.named_tokens as usize;
        let tokens = self
            .tokens
            .insert(self.named_tokens, named.into_iter().map(Text::const_new));
        self.named_tokens += tokens as u32;
        insert_rows("output.tokens", place, tokens);
        insert_rows("decoder.tokens", SPECIAL_INPUTS + place, tokens);

        let known = self.relations();
        let edge_types = self.edge_types.insert(self.edge_types.len(), counts.edge_types);
        // The last axis of these has one equal part for each relation.
        let by_relation = weights
            .iter_mut()
            .filter(|(name, _)| name.ends_with(".edges") || *name == "encoder.messages");
        for (_, table) in by_relation {
            let axis = table.shape.len() - 1;
            let size = table.shape[axis];
            insert_zeros(table, axis, size, size / known * (self.relations() - known));
        }
        types + features + tokens + edge_types
    }
}

fn insert_zeros(array: &mut Array<f32>, axis: usize, place: usize, count: usize) {
    let inner: usize = array.shape[axis + 1..].iter().product();
    let zeros = vec![0.0; count * inner];
    let parts = array.data.chunks(array.shape[axis] * inner).flat_map(|part| {
        let (before, after) = part.split_at(place * inner);
        [before, &zeros, after]
    });
    array.data = parts.flatten().copied().collect();
    array.shape[axis] += count;
}
