//! What holds for any repository, tried on small random ones. The seed is fixed.

use std::collections::BTreeSet;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::review::change;
use super::scripted::{applied, plans, scripted};
use crate::generated::{Pipeline, texts};
use crate::player::Player;
use crate::repo::Repo;

const NAMES: [&str; 9] = ["on", "010", "a+b", "a@b", "1-net", "2-app", "網/a", "it's", "x/y"];

/// From a stack to one that it uses, by their places in `NAMES`.
type Edges = BTreeSet<(usize, usize)>;

fn edges(count: std::ops::Range<usize>) -> impl Strategy<Value = Edges> {
    btree_set((0..NAMES.len(), 0..NAMES.len()).prop_filter("a loop", |(a, b)| a != b), count)
}

fn acyclic(count: std::ops::Range<usize>) -> impl Strategy<Value = Edges> {
    edges(count).prop_map(|edges| edges.into_iter().map(|(a, b)| (a.max(b), a.min(b))).collect())
}

fn some_stacks(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<usize>> {
    subsequence(Vec::from_iter(0..NAMES.len()), count)
}

fn closure(edges: &Edges) -> Edges {
    (0..NAMES.len()).fold(edges.clone(), |known, via| {
        let ends = |from| known.iter().filter(|edge| edge.0 == via).map(move |edge| (from, edge.1));
        known
            .iter()
            .filter(|edge| edge.1 == via)
            .flat_map(|edge| ends(edge.0))
            .chain(known.iter().copied())
            .collect()
    })
}

/// Writes every stack but those that are `gone`, and no edge to them.
fn write(repo: &Repo, declared: &Edges, hidden: &Edges, gone: &[usize]) {
    for (stack, name) in NAMES.iter().enumerate().filter(|(stack, _)| !gone.contains(stack)) {
        let upstream = |edges: &Edges| -> Vec<_> {
            edges
                .iter()
                .filter(|edge| edge.0 == stack && !gone.contains(&edge.1))
                .map(|edge| NAMES[edge.1])
                .collect()
        };
        repo.stack(name, &upstream(declared)).file(&format!("{name}/data.tf"), "");
        for (index, producer) in upstream(hidden).iter().enumerate() {
            repo.reads_state(name, &format!("r{index}"), producer);
        }
        // Every other stack hands what it reads on to its dependents.
        if stack % 2 == 0 {
            repo.append(
                &format!("{name}/data.tf"),
                "output \"a\" { value = data.terraform_remote_state.r0 }\n",
            );
        }
    }
}

fn changed(stacks: &[usize]) -> String {
    stacks.iter().map(|stack| format!(" --changed {}/main.tf", NAMES[*stack])).collect()
}

/// Whether one job runs before another; `None` if either is missing.
fn order(pipeline: &Pipeline, first: (&str, usize), second: (&str, usize)) -> Option<bool> {
    let role = |(action, stack): (&str, usize)| {
        let role = |action: &str| {
            pipeline.stacks(action).contains(&NAMES[stack]).then(|| format!("{action}:{}", NAMES[stack]))
        };
        // With no approval, one job plans and applies.
        let both = action.replace("plan", "apply");
        role(action).or_else(|| {
            role(&both).filter(|it| texts(&pipeline.job(it)["script"])[0].contains("plan-and-apply"))
        })
    };
    Some(pipeline.runs_before(&role(first)?, &role(second)?))
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn fitting_the_limits_keeps_exactly_the_order(
        declared in acyclic(8..30),
        chosen in some_stacks(4..10),
        needs in 2..4,
        jobs in select(vec![10, 500, 500]),
        mode in select(vec!["plan", "apply"]),
    ) {
        let repo = Repo::without_git();
        write(&repo, &declared, &Edges::new(), &[]);
        repo.settings(&format!("pipeline: {{approval: each, limits: {{needs: {needs}, jobs: {jobs}}}}}"));
        let pipeline = repo.pipeline(&format!("--mode {mode} --dependents none{}", changed(&chosen)));
        for part in pipeline.parts.values().chain([&pipeline]) {
            prop_assert!(part.jobs.len() <= jobs);
            prop_assert!(part.jobs.values().all(|job| texts(&job["needs"]).len() <= needs as usize));
        }
        let reached = closure(&declared);
        for (&stack, &other) in chosen.iter().flat_map(|stack| chosen.iter().map(move |other| (stack, other))) {
            let (waits, must) = (order(&pipeline, (mode, other), ("plan", stack)).unwrap(), reached.contains(&(stack, other)));
            prop_assert!(waits == must || waits && !pipeline.parts.is_empty(), "{stack} and {other}");
        }
    }

    #[test]
    fn any_change_gives_a_valid_pipeline_in_order(
        declared in acyclic(3..14),
        hidden in edges(0..7),
        touched in some_stacks(1..4),
        gone in some_stacks(0..3),
        approval in select(vec!["changes", "each", "once", "none"]),
        limits in select(vec!["{}", "{needs: 2}", "{jobs: 16}"]),
    ) {
        let repo = Repo::with_backend();
        write(&repo, &declared, &hidden, &[]);
        repo.settings(&format!("pipeline: {{approval: {approval}, limits: {limits}}}\ndrift: {{remediate: manual}}")).commit();
        write(&repo, &declared, &hidden, &gone);
        touched.iter().for_each(|stack| _ = repo.touch(&format!("{}/main.tf", NAMES[*stack])));
        gone.iter().for_each(|stack| _ = repo.remove(NAMES[*stack]));
        let [plan, apply, drift] = ["plan", "apply", "drift"].map(|mode| repo.pipeline(&format!("--mode {mode} --base HEAD")));

        let applied = BTreeSet::from_iter([apply.stacks("apply"), apply.stacks("reapply")].concat());
        prop_assert_eq!(&applied, &BTreeSet::from_iter(plan.stacks("plan")));
        prop_assert_eq!(apply.stacks("destroy").len(), gone.len());
        let remaining = |edges: &Edges| -> Edges {
            edges.iter().copied().filter(|(a, b)| !gone.contains(a) && !gone.contains(b)).collect()
        };
        // A changed stack is applied, and so is all that depends on an applied one.
        let has = |action, stack: usize| apply.stacks(action).contains(&NAMES[stack]);
        for &stack in touched.iter().filter(|stack| !gone.contains(stack)) {
            prop_assert!(has("apply", stack), "{stack} is changed and not applied");
        }
        for (stack, upstream) in closure(&remaining(&declared)) {
            if has("apply", upstream) {
                prop_assert_eq!(order(&drift, ("remediate", upstream), ("remediate", stack)), Some(true));
                prop_assert_eq!(order(&plan, ("plan", upstream), ("plan", stack)), Some(true));
                prop_assert_eq!(order(&apply, ("apply", upstream), ("plan", stack)), Some(true));
                prop_assert_eq!(order(&apply, ("apply", upstream), ("replan", stack)), has("reapply", stack).then_some(true));
            }
        }
        // Only what a reader waits for may settle ahead of its upstream.
        let reached = closure(&(&declared | &hidden));
        let is_awaited = |stack| hidden.iter().any(|edge| edge.1 == stack || reached.contains(&(edge.1, stack)));
        for (stack, upstream) in remaining(&declared).into_iter().filter(|edge| !is_awaited(edge.0) && edge.1 % 2 == 0) {
            let settles = has("reapply", upstream) && has("reapply", stack);
            prop_assert_eq!(order(&apply, ("reapply", upstream), ("replan", stack)), settles.then_some(true));
            let hands_on = remaining(&hidden).iter().any(|edge| edge.0 == upstream && order(&apply, ("apply", upstream), ("plan", edge.1)) == Some(true));
            prop_assert!(settles || !hands_on, "{stack} misses what {upstream} reads back");
        }
        for (stack, upstream) in remaining(&(&declared | &hidden)) {
            let sees_it = ["plan", "replan"].map(|plan| order(&apply, ("apply", upstream), (plan, stack)));
            prop_assert!(sees_it.contains(&Some(true)) || !apply.stacks("apply").contains(&NAMES[upstream]), "{stack} misses {upstream}");
        }
        for &(stack, upstream) in declared.iter().filter(|edge| gone.contains(&edge.1)) {
            let lets_go = if gone.contains(&stack) { "destroy" } else { "apply" };
            prop_assert_eq!(order(&apply, (lets_go, stack), ("plan-destroy", upstream)), Some(true));
        }
        for &(stack, upstream) in hidden.iter().filter(|edge| gone.contains(&edge.1) && !gone.contains(&edge.0)) {
            prop_assert_eq!(order(&apply, ("apply", stack), ("plan-destroy", upstream)), Some(true));
        }
        for stack in apply.stacks("apply").into_iter().filter(|_| approval == "once") {
            apply.orders(&format!("approve < apply:{stack}"));
        }
    }

    #[test]
    fn every_edge_every_after_and_every_click_is_kept(
        declared in acyclic(2..12),
        (awaited, waiting) in (some_stacks(1..5), some_stacks(1..5)),
        changing in some_stacks(0..6),
        approvals in vec(select(vec!["changes", "changes", "each", "once", "none"]), 2),
        own in some_stacks(0..4),
        unclicked in some_stacks(0..2),
        (approves, is_played) in (proptest::bool::weighted(0.8), proptest::bool::weighted(0.2)),
        limits in select(vec!["{}", "{}", "{needs: 2}", "{jobs: 10}"]),
    ) {
        // Edges lead to earlier stacks, and so do these waits, so there is no cycle.
        let waiting = Vec::from_iter(waiting.into_iter().filter(|stack| awaited.iter().all(|other| other < stack)));
        let names = |stacks: &[usize]| serde_json::json!(Vec::from_iter(stacks.iter().map(|stack| NAMES[*stack])));
        let entries = [
            format!("{{match: {}, after: {}}}", names(&waiting), names(&awaited)),
            format!("{{match: {}, approval: {}}}", names(&own), approvals[1]),
        ];
        let entries = Vec::from_iter(entries.into_iter().filter(|entry| !entry.contains("match: []")));
        let settings = format!("  approval: {}\n  limits: {limits}\nstacks: [{}]", approvals[0], entries.join(", "));
        let repo = scripted(&NAMES.join(";"), &settings);
        write(&repo, &declared, &Edges::new(), &[]);
        changing.iter().for_each(|stack| plans(&repo, NAMES[*stack], [change("a.b", &["create"])], &[]));
        repo.commit();
        let pipeline = repo.pipeline("--mode apply");
        let mut edges = declared.clone();
        edges.extend(waiting.iter().flat_map(|stack| awaited.iter().map(|other| (*stack, *other))));
        let approval = |stack| approvals[usize::from(own.contains(&stack))];
        for &(stack, upstream) in &edges {
            let first_job = if approval(stack) == "none" { "apply" } else { "plan" };
            prop_assert_eq!(order(&pipeline, ("apply", upstream), (first_job, stack)), Some(true));
        }
        let is_split = pipeline.parts.contains_key("part-1");
        for (stack, name) in NAMES.iter().enumerate() {
            let role = format!("apply:{name}");
            let (job, by_changes) = (pipeline.job(&role), approval(stack) == "changes");
            prop_assert_eq!(job["when"] == "manual", approval(stack) == "each" || by_changes && is_split);
            prop_assert_eq!(job["rules"][1]["when"] == "manual", by_changes && !is_split);
            prop_assert!(approval(stack) != "once" || pipeline.runs_before("approve", &role));
        }
        // Running every job takes a second or two.
        if !is_played {
            return Ok(());
        }

        let job_of = |stack: usize| format!("apply:{}", pipeline.job(&format!("apply:{}", NAMES[stack]))["variables"]["STACK_NAME"].as_str().unwrap());
        let clicks = |name: &str| if name == "approve" { approves } else { unclicked.iter().all(|stack| job_of(*stack) != name) };
        let run = Player::new(&repo).clicking(clicks).play_generated(&pipeline);
        let (clicked, applied) = (run.clicked(), applied(&repo));
        for stack in (0..NAMES.len()).filter(|stack| applied.contains(&NAMES[*stack].to_owned())) {
            let needs_click = match approval(stack) {
                "changes" => changing.contains(&stack) || is_split,
                other => other == "each",
            };
            prop_assert_eq!(clicked.contains(&job_of(stack).as_str()), needs_click, "{}", stack);
            prop_assert!(approval(stack) != "once" || approves);
        }
        prop_assert!(applied.len() == NAMES.len() || !unclicked.is_empty() || !approves, "{applied:?}");
    }

    #[test]
    fn a_file_that_nothing_reads_selects_nothing(
        declared in acyclic(0..10),
        hidden in edges(0..4),
        files in vec("(on-2/|x/|網/|docs/)?[a-q]{1,4}\\.(hcl|tf|json)|(on|x/y)/[a-z]{1,4}\\.md", 1..6),
    ) {
        let repo = Repo::with_backend();
        write(&repo, &declared, &hidden, &[]);
        repo.commit();
        files.iter().for_each(|file| _ = repo.touch(file));
        let pipeline = repo.pipeline("--mode apply --base HEAD");
        prop_assert_eq!(pipeline.roles(), ["no-changes"]);
    }
}
