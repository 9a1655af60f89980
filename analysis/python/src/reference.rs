//! Expressions that can be followed to a definition without running anything.

use serde::{Deserialize, Serialize};
use tocopo_graph::Text;

/// A name, and then any attributes and calls. `a.b(1).c` has the steps `a`, `b`, [`Reference::CALL`] and `c`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference(Text);

impl Reference {
    pub const CALL: &str = "()";

    /// Longer ones are hardly ever resolved, and each function keeps copies.
    const MAX_BYTES: usize = 200;

    /// `dotted` has its steps between dots.
    pub fn new(dotted: &str) -> Option<Self> {
        (dotted.len() <= Self::MAX_BYTES).then(|| Self(dotted.into()))
    }

    pub fn then(&self, step: &str) -> Option<Self> {
        Self::new(&format!("{}.{step}", self.0))
    }

    /// A value of the class that an annotation names, if it names one, alone or beside `None`.
    pub fn annotated(annotation: &str) -> Option<Self> {
        let text = annotation.trim_matches(['"', '\'']);
        let optional = text.trim_start_matches("typing.").strip_prefix("Optional[");
        let text = optional.and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let text = text.trim_end_matches("| None").trim_matches(['"', '\'', ' ']);
        let is_dotted = text
            .chars()
            .all(|letter| letter.is_alphanumeric() || "._".contains(letter));
        Self::new(text).filter(|_| is_dotted)?.then(Self::CALL)
    }

    pub fn steps(&self) -> impl Iterator<Item = &str> {
        self.0.split('.')
    }
}
