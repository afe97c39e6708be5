//! Checks selection and previews against real applies.
//!
//! A seed generates a repository, which is applied and then edited many times. After each edit every stack is
//! applied, in order. A stack whose state changed must have been selected, and the preview must have shown the change.
//!
//! `long_run` is ignored unless asked for, and prints its figures after each seed:
//!
//! ```sh
//! SELECTION_SEEDS=1-51 cargo test --test real selection::long_run -- --ignored --nocapture
//! ```
//!
//! `SELECTION_EDITS` sets the edits for each seed, and `SELECTION_BINARY` names another build of tgpipe.
#![allow(clippy::print_stderr, reason = "a long run shows its progress")]

mod choices;
mod edges;
mod experiments;
mod faults;
mod figures;
mod layout;
mod modules;
mod order;
mod packed;
mod previews;
mod reads;
mod reviews;
mod stacks;
mod trial;
mod truth;
mod values;

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::figures::Figures;
use self::trial::Trial;

/// One test for each seed, so that they run side by side and a failure names its seed.
macro_rules! seeds {
    ($($name:ident = $seed:literal),* $(,)?) => {$(
        #[test]
        fn $name() {
            let mut figures = Figures::default();
            Trial::new($seed).run(6, &mut figures);
            figures.assert_no_miss();
        }
    )*};
}

seeds!(seed_1 = 1, seed_2 = 2, seed_3 = 3, seed_4 = 4);

#[test]
#[ignore = "takes most of an hour"]
fn long_run() {
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.into());
    let seeds = setting("SELECTION_SEEDS", "1-51");
    let (first, last) = seeds.split_once('-').unwrap_or((&seeds, &seeds));
    let edits = setting("SELECTION_EDITS", "20").parse().unwrap();
    let (mut figures, mut stopped) = (Figures::default(), Vec::new());
    for seed in first.parse().unwrap()..=last.parse().unwrap() {
        let outcome = catch_unwind(AssertUnwindSafe(|| Trial::new(seed).run(edits, &mut figures)));
        stopped.extend(outcome.is_err().then_some(seed));
        eprintln!("After seed {seed}:\n{figures}");
    }
    assert!(stopped.is_empty(), "these seeds failed a check: {stopped:?}");
    figures.assert_no_miss();
}
