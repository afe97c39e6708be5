//! Linked directories, under Terragrunt's `symlinks` experiment.

use crate::repo::Repo;

/// `dev` links to each of the shared stacks, and `prod/all` to their directory.
fn linked() -> Repo {
    let mut repo = Repo::new().sketch("shared/net");
    repo.config("shared/app", "dependency \"a\" { config_path = \"../net\" }\ninputs = { a = file(find_in_parent_folders(\"env\")) }");
    repo.link("dev/net", "../shared/net").link("dev/app", "../shared/app").link("prod/all", "../shared");
    repo.link("shared/up", "..").link("dev/nowhere", "missing").file("dev/env", "").file("prod/env", "");
    repo.env("TG_EXPERIMENT", "symlinks");
    repo
}

#[test]
fn each_link_is_a_stack_in_its_own_place() {
    let mut repo = linked();
    assert_eq!(repo.selected("--changed prod/env"), ["prod/all/app"]);
    assert_eq!(
        repo.selected("--changed shared/app/terragrunt.hcl"),
        ["dev/app", "prod/all/app", "shared/app"]
    );
    let edges = repo.edges("dependencies");
    assert_eq!(edges[..2], ["dev/app -> dev/net", "dev/app -> shared/net"]);
    assert_eq!(repo.env("TG_EXPERIMENT", "").selected(""), ["shared/app", "shared/net"]);
    repo.settings("pipeline: {job: {variables: {TG_EXPERIMENT: symlinks}}}");
    assert_eq!(repo.edges("dependencies"), edges);
}

#[test]
fn a_stack_whose_link_or_target_is_gone_is_destroyed() {
    let repo = linked();
    repo.branch().remove("dev/app");
    assert_eq!(repo.pipeline("--mode apply --base main").stacks("destroy"), ["dev/app"]);
    repo.remove("shared/app");
    assert_eq!(
        repo.pipeline("--mode apply --base main").stacks("destroy"),
        ["dev/app", "prod/all/app", "shared/app"]
    );
}

#[test]
fn links_that_multiply_are_refused() {
    let repo = linked();
    for (level, name) in (0..30).flat_map(|level| [(level, "a"), (level, "b")]) {
        repo.link(&format!("maze/{level}/{name}"), format!("../{}", level + 1));
    }
    repo.refuses("", &["over the limit: links lead to more than"]);
}
