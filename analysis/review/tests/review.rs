//! Reviews with answers that the test makes up, so that no model is needed.

use std::sync::Arc;
use std::time::Duration;

use tocopo_graph::{Element, Hypothesis, Query, QueryError};
use tocopo_manifest::{ChangedLineThresholds, JudgeModel, Manifest, Prior, ReaderWeights, RuleCalibration};
use tocopo_python::{Function, Kind};
use tocopo_review::{
    AdviceKind, FileReview, Passage, ReviewSettings, Reviewer, SecondReader, Sensitivity, SourceFile,
    SourceLimits,
};
use tocopo_rules::{Answer, FunctionQuery, Label, Task, TaskOutcome, TaskQuery};

const LIMITS: SourceLimits = SourceLimits {
    code_bytes: 1000,
    notebook_bytes: 1000,
    parse_time: Duration::MAX,
};

/// Each function has five syntax nodes, and so six in its graph.
const SOURCE: &str = "def f(a, b):\n    return a\n\ndef g(a, b):\n    return a\n";

fn manifest(threshold: f32, prior: Option<Prior>) -> Manifest {
    let mut shipped: Manifest =
        serde_json::from_str(include_str!("../../../models/cubert-mt/manifest.json")).unwrap();
    shipped
        .description
        .tasks
        .retain(|task| task != Task::Review.name());
    let calibration = [(
        "variable-misuse".into(),
        RuleCalibration {
            threshold,
            default: true,
        },
    )]
    .into();
    Manifest {
        calibration,
        prior,
        changed_lines: None,
        judge: None,
        ..shipped
    }
}

/// A model that is 75% sure of a bug, and 60% sure that the last variable read should be `b`.
fn answer(query: FunctionQuery) -> TaskOutcome {
    let source = query.source.clone();
    let reader = TaskQuery::Function(query)
        .build(&mut || {})
        .map_err(QueryError::Input)?
        .reader;
    let site = Function::parse(&source)
        .unwrap()
        .tree()
        .nodes()
        .iter()
        .rposition(|node| node.kind == Kind::Read);
    let hypothesis = |output, probability| Hypothesis {
        output,
        origins: Vec::new(),
        probability,
    };
    let found = [
        hypothesis(
            vec![Element::Pointer(site.unwrap() as u32), Element::token("b")],
            0.6,
        ),
        hypothesis(vec![Element::token("<no-bug>")], 0.25),
    ];
    Ok(Arc::new(reader.answer(&found, 1)))
}

fn review(manifest: &Manifest, file: SourceFile) -> FileReview {
    review_with(manifest, &ReviewSettings::default(), file)
}

fn review_with(manifest: &Manifest, settings: &ReviewSettings, file: SourceFile) -> FileReview {
    let reviewer = Reviewer::new(manifest, Task::Repair, settings, LIMITS, None).unwrap();
    let mut plan = reviewer.plan(file).unwrap();
    let mut outcomes = plan.queries(&reviewer).into_iter().map(answer);
    plan.finish(&reviewer, &mut outcomes).unwrap()
}

fn file(source: &str) -> SourceFile {
    SourceFile {
        path: "a.py".into(),
        source: source.into(),
        ..SourceFile::default()
    }
}

/// The functions that get a finding at a threshold of 0.5.
#[track_caller]
fn check(file: SourceFile, expected: &[&str]) {
    let diagnostics = review(&manifest(0.5, None), file).diagnostics;
    assert_eq!(
        Vec::from_iter(diagnostics.iter().map(|diagnostic| &diagnostic.function)),
        expected
    );
}

#[test]
fn the_threshold_is_compared_with_the_confidence_after_the_prior() {
    let one_to_nine = Some(Prior {
        nodes: 54.0,
        exponent: 1.0,
    });
    let percent = |threshold, prior| {
        let diagnostics = review(&manifest(threshold, prior), file(SOURCE)).diagnostics;
        diagnostics
            .first()
            .map(|diagnostic| (100.0 * diagnostic.confidence).round())
    };
    assert_eq!([percent(0.6, None), percent(0.61, None)], [Some(60.0), None]);
    assert_eq!(
        [percent(0.19, one_to_nine), percent(0.21, one_to_nine)],
        [Some(20.0), None]
    );
}

