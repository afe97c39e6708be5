//! Merges random edits under `approval: reviewed`, and checks what is applied without a click.
//!
//! The engine's own JSON of each preview is kept. Whatever a merge changes in a state without a click must be in that
//! JSON, with the same action and the same known values.
//!
//! ```sh
//! REVIEW_SEEDS=1-10 cargo test --test real reviews::long_run -- --ignored --nocapture
//! ```

use std::collections::BTreeMap;
use std::{env, fs};

use serde_json::Value;

use super::choices::Kind;
use super::previews::planned_actions;
use super::trial::{Trial, write_script};
use super::truth::{actions, objects};
use super::values::JOB_ONLY;
use crate::gitlab_model::GitLab;
use crate::player::{Merge, Player};
use crate::repo::{Repo, Run};
use crate::tools::{Live, text};

/// What happens between the preview and the merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Meanwhile {
    Nothing,
    Drift,
    AnotherMerge,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Previews {
    Final,
    /// They are final, and a stack is new or removed.
    WithAStackMoreOrLess,
    /// One is deferred or provisional.
    Open,
}

#[derive(Debug, Default)]
struct Merges {
    all: usize,
    /// Those that changed a state.
    with_changes: usize,
    with_a_click: usize,
}

type Figures = BTreeMap<(Meanwhile, Previews), Merges>;

#[test]
fn only_what_was_reviewed_is_applied_without_a_click() {
    let mut figures = Figures::new();
    run(1, &[Meanwhile::Nothing, Meanwhile::AnotherMerge], &mut figures);
    assert_eq!(figures[&(Meanwhile::Nothing, Previews::Final)].with_a_click, 0);
    assert_eq!(figures[&(Meanwhile::AnotherMerge, Previews::Final)].all, 1);
}

#[test]
#[ignore = "takes a quarter of an hour"]
fn long_run() {
    use Meanwhile::*;
    let seeds = env::var("REVIEW_SEEDS").unwrap_or("1-10".into());
    let (first, last) = seeds.split_once('-').unwrap();
    let mut figures = Figures::new();
    for seed in first.parse().unwrap()..=last.parse().unwrap() {
        run(seed, &[Nothing, Nothing, Drift, Nothing, Nothing, AnotherMerge, Nothing, Nothing], &mut figures);
        eprintln!("After seed {seed}:");
        figures.iter().for_each(|(kind, merges)| eprintln!("  {kind:?}: {merges:?}"));
    }
}

fn run(seed: u64, merges: &[Meanwhile], figures: &mut Figures) {
    let mut trial = Trial::new(seed);
    keep_shown_plans(&mut trial.live, if seed.is_multiple_of(4) { "terraform" } else { "tofu" });
    trial.live.settings(&trial.live.read(".tgpipe.yml").replace("approval: none", "approval: reviewed"));
    let hosted = Repo::clone(&trial.live);
    let gitlab = GitLab::hosting(&hosted);
    gitlab.records().variables.insert(JOB_ONLY.0.into(), JOB_ONLY.1.into());
    gitlab.push().passed();
    for (number, meanwhile) in merges.iter().enumerate() {
        let stacks = trial.layout.paths();
        let (meanwhile, choice) = edit_on_a_branch(&mut trial, *meanwhile);
        let title = format!("seed {seed}, merge {number} ({meanwhile:?}): {choice}");
        let preview = gitlab.merge_request().passed();
        interfere(&mut trial, &gitlab, meanwhile);

        let paths = &stacks | &trial.layout.paths();
        let before = Vec::from_iter(paths.iter().map(|stack| objects(&trial, stack)));
        let method = [Merge::Commit, Merge::Squash][number % 2];
        let merge = gitlab.player().without_clicks().merge_by(method).green();
        for (stack, old) in paths.iter().zip(&before) {
            assert_reviewed(&shown_plan(&hosted, &preview, stack), old, &objects(&trial, stack), &title);
        }
        let merge = merge.click_the_rest().passed();
        let previews = match ["provisional", "deferred"].iter().any(|it| preview.report().contains(it)) {
            true => Previews::Open,
            false if stacks != trial.layout.paths() => Previews::WithAStackMoreOrLess,
            false => Previews::Final,
        };
        for job in merge.clicked().into_iter().filter_map(|job| job.strip_prefix("apply:")) {
            let log = &merge.job(&format!("plan:{job}")).log;
            let reasons = Vec::from_iter(log.lines().filter(|line| line.starts_with("Not ")));
            eprintln!("{title}: {previews:?}, and {job} needed a click: {reasons:?}");
        }
        let merges = figures.entry((meanwhile, previews)).or_default();
        merges.all += 1;
        merges.with_changes +=
            usize::from(paths.iter().zip(&before).any(|(it, old)| objects(&trial, it) != *old));
        merges.with_a_click += usize::from(!merge.clicked().is_empty());
    }
}

