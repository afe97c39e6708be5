//! The jobs that `generate` writes. Reading a pipeline also checks it against GitLab's rules.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::generated::Pipeline;
use crate::repo::{BINARY, Repo};

fn without_script(job: &Value) -> Value {
    let mut job = job.clone();
    job.as_object_mut().unwrap().remove("script").unwrap();
    job
}

#[test]
fn plan_mode_plans_in_order_and_writes_nothing() {
    let pipeline = Repo::new().sketch("live/vpc; live/db: live/vpc").pipeline("");
    assert_eq!(pipeline.roles(), ["plan:live/db", "plan:live/vpc", "report"]);
    assert_eq!(pipeline.document["stages"], json!(["layer-0", "layer-1", "report"]));
    let plan = json!({
        "stage": "layer-1",
        "extends": ".tgpipe-plan",
        "variables": {"STACK_PATH": "live/db", "STACK_NAME": "db", "TGPIPE_PROVIDERS": "unlocked"},
        "resource_group": "live/db",
        "environment": {"name": "live/db", "action": "prepare"},
        "interruptible": true,
        "needs": ["plan:vpc"],
    });
    assert_eq!(without_script(&pipeline.document["plan:db"]), plan);
    assert_eq!(pipeline.spec("plan:live/db")["work"]["stack"]["intent"], "preview");
}

#[test]
fn apply_mode_plans_a_stack_after_its_upstream_is_applied() {
    let repo = Repo::new().sketch("live/vpc; live/db: live/vpc; live/slow");
    assert_eq!(repo.pipeline("--mode apply").document["plan:db"]["needs"], json!(["run:vpc"]));
    let pipeline = repo.settings("pipeline: {approval: each}").pipeline("--mode apply");
    assert_eq!(pipeline.document["plan:db"]["needs"], json!(["apply:vpc"]));
    assert!(!pipeline.runs_before("apply:live/slow", "plan:live/db"));
    let apply = json!({
        "stage": "layer-1",
        "extends": ".tgpipe-apply",
        "variables": {"STACK_PATH": "live/db", "STACK_NAME": "db", "TGPIPE_PROVIDERS": "unlocked"},
        "resource_group": "live/db",
        "environment": {"name": "live/db"},
        "needs": ["plan:db"],
        "when": "manual",
        "allow_failure": false,
    });
    assert_eq!(without_script(&pipeline.document["apply:db"]), apply);
}

#[test]
fn a_name_depends_on_the_project_and_a_lock_only_on_the_path() {
    let repo = Repo::new().sketch("live/dev/app");
    assert_eq!(repo.pipeline("").document["plan:app"]["resource_group"], "live/dev/app");
    repo.stack("live/prod/app", &[]);
    for flags in ["", "live/dev", "--changed live/dev/app/main.tf"] {
        assert_eq!(repo.pipeline(flags).document["plan:dev/app"]["resource_group"], "live/dev/app");
    }
}

#[test]
fn a_stack_at_the_root_gets_jobs() {
    let repo = Repo::new().sketch("app: .");
    repo.config(".", "").file("main.tf", "").pipeline("--mode apply").orders("apply:. < plan:app");
    assert_eq!(repo.selected("--changed app/main.tf"), ["app"]);
}

#[test]
fn nothing_selected_is_one_job_that_says_so() {
    let repo = Repo::new().sketch("vpc");
    for (mode, jobs) in [("plan", &["no-changes", "report"][..]), ("apply", &["no-changes"])] {
        let pipeline = repo.pipeline(&format!("--mode {mode} --changed notes.txt"));
        assert_eq!(pipeline.roles(), jobs);
        assert!(pipeline.manual_jobs().is_empty());
    }
}

#[test]
fn a_wrong_directory_or_filter_is_not_an_empty_pipeline() {
    let repo = Repo::new().sketch("live/vpc");
    repo.file("docs/a.md", "");
    assert_eq!(repo.run("generate docs").exits(1).says(&["no stack in docs"]).stdout, "");
    for flags in ["nowhere", "--filter lvie/**", "--filter [", "--mode destroy"] {
        assert_eq!(repo.run(&format!("generate {flags}")).exits(2).stdout, "");
    }
}

