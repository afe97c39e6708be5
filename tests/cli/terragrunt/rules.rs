//! The lint rules about inputs, versions and the job's token.

use super::{STACK_FILE, short, unit};
use crate::repo::Repo;

fn found(repo: &Repo, rule: &str) -> Vec<String> {
    let report = repo.run("lint --format json").ok().json();
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["rule"] == rule);
    short(findings.map(|finding| finding["stack"].as_str().unwrap().to_owned()).collect())
}

#[test]
fn an_input_of_the_stacks_own_file_must_be_declared() {
    let repo = Repo::new();
    repo.file("root.hcl", "inputs = { for_others = 1 }").file("m/main.tf", "variable \"size\" {}");
    let generates = "generate \"a\" {\n path = \"a.tf\"\n contents = \"variable \\\"more\\\" {}\"\n}\n";
    for (stack, source, rest) in [
        ("fine", "../m", "inputs = { size = 1, (\"a${1}\") = 2 }"),
        ("typo", "../m", "inputs = { sise = 1 }"),
        ("merged", "../m", "inputs = merge({ size = 1 }, true ? { \"far\" = 1 } : {})"),
        ("allowed", "../m", "inputs = {\n # tgpipe: allow unknown-input\n for_a_hook = 1\n}"),
        ("generated", "../m", &format!("{generates}inputs = {{ more = 1 }}")),
        ("remote", "tfr:///a/b/c?version=1", "inputs = { sise = 1 }"),
    ] {
        repo.module(stack, source)
            .append(&format!("{stack}/terragrunt.hcl"), &format!("{}{rest}", crate::repo::INCLUDE_ROOT));
    }
    assert_eq!(found(&repo, "unknown-input"), ["merged", "typo"]);
    repo.run("lint").ok().prints(&["declares no variable `sise`", "did you mean `size`?"]);
}

#[test]
fn a_remote_source_needs_a_ref_or_a_version() {
    let repo = Repo::new().sketch("calls-loosely; calls-well");
    for (stack, source) in [
        ("git", "git@git.invalid:m.git//a?depth=1"),
        ("empty", "git::https://git.invalid/m.git?ref=${get_env(\"UNSET\", \"\")}"),
        ("registry", "tfr:///a/b/c"),
        ("pinned", "git::https://git.invalid/m.git//a?ref=v1"),
        ("versioned", "tfr:///a/b/c?version=1.0.0"),
        ("doubtful", "git::https://git.invalid/m.git${run_cmd(\"x\")}"),
        ("archive", "https://git.invalid/m-1.0.zip"),
    ] {
        repo.module(stack, source);
    }
    repo.config("constrained", "terraform {\n source = \"tfr:///a/b/c\"\n version = \"~> 1.0\"\n}");
    let calls =
        "module \"a\" { source = \"a/b/aws\" }\nmodule \"b\" { source = \"git::ssh://git.invalid/m\" }\n";
    repo.file("calls-loosely/a.tf", calls);
    repo.file(
        "calls-well/a.tf",
        calls
            .replace("/m\"", "/m?ref=v1\"")
            .replace("{ source = \"a/b/aws\" }", "{\nsource = \"a/b/aws\"\nversion = \"1\"\n}"),
    );
    repo.file(STACK_FILE, unit("a", "git::https://git.invalid/m.git//a", ""))
        .config("live/.terragrunt-stack/a", "");
    assert_eq!(
        found(&repo, "unpinned-source"),
        ["calls-loosely", "calls-loosely", "empty", "git", "live/a", "registry"]
    );
}

#[test]
fn a_job_token_must_not_reach_a_backends_settings() {
    let mut repo = Repo::new();
    let state = |password: &str| {
        format!("remote_state {{\n backend = \"http\"\n config = {{ password = {password} }}\n}}\n")
    };
    let token = "get_env(\"CI_JOB_TOKEN\", \"\")";
    repo.file("shared.hcl", format!("locals {{ token = {token} }}"));
    repo.config("read", &state("read_terragrunt_config(\"../shared.hcl\").locals.token"));
    repo.config("renamed", &state("get_env(\"PASSWORD\")"))
        .settings("pipeline: {job: {variables: {PASSWORD: $CI_JOB_TOKEN}}}");
    let backend = format!("terraform {{\n backend \"http\" {{ password = \"${{{token}}}\" }}\n}}");
    repo.config(
        "generated",
        &format!("generate \"a\" {{\n path = \"a.tf\"\n contents = <<END\n{backend}\nEND\n}}"),
    );
    let flag = format!("commands = [\"init\"]\n arguments = [\"-backend-config=password=${{{token}}}\"]");
    repo.config("flag", &format!("terraform {{\n extra_arguments \"a\" {{\n {flag}\n }}\n}}"));
    repo.config("elsewhere", &(state("get_env(\"LASTING\", \"\")") + &format!("inputs = {{ a = {token} }}")));
    repo.config("units/app", &state("values.token"));
    repo.file(STACK_FILE, unit("a", "../units/app", "values = { token = get_env(\"CI_JOB_TOKEN\") }"));
    let expected = ["flag", "generated", "live/a", "read", "renamed"];
    assert_eq!(found(&repo, "saved-credential"), expected);
    assert_eq!(found(repo.env("CI_JOB_TOKEN", "made-up-token"), "saved-credential"), expected);
    assert!(!repo.run("lint").stdout.contains("made-up-token"));
}
