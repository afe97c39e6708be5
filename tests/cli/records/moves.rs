//! Moves and removals, long after the entries about them were written or deleted.

use super::world::world;
use crate::generated::Pipeline;
use crate::gitlab_model::GitLab;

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
