//! `approval: reviewed`: a plan that the merge request showed needs no click, and any other does.

use std::fs;

use crate::code::*;
use crate::gitlab_model::GitLab;
use crate::player::Merge;
use crate::tools::{BOTH, Live, Tools};

/// Applies what is there, and starts a branch.
fn start(live: &Live) -> GitLab<'_> {
    let gitlab = GitLab::hosting(live.settings("pipeline: {approval: reviewed}"));
    gitlab.push().passed();
    live.branch();
    gitlab
}

#[test]
fn a_reviewed_chain_is_applied_with_no_click_though_its_values_were_unknown() {
    for (tools, method) in BOTH.into_iter().zip([Merge::Squash, Merge::FastForward]) {
        let live = Live::new(tools);
        let gitlab = start(live.unit("net", "", REPLACED).unit("db", &uses("net"), KNOWN).unit(
            "app",
            &uses("db"),
            KNOWN,
        ));
        live.input("net", "new");
        gitlab.merge_request().passed();
        gitlab
            .player()
            .without_clicks()
            .merge_by(method)
            .passed()
            .said("plan:app", &["Same as reviewed in !1"]);
        assert_eq!(live.id("app"), live.id("net") + "++");
        assert_eq!(gitlab.requests_for("/repository/commits/"), 2, "once for each push");
    }
}

#[test]
fn whatever_the_review_did_not_see_needs_a_click_and_is_named() {
    let live = Live::new(Tools::Current);
    let (tag, words) =
        (live.outside("tag"), |command: &str| format!("locals {{ command = \"{command}\" }}\n"));
    fs::write(&tag, "one").unwrap();
    for stack in ["same", "drifted", "value", "code", "lineage"] {
        live.unit(stack, "", KNOWN);
    }
    live.unit("removed", "", KNOWN).file("code/words.tf", words("true"));
    let gitlab = start(&live);
    for stack in ["same", "drifted", "lineage"] {
        live.file(&format!("{stack}/more.tf"), ONE_MORE);
    }
    live.file("value/more.tf", format!("resource \"terraform_data\" \"image\" {{ input = file({tag:?}) }}"));
    live.append(".tgpipe.yml", "\ndestroy: [removed]\n");
    live.unit("new", "", KNOWN).remove("removed").file("code/more.tf", running("task", "${local.command}"));
    gitlab.merge_request().passed();

    fs::write(&tag, "two").unwrap();
    let edit_state = |stack, old: &str, new| {
        fs::write(live.state_file(stack), live.state(stack).to_string().replace(old, new))
    };
    edit_state("drifted", "\"start\"", "\"by hand\"").unwrap();
    edit_state("lineage", live.state("lineage")["lineage"].as_str().unwrap(), "another").unwrap();
    live.git(&["switch", "-q", "main"]);
    live.file("code/words.tf", words("touch $HOME/ran"));
    gitlab.push().passed();
    live.git(&["switch", "-q", "change"]);

    let run = gitlab.player().without_clicks().merge().green();
    let waiting =
        ["apply:code", "apply:drifted", "apply:lineage", "apply:new", "apply:value", "destroy:removed"];
    assert_eq!(run.waiting(), waiting);
    run.said("plan:drifted", &["Not in !1: update terraform_data.this"])
        .said("plan:value", &["terraform_data.image"]);
    assert_eq!(
        (live.resources("same"), live.outside("ran").exists()),
        (vec!["more".into(), "this".into()], false)
    );
}

/// A plan does not show the arguments of a provisioner.
#[test]
fn a_variable_that_only_a_provisioner_uses_is_compared_too() {
    let live = Live::new(Tools::Current);
    let gitlab = start(live.unit("app", "inputs = { word = get_env(\"WORD\", \"reviewed\") }", KNOWN));
    live.file("app/more.tf", running("task", "touch $HOME/${var.word}") + "variable \"word\" {}\n");
    gitlab.merge_request().passed();
    let run = gitlab.set("WORD", "other").player().without_clicks().merge().green();
    assert_eq!((run.waiting(), live.outside("other").exists()), (vec!["apply:app"], false));
    run.said("plan:app", &["variables"]);
}

