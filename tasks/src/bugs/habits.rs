//! The slips that people tend to make: a log-linear model of which one a buggy function has.

use rand::RngCore;
use rand::seq::SliceRandom;
use tocopo_graph::{Change, Function, NodeId, Trait};

/// Traits share this many weights, by hash.
const WEIGHTS: usize = 1 << 18;

// For AdaGrad. More passes would learn the fixes by heart.
const PASSES: usize = 2;
const RATE: f32 = 0.2;

pub struct Habits(Vec<f32>);

/// A bug that someone made: the right function, and the change that breaks it.
pub struct Slip {
    pub function: Function,
    pub site: NodeId,
    pub change: Change,
}

fn slot(fact: Trait) -> usize {
    (fact >> 20) as usize % WEIGHTS
}

impl Habits {
    pub fn fit(mut slips: Vec<Slip>, rng: &mut dyn RngCore) -> Self {
        let (mut habits, mut squares) = (Self(vec![0.0; WEIGHTS]), vec![0.1f32; WEIGHTS]);
        let mut gradient = rustc_hash::FxHashMap::<usize, f32>::default();
        for _ in 0..PASSES {
            slips.shuffle(rng);
            for slip in &slips {
                let (mut total, mut made) = (0.0, Vec::new());
                slip.function.slips(|site, change, traits| {
                    let odds = habits.odds(traits);
                    total += odds;
                    traits.iter().for_each(|&fact| *gradient.entry(slot(fact)).or_default() += odds);
                    if (site, &change) == (slip.site, &slip.change) {
                        made = traits.to_vec();
                    }
                });
                made.iter().for_each(|&fact| *gradient.entry(slot(fact)).or_default() -= total);
                for (slot, slope) in gradient.drain().filter(|_| !made.is_empty()) {
                    squares[slot] += (slope / total).powi(2);
                    habits.0[slot] -= RATE * slope / total / squares[slot].sqrt();
                }
            }
        }
        habits
    }

    fn odds(&self, traits: &[Trait]) -> f32 {
        traits.iter().map(|&fact| self.0[slot(fact)]).sum::<f32>().clamp(-40.0, 40.0).exp()
    }

    /// Each slip that `function` admits, site by site, with its odds against the others.
    pub fn weigh(&self, function: &Function) -> Vec<(NodeId, Change, f32)> {
        let mut slips = Vec::new();
        function.slips(|site, change, traits| slips.push((site, change, self.odds(traits))));
        slips
    }
}
