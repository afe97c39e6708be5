//! Whole outputs of the commands that describe a project, as people see them.

use crate::bases::push;
use crate::repo::Repo;

/// `dev/app` depends on `dev/net`, `prod/app` reads the state of `prod/net`, and `prod` comes after `dev`.
fn project() -> Repo {
    let repo = Repo::with_backend().sketch("dev/net; dev/app: dev/net; prod/net; prod/app; old");
    repo.reads_state("prod/app", "net", "prod/net")
        .settings("stacks:\n  - match: prod/**\n    after: [dev/**]\n");
    repo.branch().touch("dev/net/main.tf").touch("prod/net/main.tf").remove("old");
    repo
}

/// The exit status and both streams.
fn session(repo: &Repo, command: &str) -> String {
    let (run, base) = (repo.run(command), repo.git(&["rev-parse", "main"]));
    let text = format!(
        "$ tgpipe {command}\n{}--- standard error\n{}--- exit status {}\n",
        run.stdout,
        run.stderr,
        run.code.unwrap()
    );
    text.replace(&base, "BASE").replace(&base[..8], "BASE")
}

#[test]
fn every_command_describes_one_change() {
    let repo = project();
    for (name, command) in [
        ("layers", "layers --base main"),
        ("layers_json", "layers --base main --format json"),
        ("why_selected", "why prod/app --base main"),
        ("why_not", "why prod/app --changed dev/app/main.tf"),
        ("graph", "graph --base main"),
        ("graph_json", "graph --format json"),
        ("graph_dot", "graph --format dot"),
        ("graph_mermaid", "graph --format mermaid"),
        ("lint", "lint --base main"),
        ("lint_json", "lint --format json"),
    ] {
        insta::assert_snapshot!(name, session(&repo, command));
    }
}

#[test]
fn an_after_that_closes_a_cycle_is_an_error() {
    let repo = project();
    repo.stack("dev/net", &["prod/app"]);
    insta::assert_snapshot!(session(&repo, "generate --mode apply"));
    repo.run("lint").exits(1).prints(&["`after` closes a cycle"]);
}

#[test]
fn why_and_lint_say_what_the_comparison_found() {
    let mut repo = Repo::new().sketch("net; app: nett");
    repo.commit();
    insta::assert_snapshot!("why_with_diagnostics", session(&repo, "why net --changed net2/mian.tf"));
    push(&mut repo, "main", &"1".repeat(40));
    repo.run("lint").says(&["warning", "could not be fetched"]);
    let report = repo.run("lint --format json").json();
    assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains("could not be fetched"));
}

#[test]
fn a_stack_that_the_checkout_lacks_is_named_and_not_destroyed() {
    let mut repo = Repo::new().sketch("net; app");
    let base = repo.commit();
    repo.touch("app/main.tf").commit();
    repo.remove("app");
    push(&mut repo, "main", &base);
    let run =
        repo.run("generate --mode apply").ok().says(&["this checkout lacks a stack", "in the stack app"]);
    assert!(!run.stdout.contains("destroy:app"));
}

#[test]
fn a_fault_in_the_settings_is_placed_at_its_own_key() {
    let repo = Repo::new().sketch("net");
    for (settings, line) in [
        ("exclude: [staged/**]\npipeline:\n  job:\n    tags: [tf]\n    stage: deploy\n", 5),
        ("exclude: [jobs]\npipeline:\n  limits:\n    jobs: 0\n", 4),
        ("exclude: [db/x]\nstacks:\n  - match: net\n    depends_on:\n      - db\n", 5),
        ("exclude: [gone/x]\nstacks:\n  - {match: net}\n  - {match: gone}\n", 4),
    ] {
        repo.settings(settings).run("layers").says(&[&format!(".tgpipe.yml:{line}:")]);
    }
}

#[test]
fn many_threads_fit_in_little_address_space() {
    let repo = project();
    let mut command = repo.command("sh");
    // On a machine with 64 cores, glibc allows 512 arenas.
    command.env("RAYON_NUM_THREADS", "64").env("MALLOC_ARENA_MAX", "512").args([
        "-c",
        "ulimit -v 4194304 && exec \"$0\" graph",
        crate::repo::BINARY,
    ]);
    crate::repo::Run::of(&mut command).ok().prints(&["4 stacks"]);
}
