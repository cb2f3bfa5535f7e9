//! From a seed to a recipe. Nothing here depends on the machine or on the number of Ps, so a seed is the
//! same work everywhere.

use super::{Group, Hold, Recipe, Shape, Step};
use std::time::Duration;

/// How long a recipe should take on two workers that never hand off, in microseconds.
const BUDGET: f64 = 400_000.0;

impl Recipe {
    pub fn from_seed(seed: u64) -> Recipe {
        let mut dice = Dice(seed);
        let count = 1 + dice.below(3);
        Recipe { groups: (0..count).map(|_| dice.group(BUDGET / count as f64)).collect() }
    }
}

struct Dice(u64);

impl Dice {
    /// A SplitMix64 step, which gives unrelated sequences for neighbouring seeds.
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    /// One of 1, 2, 5, 10, 20 and so on, from `least` to `most`.
    fn size(&mut self, least: usize, most: usize) -> usize {
        let all = (0..7).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
        let sizes: Vec<_> = all.filter(|size| (least..=most).contains(size)).collect();
        sizes[self.below(sizes.len())]
    }

    fn micros(&mut self, least: usize, most: usize) -> Duration {
        Duration::from_micros(self.size(least, most) as u64)
    }

    fn hold(&mut self, most: usize) -> Hold {
        match self.below(2) {
            0 => Hold::Compute(self.micros(1, most)),
            _ => Hold::Block(self.micros(50, most)),
        }
    }

    fn step(&mut self) -> Step {
        match self.below(14) {
            0..4 => Step::Inline(self.hold(20_000)),
            4..6 => Step::Job(self.hold(20_000)),
            6 => Step::StdLock(self.hold(2_000)),
            7 => Step::AsyncLock(self.hold(2_000)),
            8..10 => Step::Sleep(self.micros(100, 20_000)),
            10 => Step::Yield,
            11 => Step::Fault(self.size(20, 2_000) << 10),
            _ => Step::Echo(self.size(10, 10_000)),
        }
    }

    fn group(&mut self, budget: f64) -> Group {
        let shape = match self.below(6) {
            0..2 => Shape::Loops,
            2 => Shape::Fans,
            3 => Shape::Relays,
            4 => Shape::Chain(self.size(1, 200)),
            _ => Shape::Funnel(self.size(1, 200)),
        };
        let tasks = if let Shape::Chain(_) = shape { self.size(2, 20) } else { self.size(1, 5_000) };
        let steps = (0..1 + self.below(3)).map(|_| self.step()).collect();
        let mut group = Group { shape, tasks, rounds: 1, steps };
        while group.tasks > 1 && estimate(&group) > budget {
            group.tasks /= 2;
        }
        let first = estimate(&group);
        let each_further = estimate(&Group { rounds: 2, ..group.clone() }) - first;
        group.rounds += ((budget - first) / each_further) as usize;
        group
    }
}

/// Roughly how long a group takes on two workers, in microseconds.
fn estimate(group: &Group) -> f64 {
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    let length = |hold| match hold {
        Hold::Compute(time) => micros(time),
        Hold::Block(time) => micros(time) + 70.0,
    };
    // What one round takes: of a worker or a CPU, of that under a lock, and in waiting besides.
    let (mut busy, mut locked, mut waiting) = (1.0, 0.0, 0.0);
    for &step in &group.steps {
        let (of_worker, besides) = match step {
            Step::Inline(hold) => (length(hold), 0.0),
            Step::StdLock(hold) | Step::AsyncLock(hold) => {
                locked += length(hold) + 1.0;
                (length(hold) + 1.0, 0.0)
            }
            Step::Job(hold @ Hold::Compute(_)) => (length(hold) + 15.0, 30.0),
            Step::Job(hold @ Hold::Block(_)) => (30.0 + length(hold) / 256.0, length(hold)),
            Step::Sleep(time) => (2.0, micros(time) + 1_000.0),
            Step::Yield => (0.5, 0.0),
            Step::Fault(bytes) => (10.0 + bytes as f64 / 2_000.0, 0.0),
            Step::Echo(bytes) => (20.0 + bytes as f64 / 300.0, 10.0),
        };
        busy += of_worker;
        waiting += besides;
    }
    let (tasks, rounds) = (group.tasks as f64, group.rounds as f64);
    // The first item has to pass through all of a chain before its last task has work.
    let filling = if let Shape::Chain(_) = group.shape { (tasks - 1.0) * (busy + waiting) } else { 0.0 };
    filling + rounds * (tasks * locked.max(busy / 2.0)).max(busy + waiting)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;
    use std::mem::discriminant;

    #[test]
    fn every_recipe_is_near_the_budget() {
        for recipe in (0..2_000).map(Recipe::from_seed) {
            let total: f64 = recipe.groups.iter().map(estimate).sum();
            assert!((BUDGET / 2.0..=BUDGET * 1.01).contains(&total), "{total} for {recipe}");
        }
    }

    #[test]
    fn a_hundred_seeds_use_every_shape_and_step() {
        let groups: Vec<_> = (0..100).flat_map(|seed| Recipe::from_seed(seed).groups).collect();
        let shapes: HashSet<_> = groups.iter().map(|group| discriminant(&group.shape)).collect();
        let steps: HashSet<_> = groups.iter().flat_map(|group| &group.steps).map(discriminant).collect();
        assert_eq!((shapes.len(), steps.len()), (5, 8));
    }
}
