//! Selection against the truth. A seed gives a repository, which is applied and then edited many times. After
//! each edit every stack is really applied, in order, and each one whose plan had changes must have been selected.
//!
//! `SELECTION_SEEDS` (such as `7` or `1-20`) and `SELECTION_EDITS` (for each seed) make the run longer.
//! `SELECTION_FLAGS` go to tgpipe: with `--exclude **/keys` the test must fail. `--nocapture` shows the figures.
#![allow(clippy::print_stderr, reason = "a long run shows its progress")]

mod choices;
mod layout;
mod modules;
mod reads;
mod stacks;
mod values;

use std::collections::BTreeSet;
use std::{env, fmt, fs};

use serde_json::Value;

use self::choices::{Choices, Kind};
use self::layout::Layout;
use crate::repo::Run;
use crate::tools::{Live, Tools, yaml};

/// Each edit is judged in all of these. The first selects the most.
const MODES: [&str; 4] = [
    "--compare files --dependents all",
    "--compare values --dependents all",
    "--compare files --dependents outputs",
    "--compare values --dependents outputs",
];

#[test]
fn every_stack_whose_plan_changes_is_selected_and_in_order() {
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.into());
    let seeds = setting("SELECTION_SEEDS", "1-3");
    let (first, last) = seeds.split_once('-').unwrap_or((&seeds, &seeds));
    let edits: usize = setting("SELECTION_EDITS", "6").parse().unwrap();
    let flags = setting("SELECTION_FLAGS", "");
    let mut tallies = MODES.map(|_| Tally::default());
    for seed in first.parse().unwrap()..=last.parse().unwrap() {
        let mut trial = Trial::new(seed);
        for number in 1..=edits {
            let (kind, choice) = trial.edit();
            let edit = format!("seed {seed}, edit {number} ({kind:?}, {choice})");
            let verdicts = trial.judge(&flags, &edit);
            // Were these to change a plan, the test would be measuring noise.
            let is_harmless = matches!(kind, Kind::Comment | Kind::Refactoring | Kind::Unread);
            assert!(
                !is_harmless || verdicts[0].iter().all(|verdict| !verdict.changed),
                "{edit} changed a plan"
            );
            tallies.iter_mut().zip(&verdicts).for_each(|(tally, verdicts)| tally.add(&edit, verdicts));
        }
    }
    MODES.iter().zip(&tallies).for_each(|(mode, tally)| println!("{mode}: {tally}"));
    for (mode, tally) in MODES.iter().zip(tallies) {
        assert!(
            tally.misses.is_empty(),
            "changed but not selected with {mode}:\n{}",
            tally.misses.join("\n")
        );
        assert!(tally.changed > 0, "no edit changed a plan, so nothing was tested");
    }
}

struct Trial {
    live: Live,
    choices: Choices,
    layout: Layout,
    /// The stacks that the last edit removed.
    removed: BTreeSet<String>,
}

struct Verdict {
    stack: String,
    changed: bool,
    selected: Option<Selected>,
}

