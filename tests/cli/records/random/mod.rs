//! Random histories of a small project, checked against what is really deployed.
//!
//! `RECORDS_SEEDS`, such as `7` or `1-50`, makes the run longer. A failed test prints its seed and its steps.
#![allow(clippy::print_stdout, reason = "a failed test shows the steps that led to it")]

mod modelled;
mod played;
mod project;

use std::ops::RangeInclusive;

fn seeds(default: &str) -> RangeInclusive<u64> {
    let seeds = std::env::var("RECORDS_SEEDS").unwrap_or(default.into());
    let (first, last) = seeds.split_once('-').unwrap_or((&seeds, &seeds));
    first.parse().unwrap()..=last.parse().unwrap()
}

/// SplitMix64, so that a seed means the same on every machine.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}