#[test]
fn changes_and_ignore_comments_narrow_a_review() {
    check(file(SOURCE), &["f", "g"]);
    check(
        SourceFile {
            changed_lines: Some(vec![[3, 4]]),
            ..file(SOURCE)
        },
        &["g"],
    );
    check(
        SourceFile {
            changed_lines: Some(vec![[3, 3], [1, 9]]),
            ..file(SOURCE)
        },
        &["f", "g"],
    );
    check(
        SourceFile {
            changed_lines: Some(Vec::new()),
            ..file(SOURCE)
        },
        &[],
    );
    check(
        SourceFile {
            base_source: Some("\n\ndef g(a,b): \n  return  a".into()),
            ..file(SOURCE)
        },
        &["f"],
    );
    check(
        file(&SOURCE.replace("g(a, b):", "g(a, b):  # tocopo: ignore[variable-misuse]")),
        &["f"],
    );
}

#[test]
fn a_broken_function_is_skipped_and_spoils_no_other() {
    let source = SOURCE.replace("g(a, b):", "g(a, b)");
    let FileReview {
        functions,
        diagnostics,
        skipped,
        ..
    } = review(&manifest(0.5, None), file(&source));
    assert_eq!((functions, diagnostics.len(), skipped.len()), (1, 1, 1));
    assert_eq!(
        (skipped[0].function.as_deref(), Some(skipped[0].offset)),
        (Some("g"), source.find("def g"))
    );
}

#[test]
fn a_model_is_asked_only_about_the_rules_that_it_names() {
    let sites = |rules: &[&str]| {
        let mut manifest = manifest(0.5, None);
        manifest.description.rules = rules.iter().map(|&rule| rule.into()).collect();
        let reviewer =
            Reviewer::new(&manifest, Task::Repair, &ReviewSettings::default(), LIMITS, None).unwrap();
        let query = reviewer
            .plan(file("def f(a, b): return a + 1"))
            .unwrap()
            .queries(&reviewer)
            .remove(0);
        TaskQuery::Function(query)
            .build(&mut || {})
            .unwrap()
            .reader
            .next(&[])
            .unwrap()
            .pointers
            .len()
    };
    assert_eq!(
        [
            sites(&[]),
            sites(&["wrong-operator", "a-later-rule"]),
            sites(&["swapped-operands"])
        ],
        [2, 1, 0]
    );
}

/// The functions that get a finding when 60% is enough only on changed lines, and not at low sensitivity.
fn found_in_change(settings: &ReviewSettings, file: SourceFile) -> Vec<String> {
    let changed_lines = Some(ChangedLineThresholds {
        low: 0.7,
        normal: 0.5,
        high: 0.1,
    });
    let review = review_with(
        &Manifest {
            changed_lines,
            ..manifest(0.9, None)
        },
        settings,
        file,
    );
    assert!(review.diagnostics.iter().all(|diagnostic| diagnostic.changed));
    review
        .diagnostics
        .into_iter()
        .map(|diagnostic| diagnostic.function)
        .collect()
}

#[test]
fn changed_lines_have_thresholds_of_their_own() {
    let found = |lines, settings| {
        found_in_change(
            &settings,
            SourceFile {
                changed_lines: lines,
                ..file(SOURCE)
            },
        )
    };
    let default = ReviewSettings::default;
    assert_eq!(found(Some(vec![[1, 1], [5, 5]]), default()), ["g"]);
    assert!(found(None, default()).is_empty());
    assert!(
        found(
            Some(vec![[5, 5]]),
            ReviewSettings {
                sensitivity: Sensitivity::Low,
                ..default()
            }
        )
        .is_empty()
    );
    assert!(
        found(
            Some(vec![[5, 5]]),
            ReviewSettings {
                min_confidence: Some(0.7),
                ..default()
            }
        )
        .is_empty()
    );
}

