//! Submodules that hold stacks, and whose commit changes.

use serde_json::json;

use crate::clones::clone_of;
use crate::repo::Repo;

const FILES_ALLOWED: [&str; 2] = ["-c", "protocol.file.allow=always"];

/// The submodule's repository, and a project whose last commit moves the submodule `live` past a removal.
fn bumped() -> (Repo, Repo) {
    let (stacks, repo) = (Repo::new(), Repo::new().sketch("own"));
    stacks.stack("kept", &[]).stack("gone", &[]).commit();
    let address = format!("file://{}", stacks.root.display());
    repo.git(&[&FILES_ALLOWED[..], &["submodule", "add", "-q", &address, "live"]].concat());
    repo.commit();
    stacks.remove("gone").commit();
    repo.git(&["-C", "live", "pull", "-q"]);
    repo.commit();
    (stacks, repo)
}

fn shallow_submodule(repo: &Repo) -> Repo {
    let clone = clone_of(repo, &[]);
    clone.git(&[&FILES_ALLOWED[..], &["submodule", "update", "-q", "--init", "--depth=1"]].concat());
    clone
}

#[test]
fn the_old_commit_of_a_shallow_submodule_is_fetched() {
    let (_stacks, repo) = bumped();
    let preview = shallow_submodule(&repo).run("layers --format json --base HEAD~").ok().json();
    assert_eq!(preview["removed"], json!(["live/gone"]));
}

#[test]
fn an_old_commit_that_cannot_be_fetched_stops_an_apply() {
    let (stacks, repo) = bumped();
    let clone = shallow_submodule(&repo);
    drop(stacks);
    clone.refuses("--mode apply --base HEAD~", &["the submodule live changed", "could not be fetched"]);
    clone.run("generate --base HEAD~").ok().says(&["warning: the submodule live changed"]);
}

#[test]
fn a_submodule_that_is_not_checked_out_or_is_deleted_stops_an_apply_unless_it_is_excluded() {
    let (_stacks, repo) = bumped();
    let clone = clone_of(&repo, &[]);
    clone.refuses("--mode apply --base HEAD~", &["the submodule live changed", "not checked out"]);
    clone.git(&["rm", "-q", "live"]);
    clone.refuses("--mode apply --base HEAD", &["the submodule live changed", "exclude: [\"live\"]"]);
    assert_eq!(
        clone.settings("exclude: [live]").pipeline("--mode apply --base HEAD").stacks("destroy"),
        [""; 0]
    );
}
