//! Moves and removals, long after the entries about them were written or deleted.

use super::world::world;
use crate::generated::Pipeline;
use crate::gitlab_model::{Deployment, GitLab};
use crate::repo::Repo;

const APPLY: &str = "generate --mode apply";

#[test]
fn a_moved_entry_can_be_deleted_once_it_is_applied() {
    let repo = world("net; db");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net db");
    repo.rename("db", "data").migrate_state("db", "data").settings("moved: [{from: db, to: data}]").commit();
    repo.settings("").commit();
    gitlab.job(APPLY).exits(1).says(&["data looks like db renamed"]);
    repo.revert();
    assert_eq!(gitlab.push().passed().clicked(), [""; 0]);
    repo.remove(".tgpipe.yml").commit();
    assert_eq!(gitlab.owed(), "");

    repo.rename("data", "store").settings("moved: [{from: data, to: store}]");
    gitlab.deploy("store");
    repo.settings("").commit();
    assert_eq!(gitlab.owed(), "");
    repo.remove("store").commit();
    assert_eq!(gitlab.owed(), "destroy:store");
}

#[test]
fn an_entry_that_came_after_the_move_or_the_removal_can_be_deleted_too() {
    let repo = world("net; a/db; a/dns; old");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net a/db a/dns old");
    repo.rename("a", "b").remove("old").commit();
    repo.settings("moved: [{from: a, to: b}]\nforget: [old]");
    gitlab.deploy("b/db b/dns");
    repo.settings("").commit();
    assert_eq!(gitlab.owed(), "");

    // What was said of an earlier stack at that path does not keep a new one.
    repo.stack("old", &[]).resize("old", 1);
    gitlab.deploy("old");
    repo.remove("old").commit();
    assert_eq!(gitlab.owed(), "destroy:old");
}

#[test]
fn a_state_that_went_to_another_path_is_not_destroyed_under_the_first_when_it_moves_again() {
    let repo = world("net; db");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net db");
    repo.rename("db", "data").keeps_state_at("data", "db");
    gitlab.deploy("data");
    repo.keeps_state_at("data", "data").settings("moved: [{from: data, to: data}]");
    gitlab.deploy("data");
    repo.settings("").commit();
    assert_eq!(gitlab.owed(), "");
}

#[test]
fn a_move_in_place_is_accepted_once_and_then_only_from_the_address_that_it_names() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    repo.keeps_state_at("net", "second").settings("moved: [{from: net, to: net}]").commit();
    assert_eq!(gitlab.owed(), "apply:net");
    gitlab.deploy("net");
    repo.keeps_state_at("net", "third").commit();
    let refusal = gitlab.job(APPLY).exits(1).says(&["the state of net moves"]).stderr;
    repo.settings(refusal.split('`').find(|text| text.starts_with("moved: ")).unwrap()).commit();
    assert_eq!(gitlab.owed(), "apply:net");
    gitlab.deploy("net");
    repo.keeps_state_at("net", "fourth").commit();
    gitlab.job(APPLY).exits(1).says(&["the state of net moves"]);
}

#[test]
fn the_old_state_of_a_stack_is_destroyed_before_its_new_one_is_applied() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net");
    repo.keeps_state_at("net", "new").settings("destroy: [net]").commit();
    let by_hand = gitlab.job_with(APPLY, &[("TGPIPE_STACKS", "net")]).ok();
    Pipeline::parse(&by_hand.stdout).orders("destroy:net < plan:net");
    gitlab.player().skipping("destroy:net").push().green();
    assert_eq!([repo.deployed("net"), repo.deployed("new")], ["1", ""]);
    gitlab.push().passed();
    assert_eq!([repo.deployed("net"), repo.deployed("new"), gitlab.owed()], ["", "1", ""]);
}

#[test]
fn a_state_is_not_destroyed_under_its_first_stack_in_however_many_commits_it_was_handed_on() {
    let histories = ["-old +new", "+new -old", "-old+mid -mid+new"];
    let endings = ["moved: [{from: new, to: new}]", "moved: [{from: new, to: last}]", "forget: [new]"];
    for (history, ending) in histories.into_iter().flat_map(|it| endings.map(|ending| (it, ending))) {
        let repo = world("net; old");
        let gitlab = GitLab::hosting(&repo);
        gitlab.deploy("net old");
        for commit in history.split(' ') {
            let (removed, added) = commit.split_once('+').unwrap_or((commit, ""));
            removed.strip_prefix('-').inspect(|path| _ = repo.remove(path));
            if !added.is_empty() {
                repo.stack(added, &[]).keeps_state_at(added, "old");
            }
            repo.commit();
        }
        gitlab.ran("apply:new", &repo.head());
        let heir = ["new", "last"].into_iter().find(|path| ending.contains(&format!("to: {path}")));
        repo.remove("new").settings(ending);
        heir.inspect(|path| _ = repo.stack(path, &[]));
        let commit = repo.commit();
        assert!(!gitlab.owed().contains("destroy"), "{history}, {ending}");
        heir.inspect(|path| _ = gitlab.ran(&format!("apply:{path}"), &commit));
        repo.settings("").commit();
        assert_eq!(gitlab.owed(), "", "{history}, {ending}");
    }
}