#[test]
fn a_stack_that_was_pending_gets_no_consent_from_another_change() {
    let live = Live::new(Tools::Current);
    let gitlab = start(live.unit("db", "", KNOWN).unit("app", &uses("db"), KNOWN));
    live.git(&["switch", "-q", "main"]);
    live.input("db", "large");
    assert_eq!(gitlab.player().without_clicks().push().waiting(), ["apply:db"]);
    live.git(&["switch", "-q", "change"]);
    live.file("app/more.tf", ONE_MORE);
    gitlab.merge_request().passed();
    assert_eq!(gitlab.player().without_clicks().merge().waiting(), ["apply:db"]);
    assert_eq!(live.id("db"), "start+");
}

#[test]
fn a_review_that_is_outdated_or_cannot_be_read_means_a_click_and_no_failure() {
    let live = Live::new(Tools::Current);
    let gitlab = start(live.unit("net", "", KNOWN));
    let merge_needs_a_click = || {
        assert_eq!(gitlab.merge().passed().said("plan:net", &["Not compared"]).clicked(), ["apply:net"]);
        live.branch();
    };
    live.input("net", "expired");
    fs::remove_dir_all(&gitlab.merge_request().passed().job("report").artifacts).unwrap();
    merge_needs_a_click();

    live.input("net", "an earlier commit's");
    gitlab.merge_request().passed();
    live.commit();
    merge_needs_a_click();

    live.input("net", "refused");
    gitlab.merge_request().passed();
    gitlab.fail("/merge_requests", 403);
    merge_needs_a_click();
}

#[test]
fn a_forced_verdict_applies_nothing_that_was_not_reviewed() {
    let live = Live::new(Tools::Current);
    let gitlab = GitLab::hosting(live.unit("net", "", KNOWN).settings("pipeline: {approval: reviewed}"));
    let run = gitlab.player().without_clicks().with("TGPIPE_VERDICT", "reviewed").push();
    run.failed("apply:net", &["nobody approved"]);
    assert!(!live.state_file("net").exists());
}

#[test]
fn the_second_note_follows_each_stack_whenever_it_is_clicked() {
    let live = Live::new(Tools::Current);
    let stacks = ["applied", "late", "broken", "unchanged"];
    stacks.iter().for_each(|stack| _ = live.unit(stack, "", KNOWN));
    let gitlab = GitLab::hosting(&live).with_access_token();
    gitlab.push().passed();
    live.branch().touch("unchanged/main.tf").file("broken/more.tf", running("fails", "false"));
    live.input("applied", "new").input("late", "new");
    gitlab.merge_request().passed();
    let preview = gitlab.notes(1);
    let line = |stack: &str| {
        let note = &gitlab.notes(1)[1];
        note.lines().find(|line| line.starts_with(&format!("| `{stack}`"))).expect(note).to_owned()
    };

    let run = gitlab.player().skipping("apply:late").merge();
    run.said("plan:late", &["Same as reviewed in !1", "Read it, then run"]);
    for (stack, state) in
        stacks.into_iter().zip(["[applied]", "[waiting for a click]", "[failed]", "[no changes]"])
    {
        let job = run.job(&format!("apply:{stack}")).id;
        assert!(line(stack).contains(state) && line(stack).contains(&format!("/{job})")), "{}", line(stack));
    }
    run.click("apply:late");
    assert!(line("late").contains("[applied]"));
    assert_eq!(gitlab.notes(1)[..1], preview);
}

#[test]
fn a_preview_that_did_not_look_for_pending_stacks_gives_no_consent() {
    let live = Live::new(Tools::Current);
    let gitlab = start(live.unit("net", "", KNOWN));
    live.input("net", "new");
    gitlab.player().generating("--all").merge_request().passed();
    assert_eq!(gitlab.merge().passed().said("plan:net", &["already pending"]).clicked(), ["apply:net"]);
}
