//! Terragrunt 1.0 silently ignores an `autoinclude` file unless an experiment is on.

use crate::repo::{Repo, Run};
use crate::tools::{Live, Tools};

#[test]
fn a_plan_follows_an_autoinclude_that_only_a_remote_source_has() {
    let catalog = Repo::new();
    catalog.file("unit/terragrunt.hcl", "inputs = { x = \"plain\" }\n");
    catalog.file(
        "unit/main.tf",
        "variable \"x\" {}\nresource \"terraform_data\" \"a\" { for_each = toset([var.x]) }\n",
    );
    catalog.commit();
    let live = Live::new(Tools::Current);
    let source = format!("git::file://{}//unit?ref=main", catalog.root.display());
    live.file("terragrunt.stack.hcl", format!("unit \"a\" {{\n source = \"{source}\"\n path = \"a\"\n}}\n"))
        .commit();
    Run::of(live.command("terragrunt").args(["stack", "generate"])).ok();
    // The selection sees the unit as it was generated above, and the plan generates it again.
    catalog.file("unit/terragrunt.autoinclude.hcl", "inputs = { x = \"included\" }\n").commit();
    let report = live.run("plan --all --format json").ok().json();
    assert_eq!(report["stacks"][0]["changes"][0]["address"], "terraform_data.a[\"included\"]");
}
