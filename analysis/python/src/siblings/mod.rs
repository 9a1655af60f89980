//! For each name in a function, its siblings: the other names that may have been meant.
//!
//! They come from the function itself and from its [`Surroundings`]. One that the function does not mention
//! becomes a node of its graph, so that the decoder can copy it.

mod likeness;
mod mentions;
mod pool;
mod search;

use strum::IntoStaticStr;
use tocopo_graph::Text;

pub use self::likeness::likeness;
pub(crate) use self::pool::Lookup;
use self::search::Search;
use crate::{Context, Function, NodeId, Signature, Surroundings, Usage};

/// Where a sibling comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Kinship {
    /// The function takes it from the same object.
    SameObject,
    SameFunction,
    /// The object's class or module has it, or the callee takes it.
    Member,
    SameFile,
    Library,
}

#[derive(Clone, Debug)]
pub struct Sibling {
    pub name: Text,
    /// Its nearest mention, or else a node past the tree's last.
    pub node: NodeId,
    pub kinship: Kinship,
}

/// What the surroundings say of the name at one node.
#[derive(Clone, Debug, Default)]
pub struct NameFacts {
    /// Likeliest first.
    pub siblings: Vec<Sibling>,
    /// How the rest of the file uses the name.
    pub in_file: Vec<Usage>,
    /// How its object's class or module has it. `None` if that is not known.
    pub as_member: Option<Vec<Usage>>,
    /// How the function's own class has it, or the function takes it from `self`.
    pub on_self: Vec<Usage>,
    /// That of a call's callee.
    pub signature: Option<Signature>,
}

#[derive(Clone, Debug)]
pub(crate) struct Widening {
    /// By node.
    pub names: Vec<NameFacts>,
    /// The siblings that the function does not mention.
    pub added: Vec<(Text, Usage)>,
    /// Whether a global that the file lacks is built in or missing.
    pub knows_globals: bool,
}

impl Function {
    /// The same function, in which each name has its siblings. Rules then have more candidates, and the graph more nodes.
    #[must_use]
    pub fn widened(mut self, context: &Context) -> Self {
        let nothing = Surroundings::default();
        let widening = Search::new(
            &self,
            context,
            context.surroundings.as_deref().unwrap_or(&nothing),
        )
        .run();
        self.widening = Some(widening);
        self
    }

    pub fn is_widened(&self) -> bool {
        self.widening.is_some()
    }

    /// Empty unless the function is widened.
    pub fn name_facts(&self, id: NodeId) -> &NameFacts {
        static NONE: NameFacts = NameFacts {
            siblings: Vec::new(),
            in_file: Vec::new(),
            as_member: None,
            on_self: Vec::new(),
            signature: None,
        };
        self.widening
            .as_ref()
            .map_or(&NONE, |widening| &widening.names[id])
    }
}
