use std::ops::Range;

use serde_json::json;
use tocopo_metrics::Metric;

use super::*;

/// code2seq lines that are named by their numbers, and have no leaf in common.
fn numbered(numbers: Range<usize>) -> String {
    numbers
        .map(|number| format!("{number} a{number},A,b{number}\n"))
        .collect()
}

fn numbers(dataset: &Dataset, split: Split) -> Vec<usize> {
    examples(dataset, split)
        .iter()
        .map(|example| output(example).parse().unwrap())
        .collect()
}

#[test]
fn a_limit_samples_evenly_across_the_inputs() {
    let folder = Folder::with(&[("a", &numbered(0..300)), ("b", &numbered(300..600))]);
    let dataset = folder.convert("code2seq --test @a @b --limit 100").unwrap();
    let sample = numbers(&dataset, Split::Test);
    assert_eq!((sample.len(), dataset.skipped(Split::Test)), (100, 0));
    assert_eq!(dataset.counts(Split::Test).dropped["not sampled"], 500);
    assert!(sample.is_sorted() && (35..65).contains(&sample.partition_point(|&number| number < 300)));
    assert_eq!(
        numbers(
            &folder.convert("code2seq --test @a @b --limit 100").unwrap(),
            Split::Test
        ),
        sample
    );
    assert_eq!(folder.test_examples("code2seq --test @a --limit 1000").len(), 300);
}

#[test]
fn shares_divide_the_training_inputs() {
    let folder = Folder::with(&[("a", &numbered(0..500))]);
    let dataset = folder
        .convert("code2seq --train @a --validation-share 10 --test-share 20")
        .unwrap();
    let splits = Split::ALL.map(|split| numbers(&dataset, split));
    assert!((30..70).contains(&splits[1].len()) && (70..130).contains(&splits[2].len()));
    let mut all = splits.concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..500));
}

#[test]
fn both_sides_of_a_fix_fall_to_one_split() {
    let fix = |number| json!({"fixPatch": format!("@@\n x{number}\n-a\n+b"), "bugType": "BUG"});
    let folder = Folder::with(&[("a", &json!(Vec::from_iter((0..40).map(fix))).to_string())]);
    let test = examples(
        &folder.convert("manysstubs4j --train @a --test-share 50").unwrap(),
        Split::Test,
    );
    assert!(
        !test.is_empty()
            && test
                .chunks(2)
                .all(|pair| pair[0].graph.nodes[0] == pair[1].graph.nodes[0])
    );
}

#[test]
fn duplicates_stay_in_the_latest_split() {
    let folder = Folder::with(&[
        ("a", &numbered(0..4)),
        ("b", &numbered(1..3)),
        ("c", &numbered(2..4)),
    ]);
    let dataset = folder
        .convert("code2seq --train @a --validation @b --test @c --deduplicate")
        .unwrap();
    assert_eq!(
        Split::ALL.map(|split| numbers(&dataset, split)),
        [vec![0], vec![1], vec![2, 3]]
    );
    assert_eq!(dataset.skipped(Split::Validation), 0);
}

#[test]
fn what_gives_no_example_is_counted_by_cause() {
    let folder = Folder::with(&[("a", "f a,A,b\nf a,A,b c,A,d\nf\nf a,b\n")]);
    let dataset = folder
        .convert("code2seq --test @a --max-nodes 7 --skip-malformed --metric bleu")
        .unwrap();
    let counts = "1 example, 1 skipped (malformed), 1 skipped (no paths), 1 skipped (too many nodes)";
    assert_eq!(dataset.counts(Split::Test).to_string(), counts);
    assert_eq!(
        (dataset.skipped(Split::Test), dataset.metric(), dataset.source()),
        (3, Metric::Bleu, "code2seq")
    );
}

#[test]
fn a_task_is_picked_from_unified_records() {
    let record = |task| json!({"nodes": [{"id": 0, "type": "T", "label": task}], "task": task});
    let folder = Folder::with(&[("a", &format!("{}\n{}", record("VM"), record("EC")))]);
    let picked = folder.test_examples("unified --metric accuracy --test @a --task EC");
    assert_eq!(Vec::from_iter(picked.iter().map(labels)), ["EC"]);
    folder.refuses(
        "unified --metric accuracy --test @a --task SO",
        "found no unified records of task SO",
    );
}

#[test]
fn a_refused_command_leaves_the_old_data_set() {
    let folder = Folder::with(&[("a", &numbered(0..1))]);
    folder.convert("code2seq --test @a").unwrap();
    for (arguments, message) in [
        ("great", "--train"),
        ("unified --test @a", "needs --metric"),
        (
            "great --test @a --max-paths 3",
            "--max-paths does not apply to great",
        ),
        ("java --test @a --task VM", "--task does not apply to java"),
        (
            "great --train @a --validation-share 50 --test-share 50",
            "nothing to train on",
        ),
        ("great --test @absent", "cannot read"),
        (
            "unified --metric bleu --train @out/../out/test.jsonl",
            "would be overwritten",
        ),
    ] {
        folder.refuses(arguments, message);
    }
    assert_eq!(
        numbers(&Dataset::open(&folder.path("out")).unwrap(), Split::Test),
        [0]
    );
}
