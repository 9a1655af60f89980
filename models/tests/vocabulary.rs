//! How outputs are spelled from whole tokens, copies and pieces.

use tocopo_graph::{Element, Example, Text};
use tocopo_models::{Mechanisms, VocabularyCounts, VocabularyLimits};

fn spelled(mechanisms: Mechanisms, element: Element) -> Option<String> {
    let mut example = Example {
        output: vec![Element::token("get"); 2],
        ..Example::default()
    };
    example.graph.add_node("word", "parser", Vec::new());
    let mut counts = VocabularyCounts::default();
    counts.add(&example, true);
    let limits = VocabularyLimits {
        subwords: 0,
        hashed_subwords: 1.try_into().unwrap(),
        open_tokens: 9,
    };
    let pieces = ["p", "par", "s", "e", "r", "er"].map(Text::from).into();
    let vocabulary = counts.finish([], limits, &pieces, mechanisms);
    let output = vocabulary.spell(&vocabulary.encode(&example.graph), &[element])?;
    Some(Vec::from_iter(output.iter().filter_map(Element::as_token)).join(" "))
}

#[test]
fn a_token_is_split_only_if_it_must_be() {
    let all = Mechanisms::default();
    let no_copies = Mechanisms {
        copies: false,
        pointers: true,
    };
    assert_eq!(spelled(all, Element::token("get")).unwrap(), "get");
    assert_eq!(spelled(all, Element::token("parser")).unwrap(), "parser");
    assert_eq!(
        spelled(no_copies, Element::token("parser")).unwrap(),
        "par<+> s<+> er"
    );
    assert_eq!(spelled(all, Element::Class("get".into())).unwrap(), "<class>get");
    for unsayable in ["parzé", "", "par<+>", "<done>"] {
        assert_eq!(spelled(all, Element::token(unsayable)), None);
    }
}