#[test]
fn a_statement_is_new_only_if_the_change_wrote_it() {
    let old = "def f(a, b):\n    log(b)\n    return a\n\ndef g(a, b):\n    return a + 1\n";
    for (new, expected) in [
        (old.replace("a + 1", "a + 2"), &["g"][..]),
        (old.replace("return a + 1", "return (\n        a+1\n    )"), &[]),
        (old.replace("def g", "def renamed"), &[]),
        (old.replace("log(b)", "log(b, b)"), &[]),
        (
            format!("{old}\ndef copied(a, b):\n    return a + 1\n"),
            &["copied"],
        ),
        (
            "def g(a, b):\n    log(b)\n    return a\n\ndef f(a, b):\n    return a + 1\n".into(),
            &[],
        ),
    ] {
        let change = SourceFile {
            base_source: Some(old.into()),
            ..file(&new)
        };
        assert_eq!(
            found_in_change(&ReviewSettings::default(), change),
            expected,
            "{new}"
        );
    }
}

#[test]
fn a_proposal_that_the_old_source_gets_is_old_at_any_confidence() {
    // Under this prior, the function passes the threshold only once it has grown.
    let manifest = manifest(
        0.3,
        Some(Prior {
            nodes: 100.0,
            exponent: 1.0,
        }),
    );
    let old = "def f(a, b):\n    return a\n";
    let new = old.replace(
        "    return",
        &format!("{}    return", "    log(b, b)\n".repeat(20)),
    );
    let count = |file| review(&manifest, file).diagnostics.len();
    assert_eq!([count(file(old)), count(file(&new))], [0, 1]);
    assert_eq!(
        count(SourceFile {
            base_source: Some(old.into()),
            ..file(&new)
        }),
        0
    );
}

#[test]
fn a_judge_gives_the_confidence_from_the_evidence_and_has_its_own_threshold() {
    let judged = |floor, source: &str| {
        let weights = [("flow/reads unread".into(), 9f32.ln())].into();
        let judge = JudgeModel {
            threshold: 0.0,
            floor,
            bug_rate: 0.1,
            bias: -(3f32.ln()),
            weights,
            reader: None,
        };
        let manifest = Manifest {
            judge: Some(judge),
            ..manifest(1.0, None)
        };
        (100.0 * review(&manifest, file(source)).diagnostics[0].confidence).round()
    };
    assert_eq!(judged(0.5, SOURCE), 75.0);
    assert_eq!(judged(0.5, "def f(a, b):\n    log(b)\n    return a\n"), 25.0);
    // Under the floor, it is the network's 60% of the bug rate.
    assert_eq!(judged(0.7, SOURCE), 6.0);
}

#[test]
fn a_scan_weighs_no_proposal_that_the_network_finds_unlikely() {
    // The judge would be 75% sure of each, and the prior leaves the network 20% sure.
    let manifest = |threshold| Manifest {
        judge: Some(JudgeModel {
            threshold,
            bias: 3f32.ln(),
            ..JudgeModel::default()
        }),
        changed_lines: Some(ChangedLineThresholds {
            low: 0.3,
            normal: 0.3,
            high: 0.3,
        }),
        ..manifest(
            1.0,
            Some(Prior {
                nodes: 54.0,
                exponent: 1.0,
            }),
        )
    };
    let count = |threshold, min_confidence, changed_lines| {
        let settings = ReviewSettings {
            min_confidence,
            ..ReviewSettings::default()
        };
        let file = SourceFile {
            changed_lines,
            ..file(SOURCE)
        };
        review_with(&manifest(threshold), &settings, file)
            .diagnostics
            .len()
    };
    assert_eq!([count(0.38, None, None), count(0.42, None, None)], [2, 0]);
    assert_eq!(count(0.42, Some(0.42), None), 2);
    assert_eq!(count(0.42, None, Some(vec![[1, 2]])), 1);
}

