//! One generated repository, and the rounds of editing it, asking tgpipe and applying.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use super::choices::{Choices, Kind};
use super::figures::{Figures, Selected, Verdict};
use super::layout::Layout;
use super::truth::Changes;
use super::{edges, faults, order, previews, stacks, truth};
use crate::repo::{BINARY, Run};
use crate::tools::{Live, Tools, find, text, yaml};

/// Each edit is judged with all of these settings. The first selects the most.
pub const MODES: [&str; 4] = [
    "--compare files --dependents all",
    "--compare values --dependents all",
    "--compare files --dependents outputs",
    "--compare values --dependents outputs",
];

pub struct Trial {
    seed: u64,
    pub live: Live,
    pub choices: Choices,
    pub layout: Layout,
}

impl Trial {
    /// Generates the repository and applies it. Every fourth seed uses Terraform, and the others OpenTofu.
    pub fn new(seed: u64) -> Self {
        let mut live = Live::new(Tools::Current).with_providers();
        // Thousands of short Go processes start faster on one thread, and with less garbage collection.
        live.env("GOMAXPROCS", "1").env("GOGC", "800");
        let engines = ["tofu", "terraform"].map(|name| with_remembered_version(&live, name));
        live.env("TG_TF_PATH", text(&engines[usize::from(seed.is_multiple_of(4))]));
        fs::create_dir_all(live.outside("states")).unwrap();
        for name in [edges::CLOCK, edges::PUBLISHED] {
            fs::write(live.outside("states").join(name), "start").unwrap();
        }
        let mut choices = Choices::new(seed);
        let layout = stacks::generate(&mut choices, !has_previews(seed));
        layout.write_over(&Layout::default(), &live);
        let trial = Self { seed, live, choices, layout };
        trial.live.commit();
        let changes = truth::apply(&trial, &BTreeSet::new(), &format!("seed {seed}"));
        assert_eq!(changes.len(), trial.layout.stacks.len(), "seed {seed}: a stack was not applied");
        trial
    }

    pub fn run(mut self, edits: usize, figures: &mut Figures) {
        for number in 1..=edits {
            let (base, kind) = (self.live.git(&["rev-parse", "HEAD"]), self.choices.kind_of_edit());
            let title = format!("seed {}, edit {number} ({kind:?})", self.seed);
            match kind {
                Kind::Breaking => self.break_and_undo(&base, &title, figures),
                _ => self.edit_and_apply(kind, &base, &title, figures),
            }
        }
    }

    pub fn tgpipe(&self, arguments: &str) -> Command {
        let mut command = self.live.command(&env::var("SELECTION_BINARY").unwrap_or(BINARY.into()));
        command.args(arguments.split_whitespace());
        command
    }

    fn edit_and_apply(&mut self, kind: Kind, base: &str, title: &str, figures: &mut Figures) {
        let (choice, removed) = self.edit(kind);
        let edit = &format!("{title}: {choice}");
        // Half of the edits are judged in the work tree.
        if self.choices.roll(2) == 0 {
            self.live.commit();
        }
        let checked_pipeline = self.choices.roll(MODES.len());
        let ask = |command: &str, mode: &str| {
            let run = Run::of(&mut self.tgpipe(&format!("{command} --base {base} {mode}")));
            assert_eq!(run.code, Some(0), "{edit}:\n{}", run.stderr);
            run
        };
        let selections = MODES.map(|mode| ask("layers --format json", mode).json());
        for selection in &selections {
            assert_eq!(selection["removed"], Value::from_iter(removed.clone()), "{edit}");
            order::check_layers(&self.layout, selection, edit);
        }
        let pipeline = yaml(&ask("generate --mode apply", MODES[checked_pipeline]).stdout);
        order::check_needs(&self.layout, &selections[checked_pipeline], &pipeline, edit);

        let has_ticked = self.tick_if_selected(&selections, edit);
        let shown = has_previews(self.seed)
            .then(|| [previews::by_tgpipe(self, base, edit), previews::by_terragrunt(self)]);
        self.live.commit();
        let changes = truth::apply(self, &removed, edit);

        // If one of these changed a state, the test would be measuring noise.
        let is_harmless = matches!(kind, Kind::Comment | Kind::Refactoring | Kind::Unread) && !has_ticked;
        assert!(!is_harmless || changes.is_empty(), "{edit} changed {changes:?}");
        figures.add_selections(kind, edit, &self.verdicts(&selections, &changes, edit));
        shown.iter().for_each(|shown| figures.add_previews(edit, shown, &changes));
    }

