//! The repositories that are timed.

use crate::repo::{INCLUDE_ROOT, MAIN_TF, Repo};

/// The stacks of one account, each with the indexes of its dependencies.
const ACCOUNT: [&[usize]; 13] = [
    &[],
    &[0],
    &[0],
    &[],
    &[],
    &[2, 4],
    &[0, 3],
    &[6],
    &[5],
    &[0, 7],
    &[0, 2, 6],
    &[0, 1, 2, 3, 5, 6, 9],
    &[0, 2, 3, 11],
];

pub type Shape = fn(usize) -> Vec<(String, Vec<String>)>;

pub fn accounts(count: usize) -> Vec<(String, Vec<String>)> {
    let stack = |index: usize| {
        let (account, own) = (index / ACCOUNT.len(), index % ACCOUNT.len());
        let path = format!("unit-{}/account-{account}/stack-{own}", account / 50);
        (path, ACCOUNT[own].iter().map(|upstream| format!("../stack-{upstream}")).collect())
    };
    (0..count).map(stack).collect()
}

pub fn chain(count: usize) -> Vec<(String, Vec<String>)> {
    let previous =
        |index: usize| Vec::from_iter(index.checked_sub(1).map(|previous| format!("../stack-{previous}")));
    (0..count).map(|index| (format!("all/stack-{index}"), previous(index))).collect()
}

pub fn fan_in(count: usize) -> Vec<(String, Vec<String>)> {
    let leaves = (0..count).map(|index| (format!("all/stack-{index}"), Vec::new()));
    leaves
        .chain([("all/hub".into(), (0..count).map(|index| format!("../stack-{index}")).collect())])
        .collect()
}

/// Each stack includes a root file, reads two more and has a shared module. The first one is then edited.
pub fn build(stacks: Vec<(String, Vec<String>)>) -> Repo {
    let repo = Repo::with_backend();
    repo.file("common.hcl", "locals {\n  tags = { team = \"ops\" }\n}\n");
    for (index, (path, upstream)) in stacks.iter().enumerate() {
        let (account, module) = (path.rsplit_once('/').unwrap().0, index % ACCOUNT.len());
        let each = |line: &dyn Fn(usize, &str) -> String| {
            upstream.iter().enumerate().map(|(n, path)| line(n, path)).collect::<String>()
        };
        let blocks = each(&|n, path| format!("dependency \"d{n}\" {{\n  config_path = \"{path}\"\n}}\n"));
        let inputs = each(&|n, _| format!("  d{n} = dependency.d{n}.outputs.id\n"));
        let config = format!(
            r#"{INCLUDE_ROOT}locals {{
  common = read_terragrunt_config(find_in_parent_folders("common.hcl"))
  env    = read_terragrunt_config(find_in_parent_folders("env.hcl"))
}}
{blocks}inputs = {{
  name = "{path}"
  tags = merge(local.common.locals.tags, {{ env = local.env.locals.name }})
{inputs}}}
terraform {{
  source = "${{get_repo_root()}}/modules//module-{module}"
}}
"#
        );
        repo.file(&format!("live/{path}/terragrunt.hcl"), config);
        repo.file(&format!("live/{account}/env.hcl"), format!("locals {{\n  name = \"{account}\"\n}}\n"));
        repo.file(&format!("modules/module-{module}/main.tf"), MAIN_TF);
    }
    repo.branch().touch(&format!("live/{}/terragrunt.hcl", stacks[0].0)).commit();
    settle(&repo);
    repo
}

/// Git re-reads files that are as new as its index, which no real checkout stays for long.
pub fn settle(repo: &Repo) {
    std::thread::sleep(std::time::Duration::from_secs(1));
    repo.git(&["update-index", "-q", "--really-refresh", "--force-write-index"]);
}