#[test]
fn only_a_plain_scan_lets_the_network_stop_after_its_first_step() {
    let manifest = Manifest {
        judge: Some(JudgeModel {
            threshold: 0.6,
            ..JudgeModel::default()
        }),
        ..manifest(1.0, None)
    };
    let stops = |no_bug, min_confidence, file| {
        let settings = ReviewSettings {
            min_confidence,
            ..ReviewSettings::default()
        };
        let reviewer = Reviewer::new(&manifest, Task::Repair, &settings, LIMITS, None).unwrap();
        let query = reviewer.plan(file).unwrap().queries(&reviewer).remove(0);
        let reader = TaskQuery::Function(query).build(&mut || {}).unwrap().reader;
        reader.is_decisive(&Hypothesis {
            output: vec![Element::token("<no-bug>")],
            origins: Vec::new(),
            probability: no_bug,
        })
    };
    assert!(stops(0.71, None, file(SOURCE)));
    assert!(!stops(0.69, None, file(SOURCE)));
    assert!(!stops(0.99, Some(0.6), file(SOURCE)));
    let changed = SourceFile {
        changed_lines: Some(vec![[1, 2]]),
        ..file(SOURCE)
    };
    assert!(!stops(0.99, None, changed));
    assert!(!stops(
        0.99,
        None,
        file("def f(a, b):\n    return a  # tocopo: ignore")
    ));
}

#[test]
fn a_finding_gives_the_evidence_that_was_found_and_no_other() {
    for (source, expected, lines) in [
        (
            "def f(a,\n      b):\n    return a",
            "`b` is never read.",
            &[2][..],
        ),
        (
            "def f(a, c):\n    b = c\n    log(b)\n    b = 2\n    return a",
            "The value that line 4 gives `b` is never read.",
            &[4],
        ),
        (
            "def f(b):\n    if b: a = 1\n    return a",
            "`a` may have no value here.",
            &[],
        ),
        (
            "def f(a, b):\n    log(b)\n    return a - a",
            "The statement has the same expression twice.",
            &[],
        ),
        (
            "def g(b): pass\ndef f(a, b):\n    log(b)\n    g(a)",
            "`g` takes `b` there.",
            &[1],
        ),
        (
            "def f(a, b):\n    if a > 0: put(a)\n    if b > 0: put(a)",
            "The repair makes it mirror the code of the same shape on line 2.",
            &[2],
        ),
        (
            "class A: pass\ndef f(a: A, b):\n    log(b)\n    return a.size",
            "The class of `a` defines no `size`.",
            &[],
        ),
        (
            "def f(a, b):\n    log(b)\n    return dict(b=a)",
            "The name `b` stands beside it.",
            &[],
        ),
        (
            "x = sum([1, b], 0)\ndef f(a, b):\n    log(b)\n    return sum([1, a], 0)",
            "Line 1 reads as the repair would.",
            &[1],
        ),
        (
            "def f(a, b):\n    log(locals())\n    return a",
            "No other evidence was found.",
            &[],
        ),
        (
            "class A: __slots__ = 'size',\ndef f(a: A, b):\n    log(b)\n    return a.size",
            "No other evidence was found.",
            &[],
        ),
        (
            "def f(a, b):\n    log(b)\n    return a",
            "No other evidence was found.",
            &[],
        ),
    ] {
        let last = Some(vec![[source.lines().count() as u32; 2]]);
        let found = review(
            &manifest(0.5, None),
            SourceFile {
                changed_lines: last,
                ..file(source)
            },
        )
        .diagnostics
        .remove(0);
        assert_eq!(found.evidence.as_deref(), Some(expected), "{source}");
        assert_eq!(
            Vec::from_iter(found.related.iter().map(|related| related.line)),
            lines,
            "{source}"
        );
    }
}

#[test]
fn facts_of_another_source_are_refused() {
    let reviewer = Reviewer::new(
        &manifest(0.5, None),
        Task::Repair,
        &ReviewSettings::default(),
        LIMITS,
        None,
    )
    .unwrap();
    let plan = reviewer.plan(SourceFile {
        facts: Some(Arc::default()),
        ..file(SOURCE)
    });
    assert!(matches!(plan, Err(tocopo_review::FileError::OtherFacts)));
}

/// It prefers the repair in `f` alone, and cannot read `broken`.
struct PrefersF;

impl SecondReader for PrefersF {
    fn name(&self) -> String {
        "prefers-f".into()
    }

    fn gain(&self, passage: &Passage) -> Result<f32, String> {
        match passage.before.lines().last() {
            Some("def broken(a, b):") => Err("it is down".into()),
            header => Ok(if header == Some("def f(a, b):") {
                9f32.ln().sinh()
            } else {
                -9f32.ln().sinh()
            }),
        }
    }
}

