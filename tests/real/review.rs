//! `tgpipe review`, on plans that OpenTofu and Terraform write during the test.

use crate::repo::{Repo, Run};

const TOOLS: [&str; 2] = ["tofu", "terraform"];
const CHAIN: &str = include_str!("../fixtures/plans/chain.tf");

struct Stack {
    repo: Repo,
    tool: &'static str,
}

impl Stack {
    fn applied(tool: &'static str, files: &[(&str, &str)]) -> Self {
        let mut repo = Repo::without_git();
        repo.env("CHECKPOINT_DISABLE", "1");
        for (path, code) in files {
            repo.file(path, code);
        }
        let stack = Self { repo, tool };
        stack.run("init").ok();
        stack.run("apply -auto-approve").ok();
        stack
    }

    fn run(&self, arguments: &str) -> Run {
        Run::of(self.repo.command(self.tool).args(arguments.split_whitespace()))
    }

    fn plan(&self, flags: &str) -> &Repo {
        self.run(&format!("plan -out=tfplan {flags}")).ok();
        self.save("show -json tfplan")
    }

    fn save(&self, arguments: &str) -> &Repo {
        self.repo.file("plan.json", self.run(arguments).ok().stdout)
    }
}

#[test]
fn every_kind_of_change_is_told_apart() {
    for tool in TOOLS {
        let stack = Stack::applied(tool, &[("main.tf", include_str!("../fixtures/plans/before.tf"))]);
        stack.plan("").run("review plan.json").ok().prints(&["No changes to 6 resources"]);
        stack.plan("-destroy").run("review plan.json").exits(1).prints(&["6 to destroy"]);
        stack.repo.file("main.tf", include_str!("../fixtures/plans/after.tf"));
        let run = stack.plan("").run("review plan.json").exits(1).prints(&[
            "1 to create, 1 to update, 1 to replace, 1 to destroy, 1 to move, 1 to import, 1 to forget",
        ]);
        assert!(!run.stdout.contains("secret"));
        stack.repo.settings("review: {allow_destroy: ['*.replaced', '*.destroyed[\"a\"]']}");
        stack.repo.run("review plan.json").ok();
    }
}

#[test]
fn the_tools_other_files_and_a_failed_plan_are_rejected() {
    let failing = "resource \"terraform_data\" \"x\" {\n  lifecycle {\n    precondition {\n      \
        condition = var.size > 1\n      error_message = \"too small\"\n    }\n  }\n}\n";
    for tool in TOOLS {
        let stack = Stack::applied(tool, &[("main.tf", CHAIN)]);
        stack.plan("").run("review tfplan").exits(2).says(&["a binary plan"]);
        stack.repo.run("review terraform.tfstate").exits(2).says(&["a state"]);
        stack.save("show -json").run("review plan.json").exits(2).says(&["a state"]);
        stack.save("plan -json").run("review plan.json").exits(2).says(&["log of `plan -json`"]);
        stack.repo.append("main.tf", failing);
        stack.run("plan -out=tfplan").exits(1);
        stack.save("show -json tfplan").run("review plan.json").exits(2).says(&["a plan that failed"]);
    }
}

#[test]
fn a_deposed_object_is_a_destroy() {
    let code = "variable \"run\" { default = \"true\" }\nresource \"terraform_data\" \"x\" {\n  \
        triggers_replace = var.run\n  provisioner \"local-exec\" { command = var.run }\n  \
        lifecycle { create_before_destroy = true }\n}\n";
    for tool in TOOLS {
        let stack = Stack::applied(tool, &[("main.tf", code)]);
        stack.run("apply -auto-approve -var run=false").exits(1);
        stack.plan("").run("review plan.json").exits(1).prints(&["destroy  terraform_data.x (deposed "]);
    }
}
