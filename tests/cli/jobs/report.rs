//! The job `report`: verdicts, Markdown, JUnit and the note.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::review::{MIXED, change, update};
use super::scripted::{plans, scripted};
use crate::player::{Player, Status};
use crate::repo::Repo;
use crate::server::{Reply, Server};

const TOKEN: &str = "made-up-access-token";
const OWN_USER: u64 = 7;

/// The verdict on a stack's line.
#[track_caller]
fn verdict<'r>(report: &'r str, stack: &str) -> &'r str {
    let cells = report.lines().map(|line| Vec::from_iter(line.split(" | ")));
    let row = cells.into_iter().find(|cells| cells.len() == 4 && cells[0].contains(&format!("`{stack}`")));
    row.unwrap_or_else(|| panic!("no {stack} in:\n{report}"))[1].split("&nbsp;").nth(1).unwrap()
}

fn lacks(repo: &Repo, stack: &str, outputs: &[&str]) {
    let uses = outputs.iter().map(|name| format!("dependency.d0.outputs.{name},"));
    repo.append(
        &format!("{stack}/terragrunt.hcl"),
        &format!("feature \"f\" {{ default = [{}] }}\n", String::from_iter(uses)),
    );
    let error = format!(
        "ERROR  Error: Unsupported attribute\nERROR  This object does not have an attribute named \"{}\".\n",
        outputs[0]
    );
    repo.file(&format!("{stack}/error"), error);
}

/// A merge request's notes, one to a page.
struct MergeRequest {
    server: Server,
    notes: Arc<Mutex<Vec<Value>>>,
}

impl MergeRequest {
    fn new() -> Self {
        let notes = Arc::new(Mutex::new(Vec::<Value>::new()));
        let shared = Arc::clone(&notes);
        let server = Server::start(move |request| {
            let mut notes = shared.lock().unwrap();
            let body = || serde_json::from_str::<Value>(&request.body).unwrap()["body"].clone();
            match (&*request.method, request.path.trim_start_matches("/projects/1/merge_requests/5")) {
                _ if request.headers["private-token"] != TOKEN => return Reply::new(401, ""),
                ("GET", "/user") => return Reply::new(200, json!({"id": OWN_USER})),
                ("GET", _) => {
                    let page: usize = request.query["page"].parse().unwrap();
                    let next = if page < notes.len() { (page + 1).to_string() } else { String::new() };
                    return Reply::new(200, json!(Vec::from_iter(notes.get(page - 1))))
                        .header("X-Next-Page", next);
                }
                ("POST", _) => {
                    let id = notes.len();
                    notes.push(json!({"id": id, "author": {"id": OWN_USER}, "body": body()}));
                    // As a gateway may answer, although GitLab has taken it.
                    return Reply::new(502, "");
                }
                (_, path) => notes[path["/notes/".len()..].parse::<usize>().unwrap()]["body"] = body(),
            }
            Reply::new(200, "{}")
        });
        Self { server, notes }
    }

    fn player<'a>(&self, repo: &'a Repo) -> Player<'a> {
        let player = Player::new(repo)
            .with("CI_API_V4_URL", &self.server.url)
            .with("CI_JOB_TOKEN", "made-up-job-token");
        player.with("CI_PROJECT_ID", "1").with("CI_MERGE_REQUEST_IID", "5").with("TGPIPE_GITLAB_TOKEN", TOKEN)
    }

    fn bodies(&self) -> Vec<String> {
        self.notes.lock().unwrap().iter().map(|note| note["body"].as_str().unwrap().to_owned()).collect()
    }
}

