//! Counts the misses and extras of each setting, and the grades of the previews.

use std::collections::BTreeMap;
use std::fmt;

use super::choices::Kind;
use super::previews::{Grade, Preview, grade};
use super::trial::MODES;
use super::truth::Changes;

/// What an edit did to a stack, and what tgpipe made of it with one setting.
pub struct Verdict {
    pub stack: String,
    /// The apply changed its state, or a breaking edit changed its plan.
    pub changed: bool,
    pub selected: Option<Selected>,
}

pub enum Selected {
    Directly,
    AsDependent,
}

#[derive(Default)]
pub struct Figures {
    edits: BTreeMap<Kind, usize>,
    edits_with_effect: usize,
    changed_stacks: usize,
    /// For each of `MODES`.
    selections: [Counts; 4],
    /// How many previews got each grade: tgpipe's, then Terragrunt's.
    previews: [BTreeMap<Grade, usize>; 2],
    previews_with_effect: usize,
    failures: Vec<String>,
}

#[derive(Default)]
struct Counts {
    misses: usize,
    direct_extras: usize,
    dependent_extras: usize,
}

impl Figures {
    pub fn add_selections(&mut self, kind: Kind, edit: &str, verdicts: &[Vec<Verdict>; 4]) {
        let changed = verdicts[0].iter().filter(|verdict| verdict.changed).count();
        eprintln!("{edit}: {changed} of {} stacks changed", verdicts[0].len());
        *self.edits.entry(kind).or_default() += 1;
        self.edits_with_effect += usize::from(changed > 0);
        self.changed_stacks += changed;
        for (mode, verdicts) in verdicts.iter().enumerate() {
            for Verdict { stack, changed, selected } in verdicts {
                let counts = &mut self.selections[mode];
                match (changed, selected) {
                    (true, Some(_)) | (false, None) => {}
                    (false, Some(Selected::Directly)) => counts.direct_extras += 1,
                    (false, Some(Selected::AsDependent)) => counts.dependent_extras += 1,
                    (true, None) => {
                        counts.misses += 1;
                        self.fail(format!("{edit}: {stack} changed, and {} does not select it", MODES[mode]));
                    }
                }
            }
        }
    }

    pub fn add_previews(&mut self, edit: &str, previews: &[Preview; 2], applied: &Changes) {
        let grades = previews.each_ref().map(|preview| grade(preview, applied));
        eprintln!("{edit}: tgpipe's preview is {:?}, and Terragrunt's {:?}", grades[0], grades[1]);
        self.previews
            .iter_mut()
            .zip(grades)
            .for_each(|(counts, grade)| *counts.entry(grade).or_default() += 1);
        self.previews_with_effect += usize::from(!applied.is_empty());
        if grades[0] >= Grade::Failed {
            self.fail(format!("{edit}: the preview was {:?}, and the applies did {applied:?}", previews[0]));
        }
    }

    pub fn assert_no_miss(&self) {
        assert!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        assert!(self.changed_stacks > 0, "no edit changed a stack, so nothing was tested");
    }

    fn fail(&mut self, message: String) {
        eprintln!("FAILURE: {message}");
        self.failures.push(message);
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { edits, edits_with_effect, changed_stacks, previews, previews_with_effect, .. } = self;
        let total: usize = edits.values().sum();
        writeln!(
            formatter,
            "  {total} edits; {edits_with_effect} changed {changed_stacks} stacks; {edits:?}"
        )?;
        for (mode, Counts { misses, direct_extras, dependent_extras }) in MODES.iter().zip(&self.selections) {
            writeln!(
                formatter,
                "  {mode}: {misses} missed; extras: {direct_extras} direct, {dependent_extras} dependents"
            )?;
        }
        let total: usize = previews[0].values().sum();
        writeln!(formatter, "  {total} previews; {previews_with_effect} of edits that changed a stack")?;
        writeln!(formatter, "  tgpipe plan: {:?}", previews[0])?;
        writeln!(formatter, "  terragrunt run --all plan: {:?}", previews[1])
    }
}
