//! The encoders. Each maps the nodes' embeddings `[B, N, D]` to node states of the same shape.

use tocopo_manifest::Architecture;

use super::layers::Layers;
use crate::feed::NetworkInput;
use crate::{Ops, ParameterKind};

/// One of a GRU's three transforms, of a node's message and its state.
struct GruGate<T> {
    from_message: T,
    from_state: T,
    bias: T,
}

impl<O: Ops> Layers<'_, O> {
    /// The GREAT encoder. Without its edge biases, it is the plain Transformer encoder.
    pub fn self_attention(&mut self, mut x: O::Tensor) -> O::Tensor {
        let mask = self.ops.input(NetworkInput::NodeMask);
        let edges = self.edges(NetworkInput::EdgeCells, NetworkInput::EdgeSlots);
        for layer in 0..self.architecture.encoder_layers {
            let name = format!("encoder.{layer}.attention");
            let normed = self.norm(&name, &x);
            let own = self.keys_and_values(&name, &normed);
            let attended = self.attend(&name, &normed, &own, &mask, edges.as_ref());
            x = self.ops.add(attended, &x);
            x = self.feed_forward(&format!("encoder.{layer}.feed_forward"), &x);
        }
        x
    }

    /// A GGNN. Each relation has a matrix, and a node takes the mean of each relation's messages.
    ///
    /// The edges come in blocks of one relation, so that one batched product makes all the messages.
    pub fn propagation(&mut self, mut x: O::Tensor) -> O::Tensor {
        let Architecture {
            width,
            encoder_layers,
            ..
        } = self.architecture;
        let d = width as i64;
        let relations = self.relations;
        let [senders, receivers, shares, block_relations] = [
            NetworkInput::Senders,
            NetworkInput::Receivers,
            NetworkInput::Shares,
            NetworkInput::BlockRelations,
        ]
        .map(|input| self.ops.input(input));

        let matrices = self.matrix("encoder.messages", [width, relations * width], 0.5);
        let matrices = self.ops.reshape(&matrices, &[d, relations as i64, d]);
        let matrices = self.ops.permute(&matrices, &[1, 0, 2]);
        let matrices = self.ops.reshape(&matrices, &[-1, d * d]);
        let matrices = self.ops.rows(&matrices, &block_relations);
        let matrices = self.ops.reshape(&matrices, &[-1, d, d]);
        // The update gate starts mostly shut, so that a node's own embedding survives the steps.
        let [update, reset, proposal] =
            [("update", -1.0), ("reset", 0.0), ("proposal", 0.0)].map(|(name, bias)| self.gate(name, bias));

        for _ in 0..encoder_layers {
            let states = self.ops.reshape(&x, &[-1, d]);
            let sent = self.ops.rows(&states, &senders);
            let sent = self.ops.multiply(&sent, &shares);
            let messages = self.ops.matmul(&sent, &matrices);
            let messages = self.ops.reshape(&messages, &[-1, d]);
            let message = self.ops.sum_rows(&x, &receivers, &messages);

            let [update, reset] = [&update, &reset].map(|gate| {
                let sum = self.gate_activation(gate, &message, &x);
                self.ops.sigmoid(&sum)
            });
            let kept = self.ops.multiply(&reset, &x);
            let proposed = self.gate_activation(&proposal, &message, &kept);
            let proposed = self.ops.tanh(&proposed);
            let change = self.ops.scale(&x, -1.0);
            let change = self.ops.add(change, &proposed);
            let change = self.ops.multiply(&update, &change);
            x = self.ops.add(change, &x);
        }
        x
    }

    fn gate(&mut self, name: &str, bias: f64) -> GruGate<O::Tensor> {
        let width = self.architecture.width;
        GruGate {
            from_message: self.matrix(&format!("encoder.{name}.message"), [width, width], 0.7),
            from_state: self.matrix(&format!("encoder.{name}.state"), [width, width], 0.7),
            bias: self.parameter(
                &format!("encoder.{name}.bias"),
                ParameterKind::Vector,
                &[width],
                bias,
                0.0,
            ),
        }
    }

    fn gate_activation(
        &mut self,
        gate: &GruGate<O::Tensor>,
        message: &O::Tensor,
        state: &O::Tensor,
    ) -> O::Tensor {
        let from_message = self.ops.matmul(message, &gate.from_message);
        let from_state = self.ops.matmul(state, &gate.from_state);
        let sum = self.ops.add(from_message, &from_state);
        self.ops.add(sum, &gate.bias)
    }
}
