//! Which operators can stand for each other, and how tightly they bind.

use crate::{Kind, Node};

/// An operator is only ever replaced by another of its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperatorClass {
    Arithmetic,
    Augmented,
    Comparison,
    Membership,
    Logical,
}

impl OperatorClass {
    pub const ALL: [Self; 5] =
        [Self::Arithmetic, Self::Augmented, Self::Comparison, Self::Membership, Self::Logical];

    pub fn operators(self) -> &'static [&'static str] {
        match self {
            Self::Arithmetic => &["+", "-", "*", "/", "//", "%"],
            Self::Augmented => &["+=", "-=", "*=", "/=", "//=", "%="],
            Self::Comparison => &["==", "!=", "is", "is not", "<", "<=", ">", ">="],
            Self::Membership => &["in", "not in"],
            Self::Logical => &["and", "or"],
        }
    }

    pub fn of(node: &Node) -> Option<Self> {
        let is_operation = matches!(
            node.kind,
            Kind::Binary | Kind::Boolean | Kind::Comparison | Kind::Operator | Kind::Augmented
        );
        Self::ALL.into_iter().find(|class| is_operation && class.operators().contains(&node.label.as_str()))
    }
}

/// Whether swapping the operands changes the result, whatever their types.
pub(crate) fn order_matters(node: &Node) -> bool {
    matches!(node.kind, Kind::Binary | Kind::Comparison)
        && matches!(
            &*node.label,
            "-" | "/" | "//" | "%" | "**" | "<<" | ">>" | "<" | "<=" | ">" | ">=" | "in" | "not in"
        )
}

/// Higher binds tighter. Parentheses make any expression an atom.
pub(crate) fn precedence(node: &Node) -> u8 {
    match (node.kind, &*node.label) {
        (Kind::Comparison | Kind::Chain, _) => 1,
        (Kind::Binary, "|") => 2,
        (Kind::Binary, "^") => 3,
        (Kind::Binary, "&") => 4,
        (Kind::Binary, "<<" | ">>") => 5,
        (Kind::Binary, "+" | "-") => 6,
        (Kind::Binary, "**") => 9,
        (Kind::Binary, _) => 7,
        (Kind::Unary, _) => 8,
        _ => u8::MAX,
    }
}
