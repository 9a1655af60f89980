//! Finds the exporter's patterns in an ONNX graph, and replaces them.

use std::collections::{HashMap, HashSet};

use prost::Message;
use tocopo_kernels::{COLUMN_MULTIPLE, Products};
use tocopo_models::LAYER_NORM_EPSILON;
use tocopo_models::feed::NetworkInput;
use tocopo_models::onnx::{OnnxAttribute, OnnxGraph, OnnxModel, OnnxNode, OnnxOpset};

use super::{ATTENTION, BAG, DOMAIN, LINEAR, LINEAR_ADD, LINEAR_RELU, NORM, PACK, SPARSE_LINEAR_ADD, UNPACK};

/// Gives the model with our operators in it, or `None` for a file that our exporter did not write, which then
/// runs as it is.
pub fn fuse(onnx: &[u8], heads: usize, products: Products) -> Option<Vec<u8>> {
    let mut model = OnnxModel::decode(onnx)
        .ok()
        .filter(|model| model.encoded_len() == onnx.len())?;
    let graph = model.graph.as_mut()?;
    let outputs = graph
        .nodes
        .iter()
        .filter_map(|node| Some((node.outputs.first()?.as_str(), node)));
    let shapes = graph
        .initializers
        .iter()
        .map(|tensor| (tensor.name.as_str(), &tensor.shape[..]));
    let producers = Producers {
        nodes: outputs.collect(),
        shapes: shapes.collect(),
    };
    let with_products = |node| OnnxNode {
        attributes: vec![OnnxAttribute::of_integer("products", products as i64)],
        ..node
    };
    let fused = |node: &OnnxNode| {
        let replacement = producers
            .attention(node, heads)
            .or_else(|| producers.bag(node))
            .or_else(|| norm(node))
            .or_else(|| {
                producers
                    .sparse_linear(node)
                    .filter(|_| products.gains_from_zeros())
            });
        replacement
            .or_else(|| {
                producers
                    .linear(node)
                    .filter(|_| products != Products::Float)
                    .map(with_products)
            })
            .unwrap_or_else(|| node.clone())
    };
    graph.nodes = graph.nodes.iter().map(fused).collect();
    prune(graph);
    if graph.nodes.iter().any(|node| node.operator == ATTENTION) {
        drop_padding(&mut graph.nodes)?;
    }
    model.opsets.push(OnnxOpset {
        domain: DOMAIN.into(),
        version: 1,
    });
    Some(model.encode_to_vec())
}

struct Producers<'a> {
    /// The node that produces each value.
    nodes: HashMap<&'a str, &'a OnnxNode>,
    /// The shape of each constant.
    shapes: HashMap<&'a str, &'a [i64]>,
}

impl<'a> Producers<'a> {
    /// The first `N` inputs of the node that gives `value`, if it is an `operator`.
    fn inputs<const N: usize>(&self, value: &str, operator: &str) -> Option<[&'a str; N]> {
        let node = self.nodes.get(value).filter(|node| node.operator == operator)?;
        Some(node.inputs.first_chunk()?.each_ref().map(String::as_str))
    }

