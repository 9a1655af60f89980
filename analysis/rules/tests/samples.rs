//! Seeded properties of every task's samples, over modules of the local Python's standard library.

use std::process::Command;
use std::sync::LazyLock;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tocopo_graph::{Element, Graph, Hypothesis, Origin};
use tocopo_python::{Context, Function, Module, Role};
use tocopo_rules::{
    Candidate, Change, MutationPrior, RealBug, Rule, Sample, SampleDraw, Task, TaskOptions, Truth,
    Unsuitable, harmless_edit,
};

static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let script = "import inspect, argparse, difflib, fractions, shutil\n\
                  for m in argparse, difflib, fractions, shutil: print(inspect.getsource(m))";
    let text = String::from_utf8(
        Command::new("python3")
            .args(["-X", "utf8", "-c", script])
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    Module::split(&text)
        .definitions
        .iter()
        .map(|definition| Function::parse(&text[definition.span.range()]).unwrap())
        .collect()
});

fn samples(task: Task, buggy: bool, dense: Option<f32>) -> Vec<(&'static Function, Sample)> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut others = ChaCha8Rng::seed_from_u64(2);
    let suited: Vec<&Function> = FUNCTIONS.iter().filter(|function| task.suits(function)).collect();
    assert!(suited.len() > 10, "{task:?}");
    let other = &mut || suited.choose(&mut others).map(|&function| function.clone());
    suited
        .iter()
        .filter_map(|&function| {
            let draw = SampleDraw {
                rng: &mut rng,
                context: &Context::default(),
                buggy,
                dense,
                prior: None,
                other,
            };
            let sample = task.sample(function, draw);
            // Only a widened function can have bugs that no repair undoes.
            assert!(sample.is_some() || task.is_wide());
            Some((function, sample?))
        })
        .collect()
}

fn graph(task: Task, source: &str, options: &TaskOptions) -> Graph {
    task.build_input(Function::parse(source).unwrap(), options)
        .unwrap()
        .graph
}

#[test]
fn an_example_equals_the_graph_of_its_own_text_in_a_file() {
    for &task in Task::ALL {
        for (_, sample) in [(false, None), (true, None), (true, Some(0.2))]
            .into_iter()
            .flat_map(|(buggy, dense)| samples(task, buggy, dense))
        {
            let example = task
                .training_example(&sample)
                .unwrap_or_else(|| panic!("{task:?} cannot express {sample:#?}"));
            let file = format!("{}  # saved on Windows\n\nx = 1\n", sample.source).replace('\n', "\r\n");
            let function = &file[Module::split(&file).definitions[0].span.range()];
            assert_eq!(
                example.example.graph,
                graph(task, function, &sample.options),
                "{file}"
            );
        }
    }
}

#[test]
fn the_taught_output_repairs_the_bug() {
    [Task::Repair, Task::Review]
        .into_iter()
        .for_each(check_taught_output);
}

fn check_taught_output(task: Task) {
    let mut rules = std::collections::BTreeSet::new();
    for (original, sample) in samples(task, true, None) {
        let buggy = Function::parse(&sample.source).unwrap();
        assert!(!buggy.same_code(original), "{}", sample.source);
        let output = task.training_example(&sample).unwrap().example.output;
        let answer = task
            .build_input(buggy, &TaskOptions::default())
            .unwrap()
            .reader
            .answer(
                &[Hypothesis {
                    origins: vec![
                        Origin {
                            probability: 1.0,
                            copied: None
                        };
                        output.len()
                    ],
                    output,
                    probability: 1.0,
                }],
                1,
            );
        let repair = &answer.repairs.unwrap()[0];
        assert!(
            Function::parse(&repair.edit.apply(&sample.source))
                .unwrap()
                .same_code(original),
            "{}",
            sample.source
        );
        rules.insert(repair.rule);
    }
    // The two that are left need a file around the function.
    assert_eq!(
        rules.len(),
        task.rules().len().min(Rule::ALL.len() - 2),
        "{rules:?}"
    );
}

#[test]
fn a_clean_sample_is_the_unmodified_function() {
    for (original, sample) in samples(Task::Repair, false, None) {
        assert_eq!(sample.source, original.source());
        assert!(matches!(&sample.truth, Truth::Bugs { injected, .. } if injected.is_empty()));
        assert_eq!(
            Task::Repair.training_example(&sample).unwrap().example.output,
            [Element::token("<no-bug>")]
        );
    }
}