#[test]
fn past_fifty_needs_implied_edges_go_first_and_then_joins_come() {
    let leaves = Vec::from_iter((0..120).map(|number| format!("leaf-{number}")));
    let all = leaves.join(" ");
    let repo = Repo::without_git().sketch(&format!("{}; hub: {all}; top: hub {all}", leaves.join(";")));
    let pipeline = repo.settings("pipeline: {approval: each}").pipeline("--mode apply");
    leaves.iter().for_each(|leaf| _ = pipeline.orders(&format!("apply:{leaf} < plan:hub")));
    assert_eq!(pipeline.job("plan:top")["needs"], json!(["apply:hub"]));
    assert_eq!(pipeline.stacks("join").len(), 3);
}

#[test]
fn odd_names_stay_strings_and_stay_apart() {
    let retyped =
        ["on", "No", "y", "010", "2026-01-01", "1_000", "12:30", "null", "~", "1.10", ".5", ".inf", "0x1F"];
    let long = ["one", "two"].map(|end| format!("{}/{}/{end}", "a".repeat(140), "b".repeat(140)));
    let odd =
        ["本番/網", "検証/網", "my app", "my_app", "cost$HOME", "a%B%", "a+b", "a@b", "x[1]", "it's", "a\"b"];
    let alike =
        ["stages", "a/b-c", "a-b/c", "a_b/c", "a:", "a: b", "a #b", "$(id)", "a\nb", &long[0], &long[1]];
    let mut names = [&retyped[..], &odd, &alike].concat();
    let repo = Repo::new();
    names.iter().for_each(|name| _ = repo.stack(name, &[]));
    names.sort_unstable();
    let pipeline = repo.pipeline("--mode apply");
    assert_eq!(pipeline.stacks("apply"), names);
    for name in retyped {
        assert!(!pipeline.text.contains(&format!(": {name}\n")), "YAML 1.1 would retype {name}");
    }
    // A name stands only in the one line of input, which the shell does not expand.
    for name in &names {
        let script = pipeline.job(&format!("apply:{name}"))["script"][0].as_str().unwrap();
        let [command, _, "END"] = Vec::from_iter(script.lines())[..] else { panic!("{script}") };
        assert_eq!(command, format!("tgpipe job apply --generated-by {} <<'END'", env!("CARGO_PKG_VERSION")));
    }
    assert_eq!(repo.pipeline("--mode apply").text, pipeline.text);
    let alone = Repo::new().sketch("a+b").pipeline("");
    assert_eq!(alone.job("plan:a+b")["resource_group"], pipeline.job("plan:a+b")["resource_group"]);
}

#[test]
fn a_variable_that_would_override_every_job_is_refused() {
    for name in ["STACK_PATH", "STACK_NAME"] {
        let mut repo = Repo::new().sketch("vpc");
        assert_eq!(repo.env(name, "elsewhere").run("generate").exits(2).says(&[name]).stdout, "");
    }
}

#[test]
fn the_output_file_is_written_whole_or_left_alone() {
    let repo = Repo::new().sketch("vpc");
    assert_eq!(repo.run("generate --output out.yml").ok().says(&["1 of 1 stack", "out.yml"]).stdout, "");
    let written = repo.read("out.yml");
    assert_eq!(Pipeline::parse(&written).stacks("plan"), ["vpc"]);
    repo.run("generate --output vpc/main.tf/out.yml").exits(2).says(&["out.yml"]);
    repo.stack("app", &["gone"]).refuses("--output out.yml", &["gone"]);
    assert_eq!(repo.read("out.yml"), written);
}

