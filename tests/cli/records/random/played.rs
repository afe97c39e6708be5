//! Every job runs, so the guards of late clicks are part of the test.

use super::project::{Project, STACKS};
use super::{Dice, seeds};
use crate::gitlab_model::GitLab;
use crate::player::{Player, Status};
use crate::records::world::world;

const STEPS: usize = 12;

#[test]
fn nothing_on_the_default_branch_is_destroyed_and_nothing_owed_is_dropped() {
    seeds("7-8").for_each(play);
}

fn play(seed: u64) {
    println!("seed {seed}");
    let (repo, mut dice) = (world("net"), Dice(seed));
    let (gitlab, mut project) = (GitLab::hosting(&repo), Project::new(&repo, false));
    repo.settings(["pipeline: {approval: each}", ""][seed as usize % 2]);
    gitlab.deploy("net db app");
    let (mut runs, deployed) = (Vec::<Player>::new(), || STACKS.map(|stack| repo.deployed(stack)));
    for _ in 0..STEPS {
        let (before, is_down) = (deployed(), dice.one_in(8));
        let failing = Vec::from_iter(STACKS.into_iter().filter(|_| dice.one_in(5)));
        println!("failing {failing:?}{}", if is_down { ", and the API is down" } else { "" });
        repo.failing(&failing);
        if is_down {
            gitlab.fail("/deployments", 503).set("TGPIPE_HTTP_TIMEOUT", "0.05");
        }
        runs.retain(|run| !run.waiting().is_empty());
        let run = if !runs.is_empty() && dice.one_in(3) {
            let run = runs.remove(dice.below(runs.len()));
            let job = dice.pick(&run.waiting()).to_owned();
            println!("late click on {job}, id {}", run.job(&job).id);
            run.click(&job)
        } else {
            project.edit(&mut dice);
            let missed = Vec::from_iter(STACKS.into_iter().filter(|_| dice.one_in(2)));
            println!("missing the clicks for {missed:?}");
            let run = gitlab.player().clicking(move |job| !missed.iter().any(|it| job.ends_with(it))).push();
            let detection = run.job("detect-changes");
            assert_eq!(detection.status == Status::Failed, is_down, "{}", detection.log);
            run
        };
        gitlab.recover().set("TGPIPE_HTTP_TIMEOUT", "15");
        println!(
            "passed {:?}, failed {:?}",
            run.with_status(Status::Passed),
            run.with_status(Status::Failed)
        );
        runs.push(run);
        assert!(!is_down || deployed() == before, "something was applied without the deployments");
        let owed = gitlab.owed();
        for ((stack, before), now) in STACKS.into_iter().zip(before).zip(deployed()) {
            let is_owed = |action: &str| owed.contains(&format!("{action}:{stack}"));
            if project.size(stack).is_some() {
                assert!(
                    !is_owed("destroy") && (before.is_empty() || !now.is_empty()),
                    "{stack} is destroyed"
                );
                assert!(
                    now == repo.wanted(stack) || is_owed("apply"),
                    "{stack} holds {now:?}, and only {owed:?} is owed"
                );
            } else {
                assert!(
                    now.is_empty() || is_owed("destroy"),
                    "{stack} holds {now:?}, and only {owed:?} is owed"
                );
            }
        }
    }
    repo.failing(&[]);
    gitlab.push().passed();
    assert_eq!(
        deployed(),
        STACKS.map(|stack| project.size(stack).map_or(String::new(), |_| repo.wanted(stack)))
    );
    assert_eq!(gitlab.owed(), "");

    // No click that is still possible may undo that. It may build a stack that was removed before any apply.
    let settled = deployed();
    runs.into_iter().for_each(|run| _ = run.click_the_rest());
    let owed = gitlab.owed();
    for ((stack, before), now) in STACKS.into_iter().zip(settled).zip(deployed()) {
        assert!(now == before || owed.contains(&format!("destroy:{stack}")), "{stack} holds {now:?}");
    }
}
