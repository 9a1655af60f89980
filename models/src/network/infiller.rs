//! The infilling model: a decoder-only Transformer with rotary positions.
//!
//! In shapes, T is the new tokens, P those before them, and V the vocabulary.

use serde::{Deserialize, Serialize};
use tocopo_manifest::{Architecture, Encoder};

use super::EMBEDDING_DEVIATION;
use super::layers::Layers;
use crate::feed::{Feed, MASKED, NetworkInput};
use crate::infiller::PositionCursor;
use crate::ops::ParameterCollector;
use crate::{Array, Ops, Parameter, ParameterKind};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InfillerShape {
    pub width: usize,
    pub heads: usize,
    pub feed_forward: usize,
    pub layers: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct InfillerNetwork {
    pub shape: InfillerShape,
    pub tokens: usize,
}

impl InfillerShape {
    /// The same sizes, as the building blocks take them.
    fn architecture(self) -> Architecture {
        let Self {
            width,
            heads,
            feed_forward,
            layers,
        } = self;
        let encoder = Encoder::Transformer;
        Architecture {
            encoder,
            width,
            heads,
            feed_forward,
            encoder_layers: 1,
            decoder_layers: layers,
            max_output: 1,
        }
    }

    /// Says what is wrong with sizes that no network can have.
    pub fn check(self) -> Result<(), String> {
        self.architecture().check()?;
        let is_even = self.head_width().is_multiple_of(2);
        is_even
            .then_some(())
            .ok_or("rotary positions need an even width for each head".into())
    }

    pub fn head_width(self) -> usize {
        self.width / self.heads
    }

    /// Builds the inputs for `tokens`, `[B, T]`, which follow those that `cursor` has passed.
    ///
    /// The rotary angles are inputs, so that their base can be raised without touching the weights.
    pub fn feed(self, tokens: Array<i64>, cursor: PositionCursor, rope_base: f32) -> Feed {
        let before = cursor.tokens;
        let new = tokens.shape[1];
        let width = self.head_width();
        let grid = |rows: usize, columns: usize, value: &dyn Fn(usize, usize) -> f32| Array {
            shape: vec![rows, columns],
            data: (0..rows * columns)
                .map(|cell| value(cell / columns, cell % columns))
                .collect(),
        };
        // Dimensions rotate in pairs, and both of a pair turn at the rate of the even one.
        let rate = |axis: usize| rope_base.powf(-((axis & !1) as f32) / width as f32);
        let rates = Vec::from_iter((0..width).map(rate));
        let positions = tokens.data.chunks(new.max(1)).flat_map(|row| {
            row.iter()
                .scan(cursor, |cursor, &token| Some(cursor.advance(token as u32) as f32))
        });
        let angles =
            Vec::from_iter(positions.flat_map(|position| rates.iter().map(move |rate| position * rate)));
        let wave = |of: fn(f32) -> f32| Array {
            shape: vec![tokens.shape[0], 1, new, width],
            data: angles.iter().copied().map(of).collect(),
        };
        let turn = |from: usize, to: usize| {
            let are_a_pair = from ^ to == 1;
            if are_a_pair { to as f32 - from as f32 } else { 0.0 }
        };
        let floats = [
            (NetworkInput::Cosines, wave(f32::cos)),
            (NetworkInput::Sines, wave(f32::sin)),
            (NetworkInput::QuarterTurn, grid(width, width, &turn)),
            (
                NetworkInput::CausalMask,
                grid(new, before + new, &|row, key| {
                    if key > before + row { MASKED } else { 0.0 }
                }),
            ),
        ];
        Feed {
            floats: floats.into(),
            integers: [(NetworkInput::TokenIds, tokens)].into(),
        }
    }
}

impl InfillerNetwork {
    pub fn parameters(&self) -> Vec<Parameter> {
        let mut collector = ParameterCollector(Vec::new());
        self.run(&mut collector, &[]);
        collector.0
    }

    /// The logits `[B, T, V]`, and each layer's keys and values for all the tokens so far.
    ///
    /// `past` has those of the earlier tokens, `[B, H, D/H, P]`, or is empty.
    pub fn run<O: Ops>(&self, ops: &mut O, past: &[[O::Tensor; 2]]) -> (O::Tensor, Vec<[O::Tensor; 2]>) {
        let InfillerShape { width, layers, .. } = self.shape;
        let mut net = Layers {
            ops,
            architecture: self.shape.architecture(),
            relations: 0,
        };
        let [tokens, cosines, sines, turn, mask] = [
            NetworkInput::TokenIds,
            NetworkInput::Cosines,
            NetworkInput::Sines,
            NetworkInput::QuarterTurn,
            NetworkInput::CausalMask,
        ]
        .map(|input| net.ops.input(input));
        let rotate = |ops: &mut O, x: O::Tensor| {
            let turned = ops.matmul(&x, &turn);
            let along = ops.multiply(&x, &cosines);
            let across = ops.multiply(&turned, &sines);
            ops.add(along, &across)
        };
        let mut table = |name| {
            net.parameter(
                name,
                ParameterKind::Table,
                &[self.tokens, width],
                0.0,
                EMBEDDING_DEVIATION,
            )
        };
        let inputs = table("tokens");
        let outputs = table("output.tokens");
        let mut x = net.ops.rows(&inputs, &tokens);
        let mut present = Vec::new();

        for layer in 0..layers {
            let name = format!("{layer}.attention");
            let normed = net.norm(&name, &x);
            let [queries, keys, values] =
                [("query", 0.7), ("key", 0.7), ("value", 1.0)].map(|(role, gain)| {
                    let projected = net.linear(&format!("{name}.{role}"), &normed, [width, width], gain);
                    net.split_heads(&projected, [0, 2, 1, 3])
                });
            let queries = rotate(net.ops, queries);
            let keys = rotate(net.ops, keys);
            let mut own = [keys, values].map(|tensor| net.ops.permute(&tensor, &[0, 1, 3, 2]));
            if let Some(earlier) = past.get(layer) {
                own = [0, 1].map(|which| net.ops.concat(&[&earlier[which], &own[which]]));
            }
            let queries = net
                .ops
                .scale(&queries, (self.shape.head_width() as f32).powf(-0.5));
            let scores = net.ops.matmul(&queries, &own[0]);
            let scores = net.ops.add(scores, &mask);
            let values = net.ops.permute(&own[1], &[0, 1, 3, 2]);
            let attended = net.mix(&name, &scores, &values);
            x = net.ops.add(attended, &x);
            x = net.feed_forward(&format!("{layer}.feed_forward"), &x);
            present.push(own);
        }
        let x = net.norm("output", &x);
        let x = net.ops.scale(&x, 2.0 * (width as f32).powf(-0.5));
        let outputs = net.ops.permute(&outputs, &[1, 0]);
        (net.ops.matmul(&x, &outputs), present)
    }
}
