//! Selections that are too large for one pipeline.

use std::collections::BTreeSet;

use crate::generated::Pipeline;
use crate::repo::Repo;

/// Stack N depends on N/2 and N/3.
fn edges(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..count).flat_map(|stack| [(stack, stack / 2), (stack, stack / 3)])
}

fn tree(count: usize, settings: &str) -> Repo {
    let repo = Repo::without_git();
    repo.settings(settings).config("s0", "");
    for stack in 1..count {
        let paths = format!("dependencies {{ paths = [\"../s{}\", \"../s{}\"] }}", stack / 2, stack / 3);
        repo.config(&format!("s{stack}"), &paths);
    }
    repo
}

#[track_caller]
fn assert_split_in_order(pipeline: &Pipeline, count: usize, last: &str, first: &str) {
    assert!(pipeline.parts.len() > 1);
    let stacks = pipeline.stacks(last);
    assert_eq!((stacks.len(), BTreeSet::from_iter(&stacks).len()), (count, count));
    edges(count)
        .for_each(|(stack, upstream)| _ = pipeline.orders(&format!("{last}:s{upstream} < {first}:s{stack}")));
}

#[test]
fn two_thousand_stacks_keep_every_edge_across_parts() {
    assert_split_in_order(&tree(2000, "").pipeline("--mode apply"), 2000, "apply", "plan");
}

#[test]
fn a_pipeline_at_the_limit_stays_whole() {
    // The report is a job too.
    let repo = tree(19, "pipeline: {limits: {jobs: 20}}");
    assert!(repo.pipeline("").parts.is_empty());
    assert_eq!(repo.config("one-more", "").pipeline("").parts.len(), 2);
}

#[test]
fn the_parents_jobs_count_towards_the_hosted_limit() {
    let repo = tree(495, "");
    assert!(repo.pipeline("").parts.is_empty());
    assert_eq!(repo.config("one-more", "").pipeline("").parts.len(), 2);
}

#[test]
fn the_parsed_size_splits_too_and_sooner_on_an_old_gitlab() {
    let mut repo = tree(40, &format!("pipeline: {{job: {{variables: {{NOTE: {}}}}}}}", "x".repeat(30_000)));
    assert!(repo.pipeline("").parts.is_empty());
    repo.env("CI_SERVER_VERSION_MAJOR", "17").env("CI_SERVER_VERSION_MINOR", "2");
    assert_split_in_order(&repo.pipeline(""), 40, "plan", "plan");
}

#[test]
fn one_approval_releases_every_part() {
    let pipeline = tree(30, "pipeline: {approval: once, limits: {jobs: 20}}").pipeline("--mode apply");
    assert_split_in_order(&pipeline, 30, "apply", "plan");
    assert_eq!(pipeline.orders("approve < apply:s0").manual_jobs(), ["approve"]);
}

#[test]
fn a_failed_part_stops_the_next_only_where_order_matters() {
    for (settings, mode, goes_on) in
        [("true", "plan", false), ("false", "plan", true), ("false", "apply", false), ("true", "drift", true)]
    {
        let repo = tree(30, &format!("pipeline: {{ordered_plans: {settings}, limits: {{jobs: 20}}}}"));
        let pipeline = repo.pipeline(&format!("--mode {mode}"));
        assert_eq!(pipeline.job("part-2")["when"] == "always", goes_on, "{mode}");
        assert_eq!(pipeline.stacks(mode).len(), 30);
    }
}

#[test]
fn remediation_keeps_its_order_and_its_gate_across_parts() {
    for how in ["auto", "manual"] {
        let settings =
            format!("pipeline: {{approval: once, limits: {{jobs: 20}}}}\ndrift: {{remediate: {how}}}");
        let pipeline = tree(30, &settings).pipeline("--mode drift");
        assert_split_in_order(&pipeline, 30, "remediate", "remediate");
        assert!(how == "auto" || pipeline.runs_before("approve", "remediate:s0"));
        // The checks that it goes by come after the approval, so it may destroy nothing.
        assert!(
            how == "auto"
                || pipeline.spec("remediate:s0")["work"]["stack"]["intent"]["remediate"] == "unattended"
        );
    }
}

#[test]
fn what_cannot_be_split_small_enough_is_refused() {
    for jobs in [1, 4] {
        let run = tree(30, &format!("pipeline: {{limits: {{jobs: {jobs}}}}}")).run("generate --mode apply");
        assert_eq!(run.exits(2).says(&["limits.jobs"]).stdout, "");
    }
}
