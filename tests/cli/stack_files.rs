//! Stacks that a `terragrunt.stack.hcl` generates, worked out without generating them.

use crate::repo::Repo;

const STACK_FILE: &str = "live/terragrunt.stack.hcl";
const VPC: &str = "live/.terragrunt-stack/vpc";
const APP: &str = "live/.terragrunt-stack/app";

fn unit(name: &str, template: &str, more: &str) -> String {
    format!(
        "unit \"{name}\" {{\n source = \"${{get_repo_root()}}/catalog/{template}\"\n path = \"{name}\"\n {more}\n}}\n"
    )
}

/// A catalog, and a stack file in which `app` depends on `vpc`.
fn live() -> Repo {
    let repo = Repo::with_backend().sketch("catalog/plain; catalog/app");
    repo.append("catalog/app/terragrunt.hcl", r#"dependency "a" { config_path = values.vpc }"#);
    repo.file(STACK_FILE, unit("vpc", "plain", "") + &unit("app", "app", r#"values = { vpc = "../vpc" }"#));
    repo
}

#[test]
fn units_are_stacks_and_their_jobs_generate_first() {
    let repo = live();
    let pipeline = repo.pipeline("--mode apply");
    assert_eq!(pipeline.orders(&format!("apply:{VPC} < plan:{APP}")).stacks("apply"), [APP, VPC]);
    assert_eq!(pipeline.job(&format!("apply:{APP}"))["variables"]["STACK_GENERATE"], "live");
    assert!(!repo.root.join("live/.terragrunt-stack").exists());
}

#[test]
fn a_unit_reads_its_template_its_stack_file_and_what_that_reads() {
    let repo = live();
    repo.append(STACK_FILE, r#"locals { a = file("../a.md") }"#).file("a.md", "");
    for (changed, expected) in [
        ("catalog/app/main.tf", &[APP][..]),
        ("catalog/app/files/new.sh", &[APP]),
        ("catalog/app/README.md", &[]),
        ("catalog/plain/terragrunt.hcl", &[APP, VPC]),
        (STACK_FILE, &[APP, VPC]),
        ("a.md", &[APP, VPC]),
    ] {
        assert_eq!(repo.selected(&format!("--changed {changed}")), expected, "{changed}");
    }
}

#[test]
fn a_unit_is_evaluated_where_it_is_copied_to() {
    let repo = live().sketch("reader");
    repo.reads_state("reader", "a", VPC).file("live/env.hcl", "").file("catalog/env.hcl", "");
    repo.append("catalog/plain/terragrunt.hcl", r#"locals { a = file(find_in_parent_folders("env.hcl")) }"#);
    assert_eq!(repo.selected("--changed live/env.hcl"), [APP, VPC, "reader"]);
    assert!(repo.selected("--changed catalog/env.hcl").is_empty());
}

#[test]
fn sources_may_be_relative_and_units_may_lie_beside_the_file() {
    let repo = live();
    let beside =
        "unit \"a\" {\n source = \"../catalog//plain\"\n path = \"eu/a\"\n no_dot_terragrunt_stack = true\n}";
    assert_eq!(repo.file(STACK_FILE, beside).selected(""), ["live/eu/a"]);
    repo.file(STACK_FILE, beside.replace("eu/a", "../out")).refuses("", &["live/terragrunt.stack.hcl:1:"]);
}

#[test]
fn nested_stack_files_pass_values_and_a_dependency_on_one_waits_for_all_its_units() {
    let repo = live().sketch("monitor: live");
    let inner = unit("app", "app", "values = { vpc = values.vpc }");
    repo.file("catalog/service/terragrunt.stack.hcl", inner);
    let nested = unit("eu", "service", r#"values = { vpc = "../../../vpc" }"#).replace("unit", "stack");
    repo.file(STACK_FILE, unit("vpc", "plain", "") + &nested);
    let app = "live/.terragrunt-stack/eu/.terragrunt-stack/app";
    let edges = [format!("{app} -> {VPC}"), format!("monitor -> {app}"), format!("monitor -> {VPC}")];
    assert_eq!(repo.edges("dependencies"), edges);
    assert_eq!(repo.selected("--changed catalog/service/terragrunt.stack.hcl"), [app, "monitor"]);
    assert_eq!(repo.pipeline("").job("plan:monitor")["variables"]["STACK_GENERATE"], "live");
}

#[test]
fn an_autoinclude_adds_edges() {
    let repo = live();
    let autoinclude = "autoinclude {\n dependency \"a\" { config_path = unit.vpc.path }\n inputs = dependency.a.outputs\n }";
    repo.file(STACK_FILE, unit("vpc", "plain", "") + &unit("app", "plain", autoinclude));
    assert_eq!(repo.edges("dependencies"), [format!("{APP} -> {VPC}")]);
}

#[test]
fn a_remote_unit_must_be_generated_first() {
    let repo = live();
    repo.append(
        STACK_FILE,
        "unit \"db\" {\n source = \"git::https://example.com/c.git//db\"\n path = \"db\"\n}",
    );
    repo.refuses("", &["live/terragrunt.stack.hcl:11:", "terragrunt stack generate"]);
    let db = "live/.terragrunt-stack/db";
    repo.config(db, "dependencies { paths = [values.vpc] }")
        .file(&format!("{db}/terragrunt.values.hcl"), r#"vpc = "../vpc""#);
    repo.pipeline("").orders(&format!("plan:{VPC} < plan:{db}"));
    repo.file(".gitignore", ".terragrunt-stack\n").branch();
    assert_eq!(repo.touch(STACK_FILE).pipeline("--mode apply --base main").stacks("apply"), [APP, db, VPC]);
}

#[test]
fn what_an_earlier_generation_left_on_disk_does_not_count() {
    let repo = live();
    repo.config("live/.terragrunt-stack/renamed", "").config(APP, "");
    assert_eq!(repo.selected(""), [APP, VPC]);
    assert_eq!(repo.edges("dependencies"), [format!("{APP} -> {VPC}")]);
}

#[test]
fn a_unit_whose_block_is_gone_is_destroyed() {
    let repo = live();
    repo.branch().file(STACK_FILE, unit("vpc", "plain", ""));
    let pipeline = repo.pipeline("--mode apply --base main");
    assert_eq!(pipeline.stacks("destroy"), [APP]);
    assert_eq!(pipeline.job(&format!("destroy:{APP}"))["variables"]["STACK_GENERATE"], "live");
    let pipeline = repo.remove("live").remove("catalog").pipeline("--mode apply --base main");
    assert_eq!(pipeline.orders(&format!("destroy:{APP} < plan-destroy:{VPC}")).stacks("destroy"), [APP, VPC]);
}

#[test]
fn a_template_that_needs_values_stays_one_when_unused() {
    let repo = live();
    repo.branch().file(STACK_FILE, unit("vpc", "plain", ""));
    assert_eq!(repo.selected("--base main"), [VPC]);
}

#[test]
fn a_renamed_unit_or_a_broken_stack_file_destroys_nothing() {
    let repo = live();
    repo.branch().file(STACK_FILE, repo.read(STACK_FILE).replace("path = \"app\"", "path = \"web\""));
    repo.refuses("--mode apply --base main", &["app/terraform.tfstate", "web/terraform.tfstate"]);
    repo.file(STACK_FILE, "unit {{{").refuses("--mode apply --base main", &["live/terragrunt.stack.hcl:1:"]);
    assert_eq!(repo.pipeline("--mode apply --base main --exclude live").roles(), ["no-changes"]);
}

#[test]
fn a_stack_that_becomes_a_unit_in_the_same_place_is_not_destroyed() {
    let repo = live().sketch("live/db");
    repo.branch()
        .remove("live/db")
        .append(STACK_FILE, &unit("db", "plain", "no_dot_terragrunt_stack = true"));
    let pipeline = repo.pipeline("--mode apply --base main");
    assert_eq!((pipeline.stacks("apply"), pipeline.stacks("destroy")), (vec![APP, VPC, "live/db"], vec![]));
}

#[test]
fn a_remote_unit_whose_block_is_gone_is_destroyed_only_on_request() {
    let repo = live();
    let local = repo.read(STACK_FILE);
    repo.append(
        STACK_FILE,
        "unit \"db\" {\n source = \"git::https://example.com/c.git//db\"\n path = \"db\"\n}",
    );
    repo.branch().file(STACK_FILE, local).refuses("--mode apply --base main", &["db is removed", "destroy"]);
    repo.settings("destroy: [live/.terragrunt-stack/db]");
    assert_eq!(repo.pipeline("--mode apply --base main").stacks("destroy"), ["live/.terragrunt-stack/db"]);
}

#[test]
fn a_unit_that_a_nested_stack_file_drops_is_destroyed() {
    let repo = live();
    let inner = "catalog/service/terragrunt.stack.hcl";
    repo.file(STACK_FILE, unit("eu", "service", "").replace("unit", "stack"));
    repo.file(inner, unit("a", "plain", "") + &unit("b", "plain", ""))
        .branch()
        .file(inner, unit("a", "plain", ""));
    let pipeline = repo.pipeline("--mode apply --base main");
    assert_eq!(pipeline.stacks("destroy"), ["live/.terragrunt-stack/eu/.terragrunt-stack/b"]);
}

#[test]
fn a_units_values_choose_its_module() {
    let repo = live();
    repo.config(
        "catalog/sourced",
        r#"terraform { source = "${get_repo_root()}/modules//${values.module}" }"#,
    );
    repo.file("modules/a/main.tf", "").file("modules/b/main.tf", "");
    let units = [("vpc", "a"), ("app", "b")]
        .map(|(name, module)| unit(name, "sourced", &format!("values = {{ module = \"{module}\" }}")));
    assert_eq!(repo.file(STACK_FILE, units.concat()).selected("--changed modules/b/main.tf"), [APP]);
}

#[test]
fn a_stack_takes_sibling_paths_in_values_and_units_from_its_autoinclude() {
    let repo = Repo::new();
    repo.stack("catalog/plain", &[])
        .file("catalog/user/terragrunt.hcl", "dependency \"d\" { config_path = values.on }");
    let unit = |name: &str, source: &str, rest: &str| {
        format!(
            "unit \"{name}\" {{\nsource = \"${{get_repo_root()}}/catalog/{source}\"\npath = \"{name}\"\n{rest}\n}}\n"
        )
    };
    let inner = unit("app", "user", "values = { on = values.vpc }")
        + &unit("replaced", "user", "values = { on = \"../app\" }");
    let injected = unit("replaced", "plain", "") + &unit("extra", "user", "values = { on = unit.vpc.path }");
    let team = format!(
        "stack \"team\" {{\nsource = \"../catalog/team\"\npath = \"team\"\nvalues = {{ vpc = unit.vpc.path }}\nautoinclude {{\n{injected}}}\n}}\n"
    );
    repo.file("catalog/team/terragrunt.stack.hcl", inner)
        .file("live/terragrunt.stack.hcl", team + &unit("vpc", "plain", ""));
    let edges: Vec<_> =
        repo.edges("dependencies").iter().map(|edge| edge.replace(".terragrunt-stack/", "")).collect();
    assert_eq!(edges, ["live/team/app -> live/vpc", "live/team/extra -> live/vpc"]);
}

#[test]
fn a_loop_variable_named_values_makes_no_template() {
    let repo = Repo::without_git();
    repo.config("expression", "inputs = { for name, values in { a = { b = 1 } } : name => values.b }");
    repo.config("text", r#"inputs = { a = "%{ for values in [1] }${values}%{ endfor }" }"#);
    repo.config("template", "inputs = { a = [for values in values.all : values] }");
    assert_eq!(repo.selected(""), ["expression", "text"]);
}

#[test]
fn a_stack_file_that_reads_an_unknown_path_says_so() {
    let repo = live();
    repo.append(STACK_FILE, r#"locals { a = file(get_env("UNSET")) }"#);
    repo.run("layers --changed any.txt").ok().says(&["almost any change selects", "live/**"]);
    repo.settings("stacks: [{match: live/**, watch: [keys/**]}]");
    assert_eq!(repo.selected("--changed any.txt"), [""; 0]);
}

#[test]
fn a_stack_file_that_turns_into_a_template_destroys_nothing() {
    let copier = "stack \"a\" {\n source = \"../live\"\n path = \"a\"\n}";
    for (file, text) in [(STACK_FILE, "locals { a = values.typo }"), ("spare/terragrunt.stack.hcl", copier)] {
        let repo = live().sketch("other");
        repo.branch()
            .append(file, text)
            .refuses("--mode apply --base main", &["is no longer a stack", STACK_FILE]);
        assert_eq!(repo.pipeline("--base main").stacks("plan-destroy"), [""; 0]);
    }
}

#[test]
fn two_units_with_one_path_are_an_error() {
    let repo = live();
    repo.file(STACK_FILE, repo.read(STACK_FILE).replace("path = \"app\"", "path = \"vpc\""));
    repo.refuses("", &["two blocks generate", "live/terragrunt.stack.hcl:6:1"]);
}

#[test]
fn a_unit_sees_its_values_file_and_the_locals_of_its_stack_file() {
    for path in [
        r#"try(read_terragrunt_config(find_in_parent_folders("terragrunt.stack.hcl")).local.vpc, "..")"#,
        r#"fileexists("terragrunt.values.hcl") ? values.vpc : "..""#,
        r#"read_terragrunt_config("terragrunt.values.hcl", { vpc = ".." }).vpc"#,
    ] {
        let repo = live();
        repo.append(STACK_FILE, r#"locals { vpc = "../vpc" }"#);
        repo.config("catalog/app", &format!("dependency \"a\" {{ config_path = {path} }}"));
        assert_eq!(repo.edges("dependencies"), [format!("{APP} -> {VPC}")], "{path}");
    }
}

#[test]
fn a_stack_that_is_copied_for_the_first_time_needs_an_answer() {
    let repo = live().sketch("catalog/more");
    repo.branch().append(STACK_FILE, &unit("more", "more", ""));
    repo.run("generate --base main").ok().says(&["warning: catalog/more is no longer a stack"]);
    repo.refuses("--mode apply --base main", &["catalog/more is no longer a stack", "`exclude`"]);
    assert_eq!(
        repo.settings("exclude: [catalog/more]").pipeline("--mode apply --base main").stacks("destroy"),
        [""; 0]
    );
    repo.run("lint --base main").ok();
}