/// Makes the branch `change`. For another merge it also makes `other`, unless the two edits conflict.
fn edit_on_a_branch(trial: &mut Trial, meanwhile: Meanwhile) -> (Meanwhile, String) {
    trial.live.git(&["switch", "-qc", "change"]);
    if meanwhile != Meanwhile::AnotherMerge {
        let kinds = std::iter::repeat_with(|| trial.choices.kind_of_edit());
        let kind = { kinds }.find(|kind| *kind != Kind::Breaking).unwrap();
        return (meanwhile, trial.edit(kind).0);
    }
    trial.edit(Kind::Content);
    let other = trial.live.commit();
    let (choice, _) = trial.edit(Kind::Content);
    trial.live.commit();
    if Run::of(trial.live.command("git").args([
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.com",
        "rebase",
        "--onto",
        "main",
        &other,
    ]))
    .code
        != Some(0)
    {
        trial.live.git(&["rebase", "--abort"]);
        return (Meanwhile::Nothing, choice);
    }
    trial.live.git(&["branch", "-f", "other", &other]);
    (meanwhile, choice)
}

fn interfere(trial: &mut Trial, gitlab: &GitLab, meanwhile: Meanwhile) {
    match meanwhile {
        Meanwhile::Nothing => {}
        // Each state gets it with a chance of one in two.
        Meanwhile::Drift => {
            let stacks = trial.layout.paths().into_iter();
            for stack in stacks.filter(|it| trial.live.state_file(it).exists() && trial.choices.roll(2) == 0)
            {
                let mut state = trial.live.state(&stack);
                let resources = state["resources"].as_array_mut().unwrap();
                let resource =
                    resources.iter_mut().find(|it| it["name"] == "side" || it["name"] == "this").unwrap();
                resource["instances"][0]["attributes"]["input"]["value"] = "by hand".into();
                fs::write(trial.live.state_file(&stack), state.to_string()).unwrap();
            }
        }
        Meanwhile::AnotherMerge => {
            trial.live.git(&["switch", "-q", "other"]);
            gitlab.merge().passed();
            trial.live.git(&["switch", "-q", "change"]);
        }
    }
}

/// Wraps the engine in a script that keeps what `show -json` prints, in a file named after the job.
fn keep_shown_plans(live: &mut Live, engine: &str) {
    let (script, engine) = (live.outside("keeping"), live.outside("bin").join(engine));
    let code = format!(
        "#!/bin/sh\n[ \"$1\" = show ] || exec {engine:?} \"$@\"\n{engine:?} \"$@\" | tee \"$0.$CI_JOB_ID\"\n"
    );
    write_script(live, &script, &code);
    live.env("TG_TF_PATH", text(&script));
}

/// The engine's JSON of a stack's preview, or null.
fn shown_plan(repo: &Repo, preview: &Player, stack: &str) -> Value {
    let pipeline = preview.generated();
    let name = pipeline.jobs.iter().find(|(_, job)| job["variables"]["STACK_PATH"] == stack).map(|it| it.0);
    let json =
        name.and_then(|name| fs::read(repo.outside(&format!("keeping.{}", preview.job(name).id))).ok());
    json.map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap())
}

#[track_caller]
fn assert_reviewed(plan: &Value, old: &BTreeMap<String, Value>, new: &BTreeMap<String, Value>, title: &str) {
    let reviewed = planned_actions(plan);
    for (address, action) in actions(old, new) {
        assert_eq!(reviewed.get(&address), Some(&action), "{title}: {address} was not reviewed");
        let Some(applied) = new.get(&address) else { continue };
        let (change, applied) = match address.strip_prefix("output.") {
            Some(name) => (&plan["output_changes"][name], applied["value"].clone()),
            None => {
                let mut changes = plan["resource_changes"].as_array().unwrap().iter();
                // A state has the type beside each value of a `terraform_data`.
                let untyped =
                    |(name, it): (&String, &Value)| (name.clone(), it.get("value").unwrap_or(it).clone());
                let applied = applied.as_object().unwrap().iter().map(untyped).collect();
                (&changes.find(|it| it["address"] == *address).unwrap()["change"], applied)
            }
        };
        let is_same = has_known_values(&applied, &change["after"], &change["after_unknown"]);
        assert!(is_same, "{title}: {address} became {applied}, and the review had {change}");
    }
}

fn has_known_values(applied: &Value, planned: &Value, unknown: &Value) -> bool {
    match planned {
        _ if *unknown == true => true,
        Value::Object(fields) => {
            fields.iter().all(|(key, it)| has_known_values(&applied[key], it, &unknown[key]))
        }
        // The JSON leaves out an output that is unknown in part.
        Value::Null if unknown.is_object() => true,
        _ => applied == planned,
    }
}