#[test]
fn what_became_of_a_unit_is_found_after_many_edits_of_its_stack_file() {
    let unit = |name| format!("unit \"{name}\" {{\n  source = \"../units/a\"\n  path = \"{name}\"\n}}\n");
    let [net, forgotten, skipped] =
        ["net", "forgotten", "skipped"].map(|it| format!("live/.terragrunt-stack/{it}"));
    let (repo, file) = (Repo::new(), "live/terragrunt.stack.hcl");
    let gitlab = GitLab::hosting(&repo);
    repo.config("units/a", "").file(file, ["net", "forgotten", "skipped"].map(unit).concat());
    gitlab.ran(&format!("apply:{forgotten}"), &repo.commit());
    let removal = repo.file(file, unit("net")).settings(&format!("forget: [{forgotten}]")).commit();
    let destroy = Deployment::by(&format!("destroy:{skipped}"), &removal);
    gitlab.record(Deployment { status: "blocked", has_started: false, ..destroy });
    (0..20).for_each(|_| _ = repo.settings("").touch(file).commit());
    let owed = gitlab.ran(&format!("apply:{net}"), &repo.head()).owed();
    assert!(owed.starts_with("destroy:") && owed.ends_with("skipped") && !owed.contains(' '), "{owed}");
}

#[test]
fn a_shallow_clone_is_deepened_to_find_an_entry_that_was_deleted() {
    let repo = world("net; old");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net old");
    repo.remove("old").settings("forget: [old]").commit();
    (0..3).for_each(|_| _ = repo.settings("").commit());
    let run = gitlab.player().with("GIT_DEPTH", "1").without_clicks().push().passed();
    assert_eq!(run.stacks("plan-destroy"), [""; 0]);
}

#[test]
fn an_entry_behind_a_second_parent_stops_the_destroy_until_the_settings_decide() {
    let repo = world("net; db");
    let gitlab = GitLab::hosting(&repo);
    let start = gitlab.deploy("net db");
    repo.rename("db", "data").settings("moved: [{from: db, to: data}]");
    gitlab.deploy("data");
    let main = repo.settings("").commit();
    // A branch merges main, and main is fast-forwarded to it.
    let merge = repo.git(&["commit-tree", "-p", &start, "-p", &main, "-m", "merge", "HEAD^{tree}"]);
    repo.git(&["merge", "-q", "--ff-only", &merge]);
    gitlab.job(APPLY).exits(1).says(&["listed it under `moved` or `forget`", "destroy: [\"db\"]"]);
    repo.settings("destroy: [db]").commit();
    assert_eq!(gitlab.owed(), "destroy:db");
    repo.settings("forget: [db]").commit();
    repo.settings("").commit();
    assert_eq!(gitlab.owed(), "");
}

#[test]
fn a_stack_that_was_moved_and_then_forgotten_under_its_new_path_is_kept() {
    let repo = world("net; db");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("net db");
    repo.rename("db", "data").settings("moved: [{from: db, to: data}]").commit();
    repo.remove("data").settings("forget: [data]").commit();
    assert_eq!(gitlab.owed(), "");
}

#[test]
fn an_entry_for_a_removed_stack_is_accepted_beside_an_old_move_of_its_state() {
    let repo = world("net; db");
    let gitlab = GitLab::hosting(&repo);
    repo.settings("moved: [{from: db, to: db}]\nstacks: [{match: db, job: {variables: {ROLE: db}}}]");
    gitlab.deploy("net db");
    repo.remove("db").commit();
    assert_eq!(gitlab.owed(), "destroy:db");
}

#[test]
fn an_entry_that_a_rename_left_behind_stops_a_run_by_hand_too() {
    let repo = world("prod/db");
    let gitlab = GitLab::hosting(&repo);
    repo.settings("stacks: [{match: prod/**, approval: each}]");
    gitlab.deploy("prod/db");
    repo.rename("prod", "production").keeps_state_at("production/db", "prod/db").commit();
    gitlab
        .job_with(APPLY, &[("TGPIPE_STACKS", "production/db")])
        .exits(1)
        .says(&["no stack matches `prod/**`"]);
}

#[test]
fn a_new_stack_may_not_take_a_state_of_another_project() {
    let repo = world("one/net; two/net");
    let gitlab = GitLab::hosting(&repo);
    repo.file("two/.tgpipe.yml", "").keeps_state_at("two/net", "one/net").commit();
    for stacks in ["", "two/net"] {
        let run = gitlab.job_with("generate two --mode apply", &[("TGPIPE_STACKS", stacks)]);
        run.exits(1).says(&["is also that of one/net"]);
    }
    for others in ["# No variables.", "stacks: [{match: other, job: {variables: {TF_WORKSPACE: one}}}]"] {
        repo.file("one/.tgpipe.yml", others).commit();
        gitlab.job("generate two --mode apply").exits(1).says(&["is also that of one/net"]);
    }
    repo.file("one/.tgpipe.yml", "pipeline: {job: {variables: {TF_WORKSPACE: one}}}").commit();
    gitlab.job("generate two --mode apply").ok();
}

#[test]
fn a_stack_that_a_merged_move_of_its_directory_leaves_out_is_destroyed() {
    let repo = world("a/net; a/old");
    let gitlab = GitLab::hosting(&repo);
    gitlab.deploy("a/net a/old");
    repo.branch().remove("a/old").rename("a", "b").settings("moved: [{from: a, to: b}]").commit();
    repo.git(&["switch", "-q", "main"]);
    repo.git(&["merge", "-q", "--no-ff", "-m", "merge", "change"]);
    assert_eq!(gitlab.owed(), "apply:b/net destroy:a/old");
}