#[test]
fn a_second_reader_lifts_and_drops_proposals_near_the_threshold() {
    let confirmed = |threshold, reader, source: &str| {
        // The judge is 25% sure of every proposal.
        let judge = JudgeModel {
            threshold,
            bias: -(3f32.ln()),
            reader,
            ..JudgeModel::default()
        };
        let manifest = Manifest {
            judge: Some(judge),
            ..manifest(1.0, None)
        };
        let reviewer = Reviewer::new(
            &manifest,
            Task::Repair,
            &ReviewSettings::default(),
            LIMITS,
            Some(Arc::new(PrefersF)),
        );
        let reviewer = reviewer.map_err(|error| error.to_string())?;
        let mut plan = reviewer.plan(file(source)).unwrap();
        let mut outcomes = plan.queries(&reviewer).into_iter().map(answer);
        let found = plan
            .finish(&reviewer, &mut outcomes)
            .map_err(|error| error.to_string())?
            .diagnostics;
        Ok::<_, String>(Vec::from_iter(
            found
                .iter()
                .map(|found| format!("{} {:.2}", found.function, found.confidence)),
        ))
    };
    let weights = |floor| {
        Some(ReaderWeights {
            floor,
            bias: 0.0,
            judge: 1.0,
            gain: 1.0,
        })
    };
    for threshold in [0.2, 0.7] {
        assert_eq!(confirmed(threshold, weights(0.01), SOURCE).unwrap(), ["f 0.75"]);
    }
    assert_eq!(
        confirmed(0.2, weights(0.3), SOURCE).unwrap(),
        ["f 0.25", "g 0.25"]
    );
    assert_eq!(
        confirmed(0.2, weights(0.01), "def broken(a, b):\n    return a").unwrap_err(),
        "the second reader failed: it is down"
    );
    assert!(
        confirmed(0.2, None, SOURCE)
            .unwrap_err()
            .contains("no weights for a second reader")
    );
}

#[test]
fn an_ignore_comment_that_does_not_do_what_it_says_gets_a_warning() {
    for (source, expected) in [
        (
            "def f(a, b):\n    return a  # tocopo: ignore[variable-misuse]",
            "",
        ),
        ("def f(a, b):  # tocopo: ignore, it is meant\n    return a", ""),
        (
            "def f(a, b):\n    return a  # tocopo: ignore[variable-misus]",
            "did you mean `[variable-misuse]`?",
        ),
        (
            "def f(a, b):\n    return a  # tocopo: ignore[variable-misuse",
            "which is no rule",
        ),
        (
            "def f(a, b):\n    return a  # tocopo: ignore wrong-operator",
            "write `ignore[wrong-operator]`",
        ),
        (
            "def f(a, b):\n    return a  # tocopo: ignore[wrong-operator]",
            "silences nothing",
        ),
        (
            "def f(a, b):\n    b = 1  # tocopo: ignore\n    return a",
            "silences nothing",
        ),
        (
            "def f(a, b):\n    # tocopo: ignore\n    return a",
            "on a line of its own",
        ),
        ("x = 1  # tocopo: ignore", "silences nothing"),
        // These were not tried, so nothing is known.
        ("def f(a, b):\n    return a  # tocopo: ignore[exception-type]", ""),
        ("def f(a, b):\n    return a a  # tocopo: ignore", ""),
    ] {
        let warnings = review(&manifest(0.5, None), file(source)).warnings;
        let said = warnings
            .iter()
            .map(|warning| warning.message.as_str())
            .collect::<String>();
        assert!(
            said.contains(expected) && warnings.len() == usize::from(!expected.is_empty()),
            "{source}: {said}"
        );
    }
    // A comment that a review of changed lines would need is not idle in a scan.
    let changed_lines = Some(ChangedLineThresholds {
        low: 0.9,
        normal: 0.9,
        high: 0.5,
    });
    let source = file("def f(a, b):\n    return a  # tocopo: ignore");
    let settings = ReviewSettings {
        min_confidence: Some(0.9),
        ..ReviewSettings::default()
    };
    let warnings = [changed_lines, None].map(|changed_lines| {
        review_with(
            &Manifest {
                changed_lines,
                ..manifest(0.9, None)
            },
            &settings,
            source.clone(),
        )
        .warnings
        .len()
    });
    assert_eq!(warnings, [0, 1]);
}

