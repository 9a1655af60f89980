//! `wrong-keyword`: a value is passed under a sibling keyword.

use tocopo_python::Usage;

use super::siblings::SiblingRule;
use super::{RuleDefinition, RuleWeights};
use crate::Documentation;

pub(super) const DEFINITION: &dyn RuleDefinition = &SiblingRule {
    usages: &[Usage::Keyword],
    what: "keyword",
    documentation: Documentation {
        name: "wrong-keyword",
        summary: "This value seems to be meant for another keyword.",
        details: "The repair is a parameter of the callee that the call does not fill, or a keyword with a like name that the\n\
                  file uses.",
        example: "def grow(box, width, height):\n    box.resize(width=width)\n    box.resize(width=height)\n    log(height=height)",
        corrected: "def grow(box, width, height):\n    box.resize(width=width)\n    box.resize(height=height)\n    log(height=height)",
    },
    weights: RuleWeights {
        injection: 0.04,
        dense_injection: 0.6,
        false_alarms: 0.03,
    },
};