#[test]
fn output_that_is_not_a_terminal_has_no_colour() {
    let repo = Repo::new().sketch("vpc; app: gone");
    for command in ["generate", "layers", "graph", "why vpc"] {
        let run = repo.run(command);
        assert!(!(run.stdout + &run.stderr).contains('\x1b'), "{command}");
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let repo = Repo::new().sketch("vpc");
    for command in ["generate", "layers", "graph --format json", "why vpc", "schema", "completions bash"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut tgpipe = repo.command(BINARY);
        let status = tgpipe.args(command.split(' ')).stdout(closed).stderr(Stdio::null()).status().unwrap();
        assert_eq!(status.code(), Some(0), "{command}");
    }
}

#[test]
fn without_git_everything_but_a_diff_works() {
    let repo = Repo::without_git().sketch("live/vpc; live/db: live/vpc");
    assert_eq!(repo.selected("live"), ["db", "vpc"]);
    assert_eq!(repo.settings("").selected("live"), ["live/db", "live/vpc"]);
    assert_eq!(repo.pipeline("--changed live/db/main.tf").stacks("plan"), ["live/db"]);
    repo.run("generate --base main").exits(2).says(&["git"]);
}

#[test]
fn leaving_every_stack_out_is_not_silent() {
    let repo = Repo::new().sketch("live/vpc; live/db; other");
    repo.settings("exclude: [\"live/**\"]");
    repo.run("generate live").ok().says(&["every stack is left out", "`exclude` setting"]);
    assert!(!repo.run("generate").ok().stderr.contains("every stack is left out"));
}

#[test]
fn a_misspelt_changed_path_is_not_silent() {
    let repo = Repo::new().sketch("vpc");
    repo.run("generate --changed vcp/main.tf").ok().says(&["vcp/main.tf does not exist"]);
    assert!(!repo.run("generate --changed vpc/new.tf").ok().stderr.contains("warning"));
}

#[test]
fn warnings_are_folded_but_no_kind_is_hidden() {
    let repo = Repo::new().sketch("vpc");
    repo.config("vpc", "inputs = { text = file(run_cmd(\"which-file\")) }\n");
    let idle: Vec<_> = (0..5).map(|number| format!("typo/{number}")).collect();
    repo.stack("typo/x", &[])
        .settings(&format!("pipeline: {{environments: false}}\nexclude: [{}]", idle.join(", ")));
    repo.append("vpc/main.tf", "data \"terraform_remote_state\" \"a\" {\n  backend = var.backend\n}\n");
    repo.branch().run("generate --mode apply --base main").ok().says(&[
        "no stack matches",
        "almost any change selects",
        "adds no dependency",
        "is forgotten by the next push",
        "4 more warnings",
    ]);
}

#[test]
fn an_override_set_on_the_parent_reaches_the_jobs() {
    for name in ["TGPIPE_ALLOW_DESTROY", "TGPIPE_ALLOW_OUTDATED", "TGPIPE_ALLOW_EMPTY_STATE"] {
        let mut repo = Repo::without_git();
        repo.config("net", "");
        let setting = format!("{name}: ");
        assert!(!repo.run("generate --mode apply").ok().stdout.contains(&setting));
        assert!(repo.env(name, "true").run("generate --mode apply").ok().stdout.contains(&setting));
    }
}

#[test]
fn nested_applies_can_be_read_unless_only_packing_makes_them_fit() {
    let is_readable = |count: usize| {
        let mut repo = Repo::new().sketch(&Vec::from_iter((0..count).map(|nth| format!("s{nth}"))).join(";"));
        let variables = Vec::from_iter((0..100).map(|nth| format!("A{nth}: {}", "a".repeat(200)))).join(", ");
        repo.settings(&format!("pipeline: {{apply: {{variables: {{{variables}}}}}}}"));
        repo.env("CI_SERVER_VERSION_MAJOR", "17").env("CI_SERVER_VERSION_MINOR", "0");
        let pipeline = repo.pipeline("--mode apply --all");
        assert_eq!(pipeline.parts.keys().filter(|name| name.starts_with("run:")).count(), count);
        pipeline.text.lines().any(|line| ["apply:s0:", "\"apply:s0\":"].contains(&line.trim()))
    };
    assert_eq!([is_readable(3), is_readable(50)], [true, false]);
}

#[test]
fn a_run_that_waits_for_clicks_leaves_room_for_the_next_or_says_so() {
    let mut repo = Repo::new().sketch("net");
    for (minor, strategy) in [("1", "depend"), ("2", "mirror")] {
        repo.env("CI_SERVER_VERSION_MAJOR", "18").env("CI_SERVER_VERSION_MINOR", minor);
        assert_eq!(repo.pipeline("--mode apply --all").jobs["run:net"]["trigger"]["strategy"], strategy);
    }
    assert!(!repo.run("generate --mode apply --all").ok().stderr.contains("warning"));
    (0..90).for_each(|nth| _ = repo.stack(&format!("s{nth}"), &[]));
    repo.run("generate --mode apply --all").ok().says(&["half or more of the limit of 500"]);
}
