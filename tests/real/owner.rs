//! A checkout that belongs to another user.

use std::fs;

use crate::repo::{Repo, Run};

/// Only root can give files away, so a preloaded library tells each program that it runs as someone else.
fn become_another_user(repo: &mut Repo) {
    let (source, library) = (repo.outside("user.c"), repo.outside("user.so"));
    fs::write(&source, "unsigned getuid(void) { return 12345; } unsigned geteuid(void) { return 12345; }")
        .unwrap();
    Run::of(repo.command("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source])).ok();
    repo.env("LD_PRELOAD", library.to_str().unwrap());
}

#[test]
fn another_users_checkout_works_in_its_job_and_gets_the_remedy_elsewhere() {
    for (references, has_git) in [("files", true), ("files", false), ("reftable", true)] {
        let mut repo = Repo::without_git();
        repo.git(&["init", "-q", "-b", "main", &format!("--ref-format={references}")]);
        repo.stack("a", &[]).stack("b", &[]).branch().touch("a/main.tf");
        become_another_user(&mut repo);
        let root = repo.root.display().to_string();
        if !has_git {
            repo.env("PATH", "");
        }
        let remedy = format!("git config --global --add safe.directory {root}");
        repo.env("CI_PROJECT_DIR", &root).run("layers --base main").exits(2).says(&[&remedy]);
        assert_eq!(repo.env("GITLAB_CI", "true").selected("--base main"), ["a"]);

        fs::write(repo.outside(".gitconfig"), format!("[safe]\ndirectory = {root}\n")).unwrap();
        assert_eq!(repo.env("GITLAB_CI", "").selected("--base main"), ["a"]);
    }
}
