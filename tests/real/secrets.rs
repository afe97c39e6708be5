//! What travels from a plan job to its apply, and what must not.

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::player::Player;
use crate::tools::{APPLY, BOTH, Live, Tools, holds};

#[test]
fn a_file_that_a_hook_writes_travels_only_if_the_apply_needs_it() {
    for tools in BOTH {
        let live = Live::new(tools);
        let logs_in =
            hook("before_hook \"login\"", "plan apply", "echo \"ticket of $CI_JOB_NAME\" >kubeconfig");
        let builds = hook("before_hook \"build\"", "plan", "echo \"built by $CI_JOB_NAME\" >package.txt");
        let opens = hook("before_hook \"open\"", "plan apply", "echo $VAULT >key.pem");
        let wipes = hook("after_hook \"wipe\"", "plan apply", "rm key.pem");
        let stamps =
            hook("before_hook \"stamp\"", "plan apply", "echo \"hashed by $CI_JOB_NAME\" >hashed.txt");
        let reads = hook("before_hook \"reader\"", "plan", "echo ticket of reader >$HOME/r; cp $HOME/r role");
        let writes = hook("before_hook \"writer\"", "apply", "echo writer >$HOME/w; cp -f $HOME/w role");
        let hides = hook("before_hook \"hide\"", "plan", "echo hidden >.terraform/app.zip");
        let hashed = "resource \"terraform_data\" \"hash\" { input = filesha256(\"hashed.txt\") }";
        let deploys = running(
            "this",
            "cat kubeconfig package.txt hashed.txt key.pem role .terraform/app.zip >$HOME/seen",
        );
        live.unit(
            "app",
            &terraform(&[&logs_in, &builds, &opens, &wipes, &stamps, &reads, &writes, &hides]),
            &(deploys + hashed),
        );

        let run = Player::new(&live).with("VAULT", "made-up-clear-text").play(APPLY).passed();
        assert_eq!(
            live.read("../seen"),
            "ticket of apply:app\nbuilt by plan:app\nhashed by plan:app\nmade-up-clear-text\nwriter\nhidden\n"
        );
        let artifacts = &run.job("plan:app").artifacts;
        assert!(holds(artifacts, "built by plan:app"));
        assert!(!holds(artifacts, "ticket of") && !holds(artifacts, "made-up-clear-text"));
    }
}

#[test]
fn a_plan_that_holds_the_jobs_token_is_not_saved() {
    let live = Live::new(Tools::Current);
    let input = "inputs = { token = get_env(\"CI_JOB_TOKEN\", \"\") }";
    live.unit("saved", input, "variable \"token\" { sensitive = true }");
    live.unit("ephemeral", input, "variable \"token\" { ephemeral = true }");
    live.unit("undeclared", input, KNOWN);
    let gitlab = GitLab::hosting(&live);
    let run = gitlab.push();
    run.failed("plan:saved", &["holds this job's CI_JOB_TOKEN"]);
    run.said("apply:ephemeral", &["ephemeral is up to date"]).said("apply:undeclared", &["Applied the plan"]);
    for (name, job) in &run.jobs {
        let token = crate::gitlab_model::JOB_TOKEN;
        assert!(!holds(&job.artifacts, token) && !job.log.contains(token), "{name}");
    }
}

#[test]
fn the_values_of_flags_are_hidden_when_terragrunt_repeats_a_failed_command() {
    let live = Live::new(Tools::Current);
    let block = r#"extra_arguments "a" {
      commands  = ["plan", "apply"]
      arguments = ["-var", "key=<a&b>made-up-first\r\nmade-up-second\nmade-up", "-var=token=made-up-third"]
    }
"#;
    let variables = "\nvariable \"key\" { sensitive = true }\nvariable \"token\" { ephemeral = true }";
    live.unit("plans", &terraform(&[block]), &format!("output \"a\" {{ value = local.absent }}{variables}"));
    live.unit("applies", &terraform(&[block]), &(running("this", "false") + variables));
    let gitlab = GitLab::hosting(&live);
    let run = gitlab.push();
    for job in ["plan:plans", "apply:applies"] {
        run.failed(job, &["-var key=[hidden] -var=token=[hidden]"]);
        assert!(!run.job(job).log.contains("made-up-"), "{}", run.job(job).log);
    }
    let run = Player::new(&live).with("TG_LOG_FORMAT", "json").play("--all --filter plans");
    run.failed("plan:plans", &["token=[hidden]"]);
    assert!(!run.job("plan:plans").log.contains("made-up-"), "{}", run.job("plan:plans").log);
}
