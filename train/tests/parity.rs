//! libtorch, ONNX Runtime and our fused kernels compute the same network.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use tocopo_graph::{Example, Graph};
use tocopo_inference::{Device, Products, Runtime, Sessions};
use tocopo_manifest::{Architecture, Encoder};
use tocopo_models::bundle::Bundle;
use tocopo_models::checkpoint::{self, Checkpoint, GraphModelHeader};
use tocopo_models::probe::{self, Probe};
use tocopo_models::{SearchInput, Vocabulary, VocabularyCounts, Weights, search};
use tocopo_python::Function;
use tocopo_rules::{Task, TaskInput, TaskOptions};
use tocopo_train::recipe::Recipe;
use tocopo_train::torch::{DeviceChoice, Hardware, Precision, TorchModel};

fn shipped() -> Bundle {
    Bundle::load(Path::new("../models/cubert-mt")).unwrap()
}

fn torch(bundle: &Bundle, weights: &Weights, precision: Precision) -> TorchModel {
    let hardware = Hardware::choose(DeviceChoice::Cpu, precision).unwrap();
    TorchModel::new(
        bundle.manifest.description.architecture,
        Arc::new(bundle.vocabulary.clone()),
        weights,
        hardware,
    )
    .unwrap()
}

/// From 3 to over 300 nodes.
fn graphs() -> Vec<Graph> {
    let function = |lines| {
        format!(
            "def f(a, b):{}",
            "\n    a = g(a - b, key=b.size)".repeat(lines) + "\n    pass"
        )
    };
    let graph = |source: String| {
        Task::Repair
            .build_input(Function::parse(&source).unwrap(), &TaskOptions::default())
            .unwrap()
            .graph
    };
    [3, 0, 40, 1, 12, 2, 2]
        .map(function)
        .into_iter()
        .chain(["def f(): pass".into()])
        .map(graph)
        .collect()
}

#[track_caller]
fn check_parity(bundle: &Bundle, model: &TorchModel) {
    let graphs = graphs();
    let alone: Vec<Vec<f32>> = graphs
        .chunks(1)
        .flat_map(|graph| probe::logits(&mut model.as_exported(), graph).unwrap())
        .collect();
    let [mut plain, mut fused] = [Device::CpuUnfused, Device::Cpu]
        .map(|device| Sessions::new(&Runtime::load(None).unwrap(), bundle, device).unwrap());
    let ort = |sessions: &mut Sessions, size| -> Vec<Vec<f32>> {
        graphs
            .chunks(size)
            .flat_map(|batch| probe::logits(sessions, batch).unwrap())
            .collect()
    };
    let fused_alone = ort(&mut fused, 1);
    for size in [1, 2, 3, 8] {
        let tch = graphs
            .chunks(size)
            .flat_map(|batch| probe::logits(&mut model.as_exported(), batch).unwrap());
        for (name, logits, expected, tolerance) in [
            ("tch", tch.collect(), &alone, 5e-4),
            ("ort", ort(&mut plain, size), &alone, 5e-4),
            ("fused", ort(&mut fused, size), &alone, 1e-2),
            ("fused, beside itself", ort(&mut fused, size), &fused_alone, 5e-4),
        ] {
            let difference = probe::difference(&logits, expected);
            assert!(
                difference < tolerance,
                "{name}, in batches of {size}, is off by {difference}"
            );
        }
    }
}

#[test]
fn on_the_shipped_weights() {
    let bundle = shipped();
    check_parity(
        &bundle,
        &torch(
            &bundle,
            &tocopo_export::weights(&bundle).unwrap(),
            Precision::Single,
        ),
    );
}

/// Every processor has ARM's kernel too, in emulation. `scripts/test-arm` shows that the real one gives the same bits.
#[test]
fn each_kernel_that_this_processor_has_gives_the_reference_confidences() {
    let (bundle, runtime) = (shipped(), Runtime::load(None).unwrap());
    let input = |source| {
        Task::Review
            .build_input(Function::parse(source).unwrap(), &TaskOptions::default())
            .unwrap()
    };
    // The model is in two minds about these, so their confidences move most.
    let inputs = [
        "def area(width, height):\n    return width * width",
        "def resize(self, width, height):\n    self.width = width\n    self.height = width",
        "def clamp(value, low, high):\n    return min(low, min(value, high))",
        "def last(items):\n    if items:\n        return None\n    return items[len(items) + 1]",
    ]
    .map(input);
    let graphs = inputs
        .each_ref()
        .map(|input| bundle.vocabulary.encode(&input.graph));
    let queries = Vec::from_iter(inputs.iter().zip(&graphs).map(|(input, graph)| SearchInput {
        graph,
        grammar: &*input.reader,
        beam: 4,
    }));
    let confidences = |device, products| {
        let mut sessions = Sessions::with_products(&runtime, &bundle, device, products).unwrap();
        let found = search(&mut sessions, &queries).unwrap();
        Vec::from_iter(
            found
                .iter()
                .map(|found| Vec::from_iter(found[..2].iter().map(|one| one.probability))),
        )
    };
    let reference = confidences(Device::CpuUnfused, Products::Float);
    for products in Products::available() {
        let difference = probe::difference(&confidences(Device::Cpu, products), &reference);
        // Past the test harness, which would hide it.
        writeln!(
            std::io::stderr(),
            "the {products} kernel ran, within {difference:.1e} of the reference"
        )
        .unwrap();
        assert!(difference < 0.01, "{products}");
    }
}

#[test]
fn on_each_encoder_and_not_on_other_weights() {
    [Encoder::Great, Encoder::Transformer, Encoder::Ggnn]
        .into_iter()
        .for_each(check_encoder);
}