enum Selected {
    Directly,
    AsDependent,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut live = Live::new(Tools::Current);
        // Thousands of short Go processes: this saves much of their time.
        live.env("GOGC", "off").env("GOMAXPROCS", "1");
        let mut choices = Choices::new(seed);
        let layout = stacks::generate(&mut choices);
        layout.write_over(&Layout::default(), &live);
        let trial = Self { live, choices, layout, removed: BTreeSet::new() };
        trial.live.commit();
        assert!(trial.apply(&format!("seed {seed}")).iter().all(|changed| *changed));
        trial
    }

    fn edit(&mut self) -> (Kind, String) {
        let kind = self.choices.kind_of_edit();
        loop {
            let choice = self.choices.redraw(kind);
            let edited = stacks::generate(&mut self.choices);
            if !edited.has_same_files(&self.layout) {
                edited.write_over(&self.layout, &self.live);
                let gone = self
                    .layout
                    .stacks
                    .iter()
                    .filter(|old| edited.stacks.iter().all(|new| new.path != old.path));
                self.removed = gone.map(|stack| stack.path.clone()).collect();
                self.layout = edited;
                return (kind, choice);
            }
        }
    }

    /// Asks tgpipe in each mode about the last edit, committed or not, and then finds the truth.
    fn judge(&mut self, flags: &str, edit: &str) -> [Vec<Verdict>; 4] {
        let flags = format!("--base {} {flags}", self.live.git(&["rev-parse", "HEAD"]));
        if self.choices.roll(2) == 0 {
            self.live.commit();
        }
        let previews = MODES.map(|mode| {
            let ask = |command| {
                let run = self.live.run(&format!("{command} {flags} {mode}"));
                assert_eq!(run.code, Some(0), "{edit}:\n{}", run.stderr);
                run
            };
            let preview = ask("layers --format json").json();
            self.check_order(&preview, &yaml(&ask("generate --mode apply").stdout), edit);
            assert_eq!(preview["removed"], Value::from_iter(self.removed.clone()), "{edit}");
            preview
        });
        for stack in &self.removed {
            fs::remove_file(self.live.state_file(stack)).unwrap();
        }
        self.live.commit();
        let changes = self.apply(edit);
        previews.each_ref().map(|preview| {
            let verdicts = self.layout.stacks.iter().zip(&changes).map(|(stack, changed)| {
                let selected = entry(preview, &stack.path).map(|found| {
                    assert!(
                        entry(&previews[0], &stack.path).is_some(),
                        "{edit}: files do not select {}",
                        stack.path
                    );
                    let is_direct =
                        found["reasons"].as_array().unwrap().iter().any(|why| why["stack"].is_null());
                    if is_direct { Selected::Directly } else { Selected::AsDependent }
                });
                Verdict { stack: stack.path.clone(), changed: *changed, selected }
            });
            verdicts.collect()
        })
    }

    /// Among the selected stacks, one waits for another exactly if the generator made it so.
    fn check_order(&self, preview: &Value, pipeline: &Value, edit: &str) {
        let selected = self.layout.stacks.iter().enumerate().filter_map(|(index, stack)| {
            Some((index, stack.path.as_str(), entry(preview, &stack.path)?["layer"].as_u64().unwrap()))
        });
        for (stack, path, layer) in selected.clone() {
            for (other, other_path, other_layer) in selected.clone() {
                let must_wait = self.layout.waits_for(stack, other);
                let waits =
                    needs(pipeline, job(pipeline, "plan:", path), job(pipeline, "apply:", other_path));
                assert_eq!(waits, must_wait, "{edit}: whether {path} waits for {other_path}");
                assert!(!must_wait || layer > other_layer, "{edit}: the layers of {path} and {other_path}");
            }
        }
    }

    /// Applies every stack, and tells for each whether its plan had changes.
    fn apply(&self, edit: &str) -> Vec<bool> {
        let holder = self.live.root.join(values::STACK_FILE_DIRECTORY);
        if holder.join("terragrunt.stack.hcl").exists() {
            Run::of(self.live.command("terragrunt").args(["stack", "generate"]).current_dir(holder)).ok();
        }
        let changes = self.layout.stacks.iter().map(|stack| {
            let mut command = self.live.command("terragrunt");
            command.env(values::JOB_ONLY.0, values::JOB_ONLY.1);
            command
                .args(["apply", "-auto-approve", "-no-color"])
                .current_dir(self.live.root.join(&stack.path));
            let run = Run::of(&mut command);
            assert_eq!(run.code, Some(0), "{edit}: {} does not apply:\n{}", stack.path, run.stderr);
            !run.prints(&["Apply complete!"]).stdout.contains("No changes.")
        });
        let changes = changes.collect();
        // A cache would keep files that the next edit deletes.
        self.live.git(&["clean", "-ffdxq"]);
        changes
    }
}

fn entry<'a>(preview: &'a Value, stack: &str) -> Option<&'a Value> {
    preview["stacks"].as_array().unwrap().iter().find(|entry| entry["path"] == stack)
}

fn job<'a>(pipeline: &'a Value, prefix: &str, stack: &str) -> &'a str {
    let mut jobs = pipeline.as_object().unwrap().iter();
    let found = jobs.find(|(name, job)| name.starts_with(prefix) && job["variables"]["STACK_PATH"] == stack);
    found.unwrap_or_else(|| panic!("{stack} is selected but has no {prefix} job")).0
}

fn needs(pipeline: &Value, job: &str, other: &str) -> bool {
    let direct = pipeline[job]["needs"].as_array().unwrap().iter();
    let mut names = direct.map(|need| need.get("job").unwrap_or(need).as_str().unwrap());
    names.any(|name| name == other || needs(pipeline, name, other))
}

#[derive(Default)]
struct Tally {
    edits: usize,
    edits_with_effect: usize,
    verdicts: usize,
    changed: usize,
    misses: Vec<String>,
    direct_extras: usize,
    dependent_extras: usize,
}

impl Tally {
    fn add(&mut self, edit: &str, verdicts: &[Verdict]) {
        let mut outcomes = Vec::new();
        for Verdict { stack, changed, selected } in verdicts {
            outcomes.push(match (changed, selected) {
                (true, Some(_)) => "changed",
                (false, None) => "-",
                (true, None) => {
                    self.misses.push(format!("{stack} after {edit}"));
                    "MISS"
                }
                (false, Some(Selected::Directly)) => {
                    self.direct_extras += 1;
                    "extra"
                }
                (false, Some(Selected::AsDependent)) => {
                    self.dependent_extras += 1;
                    "dependent"
                }
            });
        }
        eprintln!("{edit}: {}", outcomes.join(" "));
        let changed = verdicts.iter().filter(|verdict| verdict.changed).count();
        self.edits += 1;
        self.edits_with_effect += usize::from(changed > 0);
        self.verdicts += verdicts.len();
        self.changed += changed;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { edits, edits_with_effect, verdicts, changed, misses, direct_extras, dependent_extras } =
            self;
        write!(
            formatter,
            "{edits} edits, {edits_with_effect} changed a plan; {verdicts} stack verdicts, {changed} changed; \
             {} misses; extras: {direct_extras} direct, {dependent_extras} dependents",
            misses.len()
        )
    }
}