#[test]
fn advice_that_cannot_be_given_is_listed_as_skipped() {
    let settings = ReviewSettings {
        advice: vec![AdviceKind::ExceptionType],
        ..ReviewSettings::default()
    };
    let reviewer = Reviewer::new(&manifest(0.5, None), Task::Repair, &settings, LIMITS, None).unwrap();
    let mut plan = reviewer
        .plan(file("def f(a, b):\n    try: return a\n    except: pass"))
        .unwrap();
    let mut outcomes = plan.queries(&reviewer).into_iter().map(|query| match query.task {
        Task::Repair => answer(query),
        _ => Err(QueryError::Internal("no".into())),
    });
    let review = plan.finish(&reviewer, &mut outcomes).unwrap();
    assert_eq!((review.functions, review.diagnostics.len()), (1, 1));
    assert_eq!(
        Vec::from_iter(review.skipped.iter().map(|skip| skip.advice)),
        [Some(AdviceKind::ExceptionType)]
    );
}

#[test]
fn advice_has_its_bundles_threshold_or_else_a_fixed_one() {
    let advised = |threshold: Option<f32>| {
        let mut manifest = manifest(1.0, None);
        manifest.calibration.extend(threshold.map(|threshold| {
            (
                "exception-type".into(),
                RuleCalibration {
                    threshold,
                    default: false,
                },
            )
        }));
        let settings = ReviewSettings {
            advice: vec![AdviceKind::ExceptionType],
            ..ReviewSettings::default()
        };
        let reviewer = Reviewer::new(&manifest, Task::Repair, &settings, LIMITS, None).unwrap();
        let mut plan = reviewer
            .plan(file("def f(a, b):\n    try: return a\n    except: pass"))
            .unwrap();
        let label = Label {
            text: "KeyError".into(),
            confidence: 0.6,
        };
        let mut outcomes = std::iter::repeat_n(
            Ok(Arc::new(Answer {
                label,
                ..Answer::default()
            })),
            plan.queries(&reviewer).len(),
        );
        plan.finish(&reviewer, &mut outcomes).unwrap().diagnostics.len()
    };
    assert_eq!([None, Some(0.5), Some(0.65)].map(advised), [0, 1, 0]);
}

#[test]
fn a_rule_that_is_off_comes_with_the_highest_sensitivity_or_by_name() {
    let mut manifest = manifest(0.5, None);
    manifest
        .calibration
        .values_mut()
        .for_each(|setting| setting.default = false);
    let count = |sensitivity, rules: Option<&str>| {
        let settings = ReviewSettings {
            sensitivity,
            rules: rules.map(|rule| vec![rule.into()]),
            ..ReviewSettings::default()
        };
        review_with(&manifest, &settings, file(SOURCE)).diagnostics.len()
    };
    assert_eq!(
        [count(Sensitivity::Normal, None), count(Sensitivity::High, None)],
        [0, 2]
    );
    assert_eq!(
        [
            count(Sensitivity::Low, Some("variable-misuse")),
            count(Sensitivity::High, Some("wrong-operator"))
        ],
        [2, 0]
    );
}

#[test]
fn a_long_function_that_is_only_a_table_is_analysed_without_a_query() {
    let limits = SourceLimits {
        code_bytes: usize::MAX,
        ..LIMITS
    };
    let reviewer = Reviewer::new(
        &manifest(0.5, None),
        Task::Repair,
        &ReviewSettings::default(),
        limits,
        None,
    )
    .unwrap();
    let mut plan = reviewer
        .plan(file(&format!("def f():\n    return [{}]", "1, ".repeat(3000))))
        .unwrap();
    assert!(plan.queries(&reviewer).is_empty());
    assert_eq!(
        plan.finish(&reviewer, &mut std::iter::empty()).unwrap(),
        FileReview {
            functions: 1,
            ..FileReview::default()
        }
    );
}