#[test]
fn every_verdict_is_shown_and_no_value() {
    let repo = scripted("net; db: net; app: db; cache: net; iam; dns; mail: dns; mixed; quiet: iam", "");
    let base = repo.commit();
    let resized = update(
        "aws_vpc.main",
        json!({"tags": {"team": "old-secret"}}),
        json!({"tags": {"team": "new-secret"}}),
    );
    let published = change("aws_ssm_parameter.a", &["create"]);
    plans(&repo, "net", [resized, published], &[("id", "update"), ("cidr", "create")]);
    for (stack, kind) in [("net", "resource"), ("db", "data")] {
        repo.append(
            &format!("{stack}/main.tf"),
            &format!("{kind} \"aws_ssm_parameter\" \"a\" {{ name = \"/a\" }}\n"),
        );
    }
    plans(&repo, "iam", [change("aws_iam_role.ci", &["create"])], &[("unused", "create")]);
    repo.file("cache/error", "Error: no matching VPC\n\n  with data.aws_vpc.main,\n");
    repo.file("dns/error", "no credentials: log-secret").file("mixed/plan.json", MIXED[0]);
    ["net", "iam", "dns", "mixed"].into_iter().for_each(|stack| _ = repo.touch(&format!("{stack}/main.tf")));
    let run = Player::new(&repo).play(&format!("--base {base}"));
    assert_eq!((run.jobs["plan:cache"].status, run.jobs["report"].status), (Status::Passed, Status::Passed));
    let all = [run.jobs["report"].log.clone(), run.report(), run.artifact("report", "tgpipe-report.xml")]
        .join("\n");
    assert!(!all.contains("-secret") && !all.contains("-value"), "{all}");
    let verdicts = ["dns", "net", "db", "app", "cache", "quiet"].map(|stack| verdict(&all, stack));
    assert_eq!(verdicts, ["failed", "changes", "provisional", "provisional", "deferred", "no changes"]);
    assert_snapshot!(regex::Regex::new(r"jobs/\d+|for `\w{8}`").unwrap().replace_all(&all, "ID"));
}

#[test]
fn a_failed_plan_is_deferred_only_for_a_new_output_that_its_job_was_not_given() {
    for (settings, is_given) in [
        ("", true),
        ("  ordered_plans: false", false),
        ("  limits: {needs: 2}", true),
        ("  limits: {jobs: 4}", false),
    ] {
        let repo = scripted("net; x; y; new: net x y; misspelt: net; both: net; unrelated: x", settings);
        repo.append("net/main.tf", "output \"cidr\" { value = 1 }\n");
        plans(&repo, "net", [], &[("cidr", "create")]);
        let failures = [
            ("new", &["cidr"][..]),
            ("misspelt", &["cdir"]),
            ("both", &["cidr", "idd"]),
            ("unrelated", &["cidr"]),
        ];
        failures.iter().for_each(|(stack, outputs)| lacks(&repo, stack, outputs));
        let run = Player::new(&repo).play("");
        let passes = |stack: &str| {
            run.jobs.get(&format!("plan:{stack}")).is_some_and(|job| job.status == Status::Passed)
        };
        assert_eq!(failures.map(|(stack, _)| passes(stack)), [!is_given, false, false, false], "{settings}");
    }
}

#[test]
fn a_damaged_missing_or_foreign_result_is_never_no_changes() {
    let repo = scripted("net", "");
    let result = |checkout: &Path| {
        fs::read_dir(checkout.join(".tgpipe/results")).unwrap().next().unwrap().unwrap().path()
    };
    let edit = |file: &Path, place: &str, new: Value| {
        let mut stored: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        *stored.pointer_mut(place).unwrap() = new;
        fs::write(file, stored.to_string()).unwrap()
    };
    type Fault<'f> = &'f dyn Fn(&Path);
    let faults: [(&str, Fault); 7] = [
        ("missing", &|file| fs::remove_file(file).unwrap()),
        ("damaged", &|file| fs::write(file, "").unwrap()),
        ("damaged", &|file| edit(file, "/outcome", json!({}))),
        ("foreign", &|file| edit(file, "/key", json!("a".repeat(32)))),
        ("foreign", &|file| edit(file, "/origin/run", json!(999_999))),
        ("foreign", &|file| edit(file, "/origin/commit", json!("a".repeat(40)))),
        ("foreign", &|file| fs::rename(file, file.with_file_name("other.json")).unwrap()),
    ];
    for (word, fault) in faults {
        let run = Player::new(&repo)
            .meddling(|name, checkout| {
                if name == "report" {
                    fault(&result(checkout))
                }
            })
            .play("");
        let report = run.failed("report", &["1 plan left no result"]).report();
        assert!(report.contains(word) && !report.to_lowercase().contains("no changes"), "{report}");
    }
}

