use clap::ValueEnum;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tocopo_graph::Element;
use tocopo_metrics::{Metric, OutputPair, Score, ScoreFile, sequence_accuracy};

/// `@3` is a pointer and `#A` a class.
fn output(text: &str) -> Vec<Element> {
    let element = |word: &str| match word.split_at(1) {
        ("@", node) => Element::Pointer(node.parse().unwrap()),
        ("#", name) => Element::Class(name.into()),
        _ => Element::token(word),
    };
    text.split_whitespace().map(element).collect()
}

/// Each is `expected = predicted`, or only what is expected if the model could not take it.
fn pairs(lines: &[&str]) -> Vec<OutputPair> {
    let pair = |line: &&str| {
        let mut sides = line.split('=').map(output);
        OutputPair {
            expected: sides.next().unwrap(),
            predicted: sides.next(),
        }
    };
    lines.iter().map(pair).collect()
}

#[track_caller]
fn check(metric: Metric, lines: &[&str], lost: usize, expected: &str) {
    let measures = metric.measure(&pairs(lines), lost);
    let figures = measures
        .iter()
        .map(|measure| format!("{} {:.2}", measure.name, measure.score.value));
    assert_eq!(Vec::from_iter(figures).join(", "), expected);
}

#[test]
fn accuracy() {
    let lines = ["#A = #A", "#A = #A", "#A", "#B = B"];
    check(
        Metric::Accuracy,
        &lines,
        0,
        "accuracy 0.50, mean accuracy per class 0.33",
    );
    check(
        Metric::Accuracy,
        &lines,
        4,
        "accuracy 0.25, mean accuracy per class 0.17",
    );
    let lines = [
        "del_node @1 = del_node @1",
        "del_node @1 = del_node @2",
        "NoOp = NoOp",
    ];
    check(Metric::ExactMatch, &lines, 0, "exact match 0.67, del_node 0.50");
}

#[test]
fn repair_reads_each_way_to_say_that_there_is_no_bug() {
    for clean in ["NO_BUG", "<no-bug>", "@1"] {
        let lines = [
            "@4 x = @4 x",
            "@4 x = @4 y",
            "@4 x = @5 x",
            "@4 x = OK",
            "OK = OK",
            "OK = x",
        ];
        check(
            Metric::Repair,
            &lines
                .map(|line| line.replace("OK", clean))
                .each_ref()
                .map(String::as_str),
            1,
            "located and repaired 0.20, located 0.40, repaired 0.40, detected 0.60, clean passed 0.50, \
             classified 0.57, exact match 0.29",
        );
    }
}

#[test]
fn node_one_can_hold_a_bug_except_in_cubert() {
    assert_eq!(
        Metric::Repair.headline(&pairs(&["@1 x = @1 x", "NO_BUG = @1 x"])),
        1.0
    );
    let measures = Metric::Repair.measure(&pairs(&["@1 = @1 x"]), 0);
    assert_eq!(
        measures
            .iter()
            .find(|measure| measure.name == "clean passed")
            .unwrap()
            .score
            .value,
        1.0
    );
}

#[test]
fn the_two_kinds_of_f1_differ_on_repeats_and_case() {
    let lines = ["get name = get get Name", "size"];
    check(
        Metric::PooledF1,
        &lines,
        0,
        "F1 0.57, precision 0.67, recall 0.50",
    );
    check(
        Metric::ExampleF1,
        &lines,
        0,
        "F1 0.50, precision 0.50, recall 0.50, exact match 0.00",
    );
}

#[test]
fn bleu_clips_repeats_and_punishes_brevity() {
    check(
        Metric::Bleu,
        &["a b c d = a a a a"],
        0,
        "BLEU-4 0.00, BLEU-1 0.25, BLEU-2 0.00, BLEU-3 0.00",
    );
    check(
        Metric::Bleu,
        &["a b c d e f g h = a b c d"],
        0,
        "BLEU-4 0.37, BLEU-1 0.37, BLEU-2 0.37, BLEU-3 0.37",
    );
}

