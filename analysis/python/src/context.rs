//! What the code around a function adds to its graph.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Function, Surroundings};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// Whether it is a method of a class with a base, which may dictate its parameters.
    pub inherits: bool,
    /// The positional parameters of what it calls, without `self`. A method's name starts with a dot.
    pub callees: BTreeMap<String, Vec<String>>,
    /// Only a [widened](crate::Function::widened) function reads them.
    pub surroundings: Option<Box<Surroundings>>,
}

impl Context {
    /// A callee's later parameters are not looked at.
    pub const MAX_PARAMETERS: usize = 12;

    /// Without the part of its surroundings that no version of `function` needs.
    #[must_use]
    pub fn near(mut self, function: &Function) -> Self {
        self.surroundings = self
            .surroundings
            .map(|surroundings| surroundings.near(function).into());
        self
    }
}