#[test]
fn any_change_parses_and_alters_the_code() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    for function in FUNCTIONS.iter() {
        let function = &function.clone().widened(&Context::default());
        for (site, rule) in function
            .tree()
            .ids()
            .flat_map(|site| Rule::ALL.map(|rule| (site, rule)))
        {
            if let Some(change) =
                Vec::from_iter(rule.repairs(function, site).chain(rule.mutations(function, site)))
                    .choose(&mut rng)
                    .filter(|_| rng.random_bool(0.2))
            {
                let changed = change.edit(function).apply(function.source());
                assert!(
                    Function::parse(&changed).is_ok_and(|changed| !changed.same_code(function)),
                    "{change:?} in\n{changed}"
                );
            }
        }
    }
}

#[test]
fn the_answer_is_hidden_from_the_model() {
    let named = |name: &str| {
        let source = format!(
            "@{name}.setter\ndef {name}(self, n):\n    '{name} recurses'\n    return {name}(n) + self.{name}(n) + Base.{name}(self) + super().{name}"
        );
        graph(Task::FunctionName, &source, &TaskOptions::default())
    };
    assert_eq!(named("walk"), named("_ParseTree"));

    let given = TaskOptions {
        docstring: Some("Adds one.".into()),
        ..TaskOptions::default()
    };
    let own = graph(
        Task::DocstringMismatch,
        "def f(x):\n    '''Adds one.'''\n    return x + 1",
        &TaskOptions::default(),
    );
    assert_eq!(
        own,
        graph(
            Task::DocstringMismatch,
            "def f(x):\n    '''Something else.'''\n    return x + 1",
            &given
        )
    );
    assert_eq!(
        own,
        graph(Task::DocstringMismatch, "def f(x):\n    return x + 1", &given)
    );
}

#[test]
fn a_task_refuses_a_function_that_lacks_its_input() {
    let refusal = |task: Task, source| {
        task.build_input(Function::parse(source).unwrap(), &TaskOptions::default())
            .err()
    };
    assert_eq!(
        refusal(Task::DocstringMismatch, "def f(): pass"),
        Some(Unsuitable::NoDocstring)
    );
    assert_eq!(
        refusal(Task::ExceptionType, "def f(): return __HOLE__"),
        Some(Unsuitable::Holes(0))
    );
    assert_eq!(
        refusal(
            Task::ExceptionType,
            "def f():\n try: g()\n except (A, __HOLE__) as e: pass"
        ),
        None
    );
}

#[test]
fn bugs_follow_the_prior_that_was_fitted() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let real_bug = |function: &Function| {
        let site = function
            .tree()
            .ids()
            .find(|&id| function.tree()[id].label == "==")?;
        let mutation = Change {
            rule: Rule::WRONG_OPERATOR,
            site,
            candidate: Candidate::Token("<="),
        };
        Some(RealBug {
            function: function.clone(),
            mutation,
        })
    };
    let prior = MutationPrior::fit(FUNCTIONS.iter().filter_map(real_bug).collect(), &mut rng);
    let function = Function::parse("def f(a, b, c):\n    if a == b:\n        return g(c, a - b)").unwrap();
    let mut share = |prior, dense| {
        let has_it = |_: &u32| {
            let draw = SampleDraw {
                rng: &mut rng,
                context: &Context::default(),
                buggy: true,
                dense,
                prior,
                other: &mut || None,
            };
            let sample = Task::Repair.sample(&function, draw).unwrap();
            assert!(
                Task::Repair.training_example(&sample).is_some(),
                "{}",
                sample.source
            );
            sample.source.contains("<=")
        };
        (0..100).filter(has_it).count()
    };
    assert!(share(None, None) < 10);
    assert!(share(Some(&prior), None) > 70);
    assert!(share(Some(&prior), Some(0.2)) > 40);
}

#[test]
fn a_low_dense_rate_leaves_most_short_functions_alone() {
    let function = Function::parse("def f(a, b): return a").unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut changed = |rate| {
        let is_changed = |_: &u32| {
            let draw = SampleDraw {
                rng: &mut rng,
                context: &Context::default(),
                buggy: true,
                dense: Some(rate),
                prior: None,
                other: &mut || None,
            };
            Task::Repair.sample(&function, draw).unwrap().source != function.source()
        };
        (0..400).filter(is_changed).count()
    };
    assert!((160..240).contains(&changed(0.12)));
    assert!((8..36).contains(&changed(0.01)));
}

#[test]
fn a_harmless_edit_puts_a_statement_before_the_first() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let edited = FUNCTIONS
        .iter()
        .filter_map(|function| Some((function, harmless_edit(function, &mut rng)?)));
    let checked = edited.map(|(function, edit)| {
        let statements = |function: &Function| function.tree().children_in(0, Role::Body).count();
        assert_eq!(
            statements(&Function::parse(&edit.apply(function.source())).unwrap()),
            statements(function) + 1
        );
    });
    assert!(checked.count() > 100);
}