    /// The input of a chain of `operators`, listed from its end.
    fn through(&self, value: &'a str, operators: &[&str]) -> Option<&'a str> {
        operators.iter().try_fold(value, |value, operator| {
            self.inputs(value, operator).map(|[input]| input)
        })
    }

    /// The fused node, if `last` joins the heads of an attention along the encoder's edges.
    fn attention(&self, last: &'a OnnxNode, heads: usize) -> Option<OnnxNode> {
        let mixed = self.through(last.outputs.first()?, &["Reshape", "Transpose"])?;
        let [weights, values] = self.inputs(mixed, "MatMul")?;
        let biased = self.through(weights, &["Softmax", "Reshape"])?;
        let [flat, cells, biases] = self.inputs(biased, "ScatterElements")?;
        let [table, slots] = self.inputs(biases, "GatherElements")?;
        let [scores, mask] = self.inputs(self.through(flat, &["Reshape"])?, "Add")?;
        let [queries, keys] = self.inputs(scores, "MatMul")?;
        let before_head_split = |value| self.through(value, &["Transpose", "Reshape"]);
        let inputs = [
            before_head_split(queries)?,
            before_head_split(keys)?,
            before_head_split(values)?,
            mask,
            table,
            cells,
            slots,
        ];
        let attributes = vec![OnnxAttribute::of_integer("heads", heads as i64)];
        (cells == NetworkInput::EdgeCells.signature().0).then(|| OnnxNode {
            attributes,
            ..fused_node(ATTENTION, &inputs, last)
        })
    }

    /// The fused node, if `last` is a product with weights, or the ReLU or residual sum after one.
    fn linear(&self, last: &'a OnnxNode) -> Option<OnnxNode> {
        match (&*last.operator, &last.inputs[..]) {
            ("Relu", [product]) => Some(fused_node(LINEAR_RELU, &self.factors(product)?, last)),
            // Our kernel cannot broadcast, so it adds only a residual and never a constant.
            ("Add", [product, other]) if self.weight_shape(other).is_none() => self
                .factors(product)
                .map(|[rows, weights]| fused_node(LINEAR_ADD, &[rows, weights, other], last)),
            _ => Some(fused_node(LINEAR, &self.factors(last.outputs.first()?)?, last)),
        }
    }

    /// The fused node, if `last` is the residual sum after a product whose rows a ReLU gave.
    fn sparse_linear(&self, last: &'a OnnxNode) -> Option<OnnxNode> {
        let linear = self.linear(last).filter(|node| node.operator == LINEAR_ADD)?;
        self.inputs::<1>(&linear.inputs[0], "Relu")?;
        Some(OnnxNode {
            operator: SPARSE_LINEAR_ADD.into(),
            ..linear
        })
    }

    /// The rows and the weights that `value` is the product of, if their sizes suit our tiles.
    fn factors(&self, value: &str) -> Option<[&'a str; 2]> {
        let [rows, weights] = self.inputs(value, "MatMul")?;
        let &[depth, columns] = self.weight_shape(weights)? else {
            return None;
        };
        let suits = depth > 0 && depth % 2 == 0 && columns > 0 && columns % COLUMN_MULTIPLE == 0;
        suits.then_some([rows, weights])
    }

    /// The shape of `value`, if it is a parameter or a parameter times a scalar.
    fn weight_shape(&self, value: &'a str) -> Option<&'a [i64]> {
        let scaled = self
            .inputs(value, "Mul")
            .filter(|[_, by]| self.shapes.get(by).is_some_and(|shape| shape.is_empty()));
        self.shapes
            .get(self.through(scaled.map_or(value, |[cast, _]| cast), &["Cast"])?)
            .copied()
    }

    /// The fused node, if `last` sums the embeddings of each node's symbols.
    fn bag(&self, last: &'a OnnxNode) -> Option<OnnxNode> {
        let [table, ids] = self.inputs(self.through(last.outputs.first()?, &["ReduceSum"])?, "Gather")?;
        (ids == NetworkInput::Symbols.signature().0).then(|| fused_node(BAG, &[table, ids], last))
    }
}

fn norm(node: &OnnxNode) -> Option<OnnxNode> {
    let is_norm = node.operator == "LayerNormalization"
        && node.attributes == [OnnxAttribute::of_float("epsilon", LAYER_NORM_EPSILON)];
    is_norm.then(|| {
        fused_node(
            NORM,
            &Vec::from_iter(node.inputs.iter().map(String::as_str)),
            node,
        )
    })
}

fn fused_node(operator: &str, inputs: &[&str], replaced: &OnnxNode) -> OnnxNode {
    OnnxNode {
        inputs: inputs.iter().map(|&input| input.into()).collect(),
        outputs: replaced.outputs.clone(),
        operator: operator.into(),
        attributes: Vec::new(),
        domain: DOMAIN.into(),
    }
}

/// Packs the graphs before an encoder's first layer norm, and unpacks them after its last.
fn drop_padding(nodes: &mut Vec<OnnxNode>) -> Option<()> {
    let is_norm = |node: &OnnxNode| node.operator == NORM;
    let (first, last) = (nodes.iter().position(is_norm)?, nodes.iter().rposition(is_norm)?);
    let mask = NetworkInput::NodeMask.signature().0;
    let unpack = fused_node(UNPACK, &["packed.output", mask], &nodes[last]);
    nodes[last].outputs = vec![unpack.inputs[0].clone()];
    nodes.insert(last + 1, unpack);

    let pack = OnnxNode {
        outputs: vec!["packed.input".into()],
        ..fused_node(PACK, &[nodes[first].inputs.first()?, mask], &nodes[first])
    };
    let readers = nodes[first..=last].iter_mut().flat_map(|node| &mut node.inputs);
    readers
        .filter(|input| **input == pack.inputs[0])
        .for_each(|input| input.clone_from(&pack.outputs[0]));
    nodes.insert(first, pack);
    Some(())
}

/// Removes the nodes and constants that no output depends on any more.
fn prune(graph: &mut OnnxGraph) {
    let mut needed: HashSet<String> = graph.outputs.iter().map(|output| output.name.clone()).collect();
    for node in graph.nodes.iter().rev() {
        if node.outputs.iter().any(|output| needed.contains(output)) {
            needed.extend(node.inputs.iter().cloned());
        }
    }
    graph
        .nodes
        .retain(|node| node.outputs.iter().any(|output| needed.contains(output)));
    graph.initializers.retain(|tensor| needed.contains(&tensor.name));
}

#[cfg(test)]
mod tests {
    use tocopo_models::bundle::Bundle;

    use super::*;

    #[test]
    fn every_layer_of_the_shipped_encoder_is_fused() {
        let bundle =
            Bundle::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../models/cubert-mt").as_ref()).unwrap();
        let architecture = bundle.manifest.description.architecture;
        let fused = fuse(&bundle.encoder, architecture.heads, Products::Avx2).unwrap();
        let nodes = OnnxModel::decode(&fused[..]).unwrap().graph.unwrap().nodes;
        let count = |operator| nodes.iter().filter(|node| node.operator == operator).count();
        let layers = architecture.encoder_layers;
        assert_eq!(
            [ATTENTION, SPARSE_LINEAR_ADD, NORM, BAG, PACK, UNPACK].map(count),
            [layers, layers, 2 * layers + 1, 1, 1, 1]
        );
        assert_eq!(["Softmax", "Gather", "MatMul"].map(count), [0; 3]);
        assert_eq!(fuse(b"not a model", 4, Products::Float), None);
    }
}
