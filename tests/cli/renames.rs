//! Which new stack a removed one is taken to have become.

use crate::repo::Repo;

/// Renames the same stack in many accounts at once. `@` stands for the account.
#[track_caller]
fn is_paired_within_each_account(old: &str, new: &str) {
    let repo = Repo::with_backend();
    let accounts = Vec::from_iter((0..40).map(|number| format!("account{number}")));
    let paths =
        Vec::from_iter(accounts.iter().map(|account| [old, new].map(|path| path.replace('@', account))));
    repo.file("module/main.tf", "");
    let source = "terraform { source = \"${get_repo_root()}/module\" }\n";
    paths
        .iter()
        .for_each(|[old, _]| _ = repo.stack(old, &[]).append(&format!("{old}/terragrunt.hcl"), source));
    repo.branch();
    paths.iter().for_each(|[old, new]| _ = repo.rename(old, new));
    let advice = Vec::from_iter(paths.iter().map(|[old, new]| format!("{{from: \"{old}\", to: \"{new}\"}}")));
    let diagnostics = repo.run("layers --format json --base main").json()["diagnostics"].clone();
    let helps: String =
        diagnostics.as_array().unwrap().iter().filter_map(|found| found["help"].as_str()).collect();
    advice.iter().for_each(|entry| assert!(helps.contains(entry), "no {entry} in {helps}"));
}

#[test]
fn a_rename_in_many_accounts_is_paired_within_each() {
    is_paired_within_each_account("@/old", "@/new");
    is_paired_within_each_account("@/old/db", "@/new/db");
    is_paired_within_each_account("live/@/db", "envs/@/db");
    is_paired_within_each_account("@-old", "@-new");
}

#[test]
fn a_stack_that_is_deleted_is_not_paired_with_a_rename_in_another_account() {
    let repo = Repo::with_backend();
    repo.file("module/main.tf", "");
    for path in ["dev/db", "prod/db"] {
        repo.stack(path, &[])
            .append(&format!("{path}/terragrunt.hcl"), "terraform { source = \"../../module\" }");
    }
    repo.branch().remove("dev/db").rename("prod/db", "prod/rds");
    let diagnostics = repo.run("layers --format json --base main").json()["diagnostics"].to_string();
    assert!(
        diagnostics.contains("prod/rds looks like prod/db") && !diagnostics.contains("like dev/db"),
        "{diagnostics}"
    );
}

#[test]
fn production_is_not_paired_with_non_production() {
    let repo = Repo::with_backend().sketch("dev/db; prod/db");
    repo.branch().rename("dev", "non-prod").rename("prod", "production");
    repo.run("generate --mode apply --base main")
        .exits(1)
        .says(&[r#"{from: "dev/db", to: "non-prod/db"}"#, r#"{from: "prod/db", to: "production/db"}"#]);
}