#[test]
fn runs_are_counted_by_position() {
    check(
        Metric::Completion,
        &["a b c d e = a b x d"],
        0,
        "average run 0.80, longest run 2.00, sentence BLEU 0.00",
    );
    check(
        Metric::Completion,
        &["aB.c = a B . c"],
        0,
        "average run 0.00, longest run 0.00, sentence BLEU 1.00",
    );
}

#[test]
fn the_baseline_is_the_best_constant() {
    let names = pairs(&["get name", "get size", "set name", "get id", "is name"]);
    assert_eq!(Metric::PooledF1.baseline(&names), Some((output("get name"), 0.6)));
    let names = pairs(&["get a", "get b", "get c", "get d"]);
    assert_eq!(Metric::ExampleF1.baseline(&names).unwrap().0, output("get"));
    assert_eq!(
        Metric::Accuracy.baseline(&pairs(&["#A", "#B", "#B", "#C"])),
        Some((output("#B"), 0.5))
    );
    assert_eq!(
        Metric::Repair.baseline(&pairs(&["@1", "@1", "@2 x"])),
        Some((output("@2 x"), 1.0))
    );
    assert_eq!(Metric::Bleu.baseline(&[]), None);
}

#[test]
fn any_predictions_have_sound_scores() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut elements = output("a b A @1 @2 #A NO_BUG del_node aé.");
    elements.extend(["", " ", "a b"].map(Element::token));
    let draw = |random: &mut ChaCha8Rng| {
        Vec::from_iter((0..random.random_range(0..6)).map(|_| elements.choose(random).unwrap().clone()))
    };
    for count in 0..20 {
        let pairs = Vec::from_iter((0..count).map(|_| {
            let expected = draw(&mut random);
            let predicted = [None, Some(expected.clone()), Some(draw(&mut random))];
            OutputPair {
                predicted: predicted.choose(&mut random).unwrap().clone(),
                expected,
            }
        }));
        assert_eq!(sequence_accuracy(&pairs), Metric::ExactMatch.headline(&pairs));
        let refused = Vec::from_iter(pairs.iter().map(|pair| OutputPair {
            predicted: None,
            ..pair.clone()
        }));
        for &metric in Metric::value_variants() {
            let measures = metric.measure(&pairs, 0);
            assert_eq!(measures[0].score.value, metric.headline(&pairs));
            assert!(
                metric
                    .measure(&refused, 0)
                    .iter()
                    .all(|measure| measure.score.value == 0.0)
            );
            for (measure, discounted) in measures.iter().zip(metric.measure(&pairs, usize::MAX)) {
                let Score { value, low, high, .. } = measure.score;
                assert!(
                    0.0 <= low && low <= value && value <= high,
                    "{metric}: {measure:?}"
                );
                assert!(high <= 1.0 || !measure.is_share, "{metric}: {measure:?}");
                assert!(discounted.score.value <= value, "{metric}: {discounted:?}");
            }
        }
    }
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pairs.jsonl");
    let command = ScoreFile {
        file: file.clone(),
        metric: Metric::Bleu,
        lost: 0,
        json: false,
    };
    let error = || format!("{:#}", command.run().unwrap_err());
    assert!(error().contains("cannot read"));
    for (content, reason) in [
        (&b"\n"[..], "holds no predictions"),
        (
            b"{\"expected\": []}\n\n{\"predicted\": []}",
            "pairs.jsonl:3: missing field `expected` at column",
        ),
        (
            b"{\"expected\": [], \"prediction\": []}",
            "pairs.jsonl:1: unknown field `prediction`",
        ),
        (b"\xff", "pairs.jsonl:1: expected value at column 1"),
    ] {
        std::fs::write(&file, content).unwrap();
        assert!(error().contains(reason), "{}", error());
    }
}