fn check_encoder(encoder: Encoder) {
    let Bundle {
        manifest, vocabulary, ..
    } = shipped();
    let mut description = manifest.description;
    description.architecture = Architecture {
        encoder,
        width: 24,
        heads: 3,
        feed_forward: 40,
        encoder_layers: 2,
        decoder_layers: 2,
        ..description.architecture
    };
    let [weights, other] =
        [1, 2].map(|seed| TorchModel::initial_weights(description.architecture, &vocabulary, seed));
    let header = GraphModelHeader {
        format: checkpoint::FORMAT,
        description,
        vocabulary,
        probe: Probe::default(),
        best_score: None,
        best_task_scores: [].into(),
        prior: None,
    };
    let bundle = tocopo_export::freeze(&Checkpoint {
        header,
        weights: weights.clone(),
        optimizer: Weights::new(),
    })
    .unwrap();
    check_parity(&bundle, &torch(&bundle, &weights, Precision::Single));

    let logits = probe::logits(&mut torch(&bundle, &other, Precision::Single), &graphs()).unwrap();
    let refusal = tocopo_export::verify(
        &bundle,
        &Probe {
            graphs: graphs(),
            logits,
        },
        &Runtime::load(None).unwrap(),
    )
    .unwrap_err();
    assert!(refusal.to_string().contains("differ from the trainer's"));
}

#[test]
fn mixed_precision_is_close_to_single() {
    let bundle = shipped();
    let weights = tocopo_export::weights(&bundle).unwrap();
    let logits = |precision| probe::logits(&mut torch(&bundle, &weights, precision), &graphs()[..2]).unwrap();
    let difference = probe::difference(&logits(Precision::Mixed), &logits(Precision::Single));
    assert!(difference > 0.0 && difference < 0.5, "{difference}");
}

#[test]
fn the_shipped_recipes_are_valid() {
    let paths = |folder| {
        std::fs::read_dir(folder)
            .unwrap()
            .map(|file| file.unwrap().path())
    };
    // `derive` completes that one, and has its own test.
    for path in paths("../models/recipes").filter(|path| path.is_file() && !path.ends_with("one-task.toml")) {
        assert!(!Recipe::load(&path, &[]).unwrap().is_empty());
    }
    for path in paths("../models/recipes/infiller") {
        tocopo_train::infiller::InfillerRecipe::load(&path, &[]).unwrap();
    }
    let shipped = Recipe::load("../models/recipes/review-fixes.toml".as_ref(), &[])
        .unwrap()
        .remove(0)
        .recipe;
    assert_eq!(
        shipped.python_tasks().len(),
        self::shipped().manifest.description.tasks.len()
    );
}

#[test]
fn only_the_transformer_ignores_edges() {
    let Bundle {
        manifest, vocabulary, ..
    } = shipped();
    let graph = graphs().remove(0);
    let bare = Graph {
        edges: Vec::new(),
        ..graph.clone()
    };
    for encoder in [Encoder::Great, Encoder::Transformer, Encoder::Ggnn] {
        let architecture = Architecture {
            encoder,
            width: 16,
            heads: 4,
            ..manifest.description.architecture
        };
        let weights = TorchModel::initial_weights(architecture, &vocabulary, 1);
        let hardware = Hardware::choose(DeviceChoice::Cpu, Precision::Single).unwrap();
        let mut model =
            TorchModel::new(architecture, Arc::new(vocabulary.clone()), &weights, hardware).unwrap();
        let [with, without] =
            [&graph, &bare].map(|graph| probe::logits(&mut model, std::slice::from_ref(graph)).unwrap());
        assert_eq!(with == without, encoder == Encoder::Transformer, "{encoder:?}");
    }
}

#[test]
fn a_grown_model_gives_the_old_answers() {
    let Bundle {
        manifest, vocabulary, ..
    } = Bundle::load(Path::new("../tests/released/9baf9a9/bundle")).unwrap();
    let function = Function::parse("def f(self, a):\n    return min(self.min_x - a, self.min_y)").unwrap();
    let input = |task: Task| {
        task.build_input(function.clone(), &TaskOptions::default())
            .unwrap()
    };
    for encoder in [Encoder::Great, Encoder::Ggnn] {
        let architecture = Architecture {
            encoder,
            width: 16,
            heads: 4,
            ..manifest.description.architecture
        };
        let answers = |vocabulary: &Vocabulary, weights: &Weights| {
            let hardware = Hardware::choose(DeviceChoice::Cpu, Precision::Single).unwrap();
            let mut model =
                TorchModel::new(architecture, Arc::new(vocabulary.clone()), weights, hardware).unwrap();
            [Task::Repair, Task::FunctionName].map(|task| {
                let TaskInput { graph, reader } = input(task);
                let query = SearchInput {
                    graph: &vocabulary.encode(&graph),
                    grammar: &*reader,
                    beam: 4,
                };
                let found = search(&mut model, &[query]).unwrap().remove(0).into_iter();
                Vec::from_iter(
                    found
                        .take(4)
                        .map(|found| (found.output, (1e4 * found.probability).round())),
                )
            })
        };
        let mut weights = TorchModel::initial_weights(architecture, &vocabulary, 1);
        let old = answers(&vocabulary, &weights);

        let mut counts = VocabularyCounts::default();
        counts.add(
            &Example {
                graph: input(Task::Review).graph,
                ..Example::default()
            },
            false,
        );
        let mut grown = vocabulary.clone();
        grown.grow(&mut weights, counts, Task::Review.tokens());
        assert!(
            grown.symbols() > vocabulary.symbols()
                && grown.relations() > vocabulary.relations()
                && grown.token("<not>").is_some()
        );
        assert_eq!(answers(&grown, &weights), old, "{encoder:?}");
    }
}
