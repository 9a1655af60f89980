//! The engine on queries that have nothing to do with Python.

use std::convert::Infallible;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use tocopo_graph::{Allowed, Element, Grammar, Graph, Hypothesis, ModelInput, OutputReader, Query};
use tocopo_inference::{Engine, Job};
use tocopo_manifest::RuleCalibration;
use tocopo_models::bundle::Bundle;

static GRAPHS_BUILT: AtomicUsize = AtomicUsize::new(0);

/// Asks for a pointer to one of so many nodes. The answer is the probability of the likeliest.
#[derive(Clone, Hash)]
struct PickNode(u32);

impl Grammar for PickNode {
    fn next(&self, prefix: &[Element]) -> Option<Allowed> {
        prefix.is_empty().then(|| Allowed {
            pointers: (0..self.0).collect(),
            ..Allowed::default()
        })
    }
}

impl OutputReader for PickNode {
    type Answer = f32;

    fn answer(&self, hypotheses: &[Hypothesis], _: usize) -> f32 {
        hypotheses[0].probability
    }
}

impl Query for PickNode {
    type Answer = f32;
    type Error = Infallible;

    const SCHEMA: u32 = 1;

    fn size(&self) -> usize {
        self.0 as usize
    }

    fn build(&self, _: &mut dyn FnMut()) -> Result<ModelInput<f32>, Infallible> {
        GRAPHS_BUILT.fetch_add(1, Ordering::Relaxed);
        let mut graph = Graph::default();
        for node in 0..self.0 {
            graph.add_node("node", node.to_string(), Vec::new());
        }
        Ok(ModelInput {
            graph,
            reader: Box::new(self.clone()),
        })
    }

    fn heap_bytes(_: &f32) -> usize {
        0
    }

    fn is_transient(_: &Infallible) -> bool {
        false
    }
}

#[test]
fn a_new_prior_or_threshold_needs_no_new_inference() {
    let mut bundle = Bundle::load(Path::new("../models/cubert-mt")).unwrap();
    let engine = Engine::local(bundle.clone()).unwrap();
    let ask = |nodes| {
        let model = engine.models()[0].clone();
        let version = model.version.clone();
        let answer = *engine
            .run(vec![Job {
                model,
                query: PickNode(nodes),
                top_k: 1,
            }])
            .unwrap()
            .remove(0)
            .unwrap();
        (version, answer, GRAPHS_BUILT.load(Ordering::Relaxed))
    };
    let (first_version, first_answer, built) = ask(3);
    assert!(
        built == 1 && (0.33..1.0).contains(&first_answer),
        "{first_answer}"
    );

    bundle.manifest.prior = None;
    bundle
        .manifest
        .calibration
        .insert("variable-misuse".into(), RuleCalibration::default());
    engine.load(std::slice::from_ref(&bundle)).unwrap();
    let (version, answer, built) = ask(3);
    assert!(version != first_version && answer == first_answer && built == 1);
    assert_eq!(ask(4).2, 2);

    bundle
        .manifest
        .files
        .insert("encoder.onnx".into(), "the hash of other weights".into());
    engine.load(&[bundle]).unwrap();
    assert_eq!(ask(3).2, 3);
}
