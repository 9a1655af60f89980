//! Tells from the decoder's first step that a function can have no finding, so that the second need not run.

use std::hash::{Hash, Hasher};

use tocopo_manifest::Prior;

use crate::several::LEAST_ODDS;

#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub prior: Option<Prior>,
    /// No proposal is wanted unless the best has at least this confidence, after the prior.
    pub least: f32,
}

impl Screen {
    /// Whether a function is clean enough, even if all the doubt about it went to one proposal.
    pub(crate) fn clears(self, nodes: usize, no_bug: f32) -> bool {
        let doubt = 1.0 - no_bug;
        let scale = self.prior.map_or(1.0, |prior| prior.scale(nodes, no_bug));
        let may_have_several = doubt >= 2.0 * LEAST_ODDS * no_bug;
        scale * doubt < self.least && !may_have_several
    }

    fn bits(self) -> (Option<[u32; 2]>, u32) {
        let prior = self
            .prior
            .map(|prior| [prior.nodes, prior.exponent].map(f32::to_bits));
        (prior, self.least.to_bits())
    }
}

impl PartialEq for Screen {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Screen {}

impl Hash for Screen {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.bits().hash(hasher);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_function_is_cleared_with_more_doubt_unless_it_may_have_two_mistakes() {
        let prior = Some(Prior {
            nodes: 500.0,
            exponent: 1.0,
        });
        let screen = Screen { prior, least: 0.15 };
        assert!(screen.clears(500, 0.86) && !screen.clears(500, 0.84));
        assert!(screen.clears(50, 0.37) && !screen.clears(50, 0.35));
        let strict = Screen { prior, least: 0.9 };
        assert!(strict.clears(10, 0.06) && !strict.clears(10, 0.05));
    }
}