    /// Draws choices of this kind again until a file changes. Returns the choice, and the stacks that it removed.
    pub fn edit(&mut self, kind: Kind) -> (String, BTreeSet<String>) {
        loop {
            let choice = self.choices.redraw(kind);
            let edited = stacks::generate(&mut self.choices, !has_previews(self.seed));
            if !edited.has_same_files(&self.layout) {
                edited.write_over(&self.layout, &self.live);
                let removed = &self.layout.paths() - &edited.paths();
                self.layout = edited;
                return (choice, removed);
            }
        }
    }

    /// Changes the outside value that the first stack passes on, if a pipeline would apply that stack in every mode.
    fn tick_if_selected(&self, selections: &[Value; 4], edit: &str) -> bool {
        let first = &self.layout.stacks[0].path;
        let ticks = self.layout.has_clock && selections.iter().all(|it| order::entry(it, first).is_some());
        if ticks {
            fs::write(self.live.outside("states").join(edges::CLOCK), edit).unwrap();
        }
        ticks
    }

    fn verdicts(&self, selections: &[Value; 4], changes: &Changes, edit: &str) -> [Vec<Verdict>; 4] {
        selections.each_ref().map(|selection| {
            let verdicts = self.layout.stacks.iter().map(|stack| {
                let (path, selected) = (&stack.path, selected(selection, &stack.path));
                let is_selected_by_file = order::entry(&selections[0], path).is_some();
                assert!(selected.is_none() || is_selected_by_file, "{edit}: files do not select {path}");
                Verdict { stack: path.clone(), changed: changes.contains_key(path), selected }
            });
            verdicts.collect()
        })
    }

    /// A stack that a mistake breaks must get a job, unless tgpipe refuses to write a pipeline at all.
    fn break_and_undo(&mut self, base: &str, title: &str, figures: &mut Figures) {
        let edit = &format!("{title}: {}", faults::introduce(&self.layout, &mut self.choices, &self.live));
        self.live.commit();
        let affected = truth::broken_stacks(self);
        let verdicts = MODES.map(|mode| {
            let ask = |command| Run::of(&mut self.tgpipe(&format!("{command} --base {base} {mode}")));
            let code = ask("generate --mode plan").code;
            assert!(matches!(code, Some(0..=2)), "{edit}: tgpipe ended with {code:?}");
            let selection = (code == Some(0)).then(|| ask("layers --format json").json());
            let verdicts = affected.iter().map(|(stack, changed)| Verdict {
                stack: stack.clone(),
                changed: *changed,
                selected: selection.as_ref().map_or(Some(Selected::Directly), |it| selected(it, stack)),
            });
            verdicts.collect()
        });
        figures.add_selections(Kind::Breaking, edit, &verdicts);
        self.live.git(&["reset", "-q", "--hard", base]);
    }
}

/// Puts a script on `PATH` that runs an engine. Terragrunt asks for the version in a quarter of its calls, so the
/// script repeats the engine's first answer.
fn with_remembered_version(live: &Live, name: &str) -> PathBuf {
    let (script, engine) = (live.outside("bin").join(name), find(name));
    let text = format!(
        r#"#!/bin/sh
[ "$*" = -version ] || exec {engine:?} "$@"
[ -s "$0.version" ] || {engine:?} -version >"$0.version"
exec cat "$0.version"
"#
    );
    write_script(live, &script, &text);
    script
}

/// Another process writes it, because a file that a thread has open for writing can be too busy to run.
pub fn write_script(live: &Live, path: &Path, text: &str) {
    let mut write = live.command("sh");
    Run::of(write.args(["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#]).arg(path).arg(text)).ok();
}

/// Every third seed is previewed too. Those have no look-ups, since no plan can know what a data source will find
/// after another stack's apply.
fn has_previews(seed: u64) -> bool {
    seed % 3 == 1
}

fn selected(selection: &Value, stack: &str) -> Option<Selected> {
    let reasons = order::entry(selection, stack)?["reasons"].as_array().unwrap();
    let is_direct = reasons.iter().any(|reason| reason["stack"].is_null());
    Some(if is_direct { Selected::Directly } else { Selected::AsDependent })
}
