//! The second note, which says what became of a merged merge request.

use super::world::world;
use crate::gitlab_model::{BOT, GitLab, Note, job_url, next_id};
use crate::player::Player;
use crate::server::Reply;

/// Asserts that the second note gives a stack this state, linked to that job.
#[track_caller]
fn assert_line(gitlab: &GitLab, run: &Player, state: &str, job: &str) {
    let [_, note] = &gitlab.notes(1)[..] else { panic!("{:#?}", gitlab.notes(1)) };
    let stack = format!("| `{}`", job.split_once(':').unwrap().1);
    let link = format!("[{state}]({})", job_url(run.job(job).id));
    assert!(
        note.lines().any(|line| line.starts_with(&stack) && line.contains(&link)),
        "no {link} for {job}:\n{note}"
    );
}

#[test]
fn each_stack_has_its_state_and_a_link_to_its_job_whatever_the_order_of_the_clicks() {
    let repo = world("net; dns; quiet; old");
    let gitlab = GitLab::hosting(&repo).with_access_token();
    gitlab.deploy("net dns quiet old");
    repo.branch().resize("net", 2).resize("dns", 2).touch("quiet/main.tf").remove("old");
    gitlab.merge_request().passed();
    let preview = gitlab.notes(1).remove(0);
    repo.tamper_with("net");
    let run = gitlab.player().without_clicks().merge().green();
    for job in ["apply:net", "apply:dns", "destroy:old"] {
        assert_line(&gitlab, &run, "waiting for a click", job);
    }
    assert_line(&gitlab, &run, "no changes", "apply:quiet");
    assert!(gitlab.notes(1)[1].lines().any(|line| line.starts_with("| `net`")
        && !line.contains("Same as reviewed")
        && line.contains("!1")));

    repo.failing(&["dns"]);
    let run = run.click("destroy:old").click("apply:dns").click("apply:net");
    for (state, job) in [("applied", "destroy:old"), ("failed", "apply:dns"), ("applied", "apply:net")] {
        assert_line(&gitlab, &run, state, job);
    }
    repo.failing(&[]);
    let run = run.retry("plan:dns").retry("run:dns").click_the_rest().passed();
    assert_line(&gitlab, &run, "applied", "apply:dns");
    assert!(gitlab.notes(1)[1].starts_with("**After the merge: 3 applied"), "{}", gitlab.notes(1)[1]);
    assert_eq!(gitlab.notes(1)[0], preview);
}

#[test]
fn a_note_that_is_refused_is_a_warning_with_the_real_cause_and_the_next_job_makes_up_for_it() {
    let repo = world("net");
    let gitlab = GitLab::hosting(&repo).with_access_token();
    repo.settings("pipeline: {approval: each}");
    gitlab.deploy("net");
    repo.branch().resize("net", 2);
    gitlab.merge_request().passed();
    gitlab.fail("/notes", 403);
    let mut run = gitlab.player().without_clicks().merge().green();
    run.said("plan:net", &["warning: cannot post the note", "TGPIPE_GITLAB_TOKEN"]);
    for (status, cause) in [(413, "larger than"), (429, "limiting the rate"), (503, "down or busy")] {
        gitlab.recover().fail("/notes", status).set("TGPIPE_HTTP_TIMEOUT", "1");
        run = run.retry("plan:net").green();
        assert!(!run.said("plan:net", &[cause]).job("plan:net").log.contains("TGPIPE_GITLAB_TOKEN"));
    }
    gitlab.recover().set("TGPIPE_HTTP_TIMEOUT", "15");
    let run = run.click("apply:net").passed();
    assert_line(&gitlab, &run, "applied", "apply:net");
}

#[test]
fn a_line_that_another_job_wrote_over_is_written_again_and_two_notes_become_one() {
    let repo = world("net; dns");
    let gitlab = GitLab::hosting(&repo).with_access_token();
    gitlab.deploy("net dns");
    repo.branch().resize("net", 2).resize("dns", 2);
    gitlab.merge_request().passed();
    // An older GitLab refuses the job's token here, and the access token is tried next.
    gitlab.spoil("/repository/commits/", Reply::new(401, ""), 1);
    let run = gitlab.player().without_clicks().merge().green();
    let before = gitlab.notes(1).remove(1);

    // To the job, an edit that is accepted and then gone is one that another job wrote over.
    gitlab.spoil("/notes/", Reply::new(200, "{}"), 1);
    let run = run.click("apply:net");
    assert_line(&gitlab, &run, "applied", "apply:net");

    gitlab.records().notes.push(Note { id: next_id(), merge_request: 1, author: BOT, body: before });
    let run = run.click("apply:dns").passed();
    ["apply:net", "apply:dns"].into_iter().for_each(|job| assert_line(&gitlab, &run, "applied", job));
}