#[test]
fn text_from_the_repository_stays_text() {
    let stack = "@all `x` | #1 <b>";
    let repo = scripted(stack, "");
    let addresses = ["a.b[\"\n/merge\n```\n@all\"]", "a.c[\"`@all` <!-- tgpipe -->\"]"];
    plans(&repo, stack, addresses.map(|address| change(address, &["delete"])), &[]);
    let base = repo.commit();
    repo.touch(&format!("{stack}/main.tf"));
    let report = Player::new(&repo).play(&format!("--base {base}")).passed().report();
    let outside_code =
        regex::Regex::new("(?s)```diff\n.*?\n```\n|`[^`\n]*`").unwrap().replace_all(&report, "");
    assert!(!outside_code.contains(['@', '#', '`']) && !outside_code.contains("<b>"), "{report}");
    assert!(report.lines().all(|line| !line.starts_with('/')) && !report.contains("<!--"), "{report}");
}

#[test]
fn one_note_is_kept_and_only_by_the_newest_pipeline() {
    let (mut repo, merge_request) = (scripted("net", ""), MergeRequest::new());
    let mut propose = |pipeline: &str, address: &str, flags: &str| {
        plans(repo.env("CI_PIPELINE_ID", pipeline), "net", [change(address, &["create"])], &[]);
        merge_request.player(&repo).play(flags).passed();
        merge_request.bodies()
    };
    assert!(propose("9", "a.none", "--changed unread").is_empty());
    let first = propose("10", "a.first", "").remove(0);
    // Someone else's copy of it comes first.
    *merge_request.notes.lock().unwrap() = vec![
        json!({"id": 0, "author": {"id": 1}, "body": first}),
        json!({"id": 1, "author": {"id": OWN_USER}, "body": first}),
    ];
    let second = propose("12", "a.second", "");
    assert!(second.len() == 2 && second[0] == first && second[1].contains("a.second"), "{second:?}");
    assert_eq!(propose("11", "a.older", ""), second);
    assert!(propose("13", "a.none", "--changed unread")[1].starts_with("**No stack is affected.**"));
}

#[test]
fn a_note_that_cannot_be_posted_is_a_warning_without_the_token() {
    let (repo, merge_request) = (scripted("net", ""), MergeRequest::new());
    let run = merge_request.player(&repo).with("TGPIPE_GITLAB_TOKEN", "expired-token").play("").passed();
    run.said("report", &["warning", "cannot post the note", "401"]);
    assert!(!run.jobs["report"].log.contains("expired-token"));
}

#[test]
fn a_split_run_has_a_report_for_each_part_and_one_note_with_the_changes_first() {
    let sketch = Vec::from_iter((10..28).map(|number| format!("s{number}"))).join(";") + "; user: s10";
    let (mut repo, merge_request) = (scripted(&sketch, "  limits: {jobs: 12}"), MergeRequest::new());
    plans(repo.env("CI_PIPELINE_ID", "1"), "s12", [change("a.b", &["create"])], &[]);
    plans(&repo, "s27", [change("a.b", &["delete"])], &[]);
    let run = merge_request.player(&repo).play("").passed();
    let parts = ["part-1", "part-2"].map(|part| run.artifact(&format!("{part}/report"), "tgpipe-report.md"));
    assert_eq!([verdict(&parts[0], "s12"), verdict(&parts[1], "user")], ["changes", "provisional"]);
    let [note] = &merge_request.bodies()[..] else { panic!("not one note") };
    let first_screen = note.split("<details>").next().unwrap();
    assert!(first_screen.starts_with("**2 of 19 stacks change: 1 to create, 1 to destroy.**\n"), "{note}");
    assert_eq!((first_screen.matches("\n| [").count(), verdict(note, "user")), (2, "no changes"));
}

#[test]
fn a_huge_report_is_cut_to_fit_a_note() {
    let stacks = Vec::from_iter((0..32).map(|number| format!("s{number}")));
    let (repo, merge_request) = (scripted(&stacks.join(";"), ""), MergeRequest::new());
    let changes =
        Vec::from_iter((0..110).map(|number| change(&format!("a.{}{number}", "b".repeat(300)), &["create"])));
    stacks.iter().for_each(|stack| plans(&repo, stack, changes.clone(), &[]));
    let report = merge_request.player(&repo).play("").passed().report();
    let note = merge_request.bodies().remove(0);
    assert!(report.len() > 1_000_000 && note.len() < 1_000_000 && note.contains("and 100 more"));
    assert!(stacks.iter().all(|stack| verdict(&note, stack) == "changes"));
}
