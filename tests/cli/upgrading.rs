//! Settings and parent pipelines that were written for an earlier release.

use crate::gitlab_model::GitLab;
use crate::records::world::world;
use crate::repo::Repo;

#[test]
fn asking_for_the_only_kind_of_job_changes_nothing() {
    let repo = Repo::new().sketch("net");
    let run = repo.settings("pipeline: {runner: tgpipe}").run("generate --all").ok();
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    run.prints(&["tgpipe job"]);
}

#[test]
fn settings_for_shell_jobs_are_read_by_every_command_and_generate_gives_the_upgrade_step() {
    for (settings, step) in [
        ("runner: shell", "remove `runner`"),
        ("include: [{local: ci/jobs.yml}]", "`pipeline.helpers`"),
        ("plan: {script: [make plan]}", "`before_script`"),
    ] {
        let repo = Repo::with_backend().sketch("net; old");
        repo.settings(&format!("pipeline: {{{settings}}}\nexclude: [old]"));
        assert_eq!(repo.selected("--all"), ["net"]);
        ["graph", "lint", "why net --all"].into_iter().for_each(|command| _ = repo.run(command).ok());
        for mode in ["plan", "apply", "drift"] {
            let run = repo.run(&format!("generate --all --mode {mode}")).exits(2);
            assert_eq!(run.says(&[".tgpipe.yml:1", step, "put tgpipe in the jobs' image"]).stdout, "");
        }
    }
}

#[test]
fn an_environment_of_ones_own_is_kept() {
    let repo = Repo::new().sketch("net");
    let pipeline = repo.settings("pipeline: {apply: {environment: own}}").pipeline("--mode apply --all");
    assert_eq!(pipeline.job("apply:net")["environment"], "own");
}

#[test]
fn a_parent_that_was_copied_from_either_release_previews_applies_and_checks_for_drift() {
    for parent in [include_str!("../fixtures/parents/0.1.yml"), include_str!("../fixtures/parents/0.2.yml")] {
        let repo = world("net");
        let gitlab = GitLab::hosting(&repo);
        gitlab.deploy("net");
        repo.branch().resize("net", 2);
        assert_eq!(gitlab.player().with_parent(parent).merge_request().passed().stacks("plan"), ["net"]);
        assert_eq!(gitlab.player().with_parent(parent).merge().passed().clicked(), ["apply:net"]);
        gitlab.player().with_parent(parent).schedule().passed().said("drift-report", &["1 clean"]);
    }
}
