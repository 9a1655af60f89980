//! `wrong-function`: one function or method is called where a sibling was meant.

use tocopo_python::Usage;

use super::siblings::SiblingRule;
use super::{RuleDefinition, RuleWeights};
use crate::Documentation;

pub(super) const DEFINITION: &dyn RuleDefinition = &SiblingRule {
    usages: &[Usage::Function, Usage::Method],
    what: "function",
    documentation: Documentation {
        name: "wrong-function",
        summary: "A sibling of this function or method fits here better.",
        details: "The repair is a function with a like name that the file defines or calls, another method of the same object,\n\
                  or a counterpart in the standard library, such as `max` for `min` or `rstrip` for `lstrip`.",
        example: "def longest(words):\n    return min(words, key=len)",
        corrected: "def longest(words):\n    return max(words, key=len)",
    },
    weights: RuleWeights {
        injection: 0.2,
        dense_injection: 1.0,
        false_alarms: 0.15,
    },
};
