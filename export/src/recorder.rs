//! The network's operations, recorded as an ONNX graph. A tensor is the name of a value.

use prost::Message;
use tocopo_models::feed::NetworkInput;
use tocopo_models::onnx::{
    self, OnnxAttribute, OnnxGraph, OnnxModel, OnnxNode, OnnxOpset, OnnxTensor, OnnxValueInfo,
};
use tocopo_models::{LAYER_NORM_EPSILON, Ops, Parameter, Weights};

pub struct OnnxRecorder<'a> {
    weights: &'a Weights,
    graph: OnnxGraph,
}

impl<'a> OnnxRecorder<'a> {
    pub fn new(weights: &'a Weights) -> Self {
        Self {
            weights,
            graph: OnnxGraph::default(),
        }
    }

    pub fn float_input(&mut self, name: &str, axes: &[&str]) -> String {
        self.graph
            .inputs
            .push(OnnxValueInfo::new(name, onnx::FLOAT, axes));
        name.into()
    }

    pub fn output(&mut self, value: &str, name: &str, axes: &[&str]) {
        self.graph.nodes.push(OnnxNode {
            inputs: vec![value.into()],
            outputs: vec![name.into()],
            operator: "Identity".into(),
            ..OnnxNode::default()
        });
        self.graph
            .outputs
            .push(OnnxValueInfo::new(name, onnx::FLOAT, axes));
    }

    pub fn finish(self, name: &str) -> Vec<u8> {
        let graph = Some(OnnxGraph {
            name: name.into(),
            ..self.graph
        });
        OnnxModel {
            ir_version: onnx::IR_VERSION,
            producer: "tocopo-export".into(),
            graph,
            opsets: vec![OnnxOpset {
                version: onnx::OPSET,
                ..OnnxOpset::default()
            }],
        }
        .encode_to_vec()
    }

    fn node(&mut self, operator: &str, inputs: &[&str], attributes: &[OnnxAttribute]) -> String {
        let output = format!("{operator}_{}", self.graph.nodes.len());
        let inputs = inputs.iter().map(|&input| input.into()).collect();
        self.graph.nodes.push(OnnxNode {
            inputs,
            outputs: vec![output.clone()],
            operator: operator.into(),
            attributes: attributes.into(),
            ..OnnxNode::default()
        });
        output
    }

    fn constant(&mut self, data_type: i32, shape: Vec<i64>, data: Vec<u8>) -> String {
        let name = format!("constant_{}", self.graph.initializers.len());
        self.graph.initializers.push(OnnxTensor {
            shape,
            data_type,
            name: name.clone(),
            data,
        });
        name
    }

    fn integers(&mut self, values: &[i64]) -> String {
        self.constant(
            onnx::INT64,
            vec![values.len() as i64],
            values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        )
    }
}

impl Ops for OnnxRecorder<'_> {
    type Tensor = String;

    /// A parameter is stored in half precision. The runtime folds the cast away when it loads the graph.
    fn parameter(&mut self, parameter: Parameter) -> String {
        self.graph
            .initializers
            .push(OnnxTensor::half(&parameter.name, &self.weights[&parameter.name]));
        self.node(
            "Cast",
            &[&parameter.name],
            &[OnnxAttribute::of_integer("to", onnx::FLOAT.into())],
        )
    }

    fn input(&mut self, input: NetworkInput) -> String {
        let (name, axes) = input.signature();
        self.graph.inputs.push(OnnxValueInfo::new(
            name,
            if input.is_float() {
                onnx::FLOAT
            } else {
                onnx::INT64
            },
            axes,
        ));
        name.into()
    }

    fn add(&mut self, a: String, b: &String) -> String {
        self.node("Add", &[&a, b], &[])
    }

    fn multiply(&mut self, a: &String, b: &String) -> String {
        self.node("Mul", &[a, b], &[])
    }

    fn scale(&mut self, x: &String, factor: f32) -> String {
        let factor = self.constant(onnx::FLOAT, Vec::new(), factor.to_le_bytes().into());
        self.node("Mul", &[x, &factor], &[])
    }

    fn matmul(&mut self, a: &String, b: &String) -> String {
        self.node("MatMul", &[a, b], &[])
    }

    fn relu(&mut self, x: String) -> String {
        self.node("Relu", &[&x], &[])
    }

    fn sigmoid(&mut self, x: &String) -> String {
        self.node("Sigmoid", &[x], &[])
    }

    fn tanh(&mut self, x: &String) -> String {
        self.node("Tanh", &[x], &[])
    }

    fn softmax(&mut self, x: &String) -> String {
        self.node("Softmax", &[x], &[])
    }

    fn layer_norm(&mut self, x: &String, gain: &String, bias: &String) -> String {
        self.node(
            "LayerNormalization",
            &[x, gain, bias],
            &[OnnxAttribute::of_float("epsilon", LAYER_NORM_EPSILON)],
        )
    }

    fn concat(&mut self, parts: &[&String]) -> String {
        self.node(
            "Concat",
            &Vec::from_iter(parts.iter().map(|part| part.as_str())),
            &[OnnxAttribute::of_integer("axis", -1)],
        )
    }

    fn reshape(&mut self, x: &String, shape: &[i64]) -> String {
        let shape = self.integers(shape);
        self.node("Reshape", &[x, &shape], &[])
    }

    fn permute(&mut self, x: &String, axes: &[i64]) -> String {
        self.node("Transpose", &[x], &[OnnxAttribute::of_integers("perm", axes)])
    }

    fn rows(&mut self, table: &String, ids: &String) -> String {
        self.node("Gather", &[table, ids], &[])
    }

    fn bag(&mut self, table: &String, ids: &String) -> String {
        let rows = self.rows(table, ids);
        let axes = self.integers(&[-2]);
        self.node(
            "ReduceSum",
            &[&rows, &axes],
            &[OnnxAttribute::of_integer("keepdims", 0)],
        )
    }

    fn sum_rows(&mut self, like: &String, ids: &String, rows: &String) -> String {
        let shape = self.node("Shape", &[like], &[]);
        let zeros = self.node("ConstantOfShape", &[&shape], &[]);
        let zeros = self.node("Flatten", &[&zeros], &[OnnxAttribute::of_integer("axis", -1)]);
        let ids = self.reshape(ids, &[-1, 1]);
        let sums = self.node(
            "ScatterND",
            &[&zeros, &ids, rows],
            &[OnnxAttribute::of_text("reduction", "add")],
        );
        self.node("Reshape", &[&sums, &shape], &[])
    }

    /// On a CPU, `ScatterElements` adds in order on one thread, so the result is the same every time.
    fn add_sparse(&mut self, x: String, cells: &String, table: &String, slots: &String) -> String {
        let shape = self.node("Shape", &[&x], &[]);
        let flat = self.reshape(&x, &[-1]);
        let values = self.node("GatherElements", &[table, slots], &[]);
        let sums = self.node(
            "ScatterElements",
            &[&flat, cells, &values],
            &[OnnxAttribute::of_text("reduction", "add")],
        );
        self.node("Reshape", &[&sums, &shape], &[])
    }
}
