//! Only `generate` runs, and a model stands in for the jobs. That is quick enough to try each setting.

use std::collections::BTreeMap;

use super::project::{Project, STACKS};
use super::{Dice, seeds};
use crate::generated::Pipeline;
use crate::gitlab_model::{Deployment, GitLab};
use crate::records::changes_in;
use crate::repo::Repo;

const STEPS: usize = 12;

#[test]
fn under_every_setting_nothing_is_dropped_and_one_whole_pipeline_leaves_nothing_owed() {
    seeds("1-8").for_each(play);
}

fn play(seed: u64) {
    let (dependents, has_cycle) = (["all", "outputs", "direct", "none"][seed as usize % 4], seed % 8 >= 4);
    let compare = ["files", "values", "files"][seed as usize % 3];
    println!("seed {seed}: dependents: {dependents}, compare: {compare}, with a cycle: {has_cycle}");
    let (repo, mut dice) = (Repo::with_backend(), Dice(seed));
    let (gitlab, mut project) = (GitLab::hosting(&repo), Project::new(&repo, has_cycle));
    repo.settings(&format!("changes: {{compare: {compare}, dependents: {dependents}}}")).commit();
    // Each stack's size, and then what its upstream stack held when it was applied. A failed job leaves a 0.
    let mut deployed = BTreeMap::<String, Vec<usize>>::new();
    for step in 1..=STEPS {
        project.edit(&mut dice);
        let (before, commit) = (repo.head(), repo.commit());
        let is_whole = step == STEPS || dice.one_in(4);
        let by_hand =
            Some(dice.pick(&STACKS)).filter(|it| !is_whole && project.size(it).is_some() && dice.one_in(6));
        let push = [("CI_PIPELINE_SOURCE", "push"), ("CI_COMMIT_BEFORE_SHA", &before)];
        let variables = by_hand.map_or(push.to_vec(), |stack| vec![("TGPIPE_STACKS", stack)]);
        let pipeline = Pipeline::parse(&gitlab.job_with("generate --mode apply", &variables).ok().stdout);
        let jobs = in_order(&pipeline);
        println!("{} runs {jobs:?}, by hand: {by_hand:?}", &commit[..8]);

        for stack in STACKS.into_iter().filter(|_| by_hand.is_none()) {
            let has = |action: &str| pipeline.stacks(action).contains(&stack);
            let (now, upstream) =
                (deployed.get(stack), project.upstream(stack).and_then(|it| deployed.get(it)));
            let is_current = now.is_some_and(|now| {
                let has_its_input = upstream.is_none_or(|upstream| now[1..] == *upstream);
                Some(now[0]) == project.size(stack)
                    && (has_its_input || !["all", "outputs"].contains(&dependents))
            });
            match project.size(stack) {
                Some(_) => assert!(
                    !has("destroy") && (is_current || has("apply") || has("reapply")),
                    "{stack} in {deployed:?}"
                ),
                None => assert!(now.is_none() || has("destroy"), "{stack} in {deployed:?}"),
            }
        }

        let mut unfinished = Vec::<&str>::new();
        for job in jobs {
            let (action, stack) = job.split_once(':').unwrap();
            let is_held = unfinished.iter().any(|other| waits_for(&pipeline, job, other));
            if is_held || !is_whole && dice.one_in(3) {
                unfinished.push(job);
            } else if !is_whole && dice.one_in(5) {
                println!("{job} fails");
                unfinished.push(job);
                deployed.insert(stack.into(), vec![0]);
                gitlab.record(Deployment::by(job, &commit).failed());
            } else {
                println!("{job} passes");
                let upstream = project.upstream(stack).and_then(|it| deployed.get(it)).into_iter().flatten();
                let value = Vec::from_iter(project.size(stack).into_iter().chain(upstream.copied()));
                if action == "destroy" {
                    deployed.remove(stack)
                } else {
                    deployed.insert(stack.into(), value)
                };
                gitlab.ran(job, &commit);
            }
        }
        if is_whole {
            assert_eq!(gitlab.owed(), "");
        }
    }
}

/// The jobs that change a stack, each after those that it waits for.
fn in_order(pipeline: &Pipeline) -> Vec<&str> {
    let (all, mut jobs) = (changes_in(pipeline), changes_in(pipeline));
    jobs.sort_by_cached_key(|job| all.iter().filter(|other| waits_for(pipeline, job, other)).count());
    jobs
}

fn waits_for(pipeline: &Pipeline, job: &str, other: &str) -> bool {
    job != other && pipeline.runs_before(other, job)
}
