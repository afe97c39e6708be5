//! What a team does on GitLab, and the parent pipeline that each of those starts.
//!
//! ```text
//! let gitlab = GitLab::hosting(&repo);
//! gitlab.push().passed();                                    // Commits on `main`, and clicks every job.
//! repo.branch().touch("net/main.tf");
//! gitlab.merge_request().passed();                           // Commits on the branch; the first is !1.
//! let run = gitlab.player().skipping("apply:net").merge();   // `main` is checked out afterwards.
//! gitlab.schedule().said("drift-report", &["1 pending"]);
//! run.click("apply:net").retry("apply:net");
//! ```
//!
//! The parent's jobs are `detect-changes` and `run-stacks`.

use serde_json::json;

use super::{Player, Variables, variables};
use crate::generated::Pipeline;
use crate::gitlab_model::{GitLab, MergeRequest};

const CHILD_FILE: &str = "tgpipe-pipeline.yml";

#[derive(Clone, Copy, Debug)]
pub enum Merge {
    Commit,
    Squash,
    FastForward,
}

impl<'a> GitLab<'a> {
    pub fn player(&'a self) -> Player<'a> {
        Player { gitlab: Some(self), ..Player::new(self.repo) }
    }

    pub fn push(&'a self) -> Player<'a> {
        self.player().push()
    }

    pub fn merge_request(&'a self) -> Player<'a> {
        self.player().merge_request()
    }

    pub fn merge(&'a self) -> Player<'a> {
        self.player().merge()
    }

    pub fn schedule(&'a self) -> Player<'a> {
        self.player().schedule()
    }
}

impl Player<'_> {
    /// Gives `tgpipe generate` a directory or more flags.
    pub fn generating(self, flags: &str) -> Self {
        Self { flags: flags.into(), ..self }
    }

    /// Plays this `.gitlab-ci.yml` as the parent pipeline.
    pub fn with_parent(self, text: &str) -> Self {
        Self { parent: Some(text.into()), ..self }
    }

    /// Commits everything on `main`, and plays the pipeline of that push.
    #[track_caller]
    pub fn push(self) -> Self {
        assert_eq!(self.branch(), "main", "only a merge request runs for another branch");
        self.repo.commit();
        let before = self.repo.git(&["log", "-1", "--format=%P"]);
        self.after_push(if before.is_empty() { "0".repeat(40) } else { before })
    }

    /// Commits everything on the branch that is checked out, and plays the pipeline of its merge request.
    #[track_caller]
    pub fn merge_request(self) -> Self {
        let (branch, commit, gitlab) = (self.branch(), self.repo.commit(), self.gitlab.unwrap());
        let place = self.open_request(&branch);
        let event = variables([
            ("CI_PIPELINE_SOURCE", "merge_request_event"),
            ("CI_COMMIT_REF_NAME", &branch),
            ("CI_COMMIT_SHA", &commit),
            ("CI_MERGE_REQUEST_ID", &(place + 1001).to_string()),
            ("CI_MERGE_REQUEST_IID", &(place + 1).to_string()),
            ("CI_MERGE_REQUEST_PROJECT_ID", "1"),
            ("CI_MERGE_REQUEST_EVENT_TYPE", "detached"),
            ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", &self.repo.git(&["merge-base", "main", "HEAD"])),
        ]);
        let run = self.start(event, "plan");
        gitlab.records().merge_requests[place].last_pipeline = Some(run.pipelines[0].id);
        run
    }

    #[track_caller]
    pub fn merge(self) -> Self {
        self.merge_by(Merge::Commit)
    }

    /// Merges the branch that is checked out and deletes it, and plays the pipeline of that push to `main`.
    #[track_caller]
    pub fn merge_by(self, method: Merge) -> Self {
        let (repo, branch) = (self.repo, self.branch());
        let (place, before) = (self.open_request(&branch), repo.git(&["rev-parse", "main"]));
        repo.git(&["switch", "-q", "main"]);
        match method {
            Merge::Commit => repo.git(&["merge", "-q", "--no-ff", "-m", "Merge", &branch]),
            Merge::FastForward => repo.git(&["merge", "-q", "--ff-only", &branch]),
            Merge::Squash => {
                repo.git(&["merge", "-q", "--squash", &branch])
                    + &repo.git(&["commit", "-q", "--allow-empty", "-m", "Squash"])
            }
        };
        repo.git(&["branch", "-q", "-D", &branch]);
        let tip = Some(repo.git(&["rev-parse", "HEAD"]));
        {
            let request = &mut self.gitlab.unwrap().records().merge_requests[place];
            request.merge_commit = tip.clone().filter(|_| matches!(method, Merge::Commit));
            request.squash_commit = tip.clone().filter(|_| matches!(method, Merge::Squash));
            request.merged_as = tip;
        }
        self.after_push(before)
    }

    /// Plays the pipeline of a schedule on `main`, which checks for drift.
    pub fn schedule(self) -> Self {
        self.on_main("schedule", "0".repeat(40), "drift")
    }

    /// Plays a pipeline that someone starts on `main`, for these stacks. With none, it selects as a push does.
    pub fn by_hand(self, stacks: &str) -> Self {
        self.with("TGPIPE_STACKS", stacks).on_main("web", "0".repeat(40), "apply")
    }

    /// The pipeline that `detect-changes` wrote.
    #[track_caller]
    pub fn generated(&self) -> Pipeline {
        Pipeline::parse(&self.artifact("detect-changes", CHILD_FILE))
    }

    fn branch(&self) -> String {
        self.repo.git(&["branch", "--show-current"])
    }

    /// The place of the branch's merge request, which now has the branch's last commit. It is opened if need be.
    #[track_caller]
    fn open_request(&self, branch: &str) -> usize {
        assert_ne!(branch, "main", "a merge request needs a branch");
        let requests = &mut self.gitlab.unwrap().records().merge_requests;
        let open = requests.iter().position(|it| it.branch == branch && it.merged_as.is_none());
        let place = open.unwrap_or(requests.len());
        requests.extend(open.is_none().then(|| MergeRequest { branch: branch.into(), ..Default::default() }));
        requests[place].commit = self.repo.git(&["rev-parse", branch]);
        place
    }

    fn after_push(self, before: String) -> Self {
        self.on_main("push", before, "apply")
    }

    fn on_main(self, source: &str, before: String, mode: &str) -> Self {
        let mut event = self.on_branch("main");
        event.extend(variables([("CI_PIPELINE_SOURCE", source), ("CI_COMMIT_BEFORE_SHA", &before)]));
        self.start(event, mode)
    }

    fn start(mut self, event: Variables, mode: &str) -> Self {
        let command = format!("tgpipe generate {} --mode {mode} --output {CHILD_FILE}", self.flags);
        let usual = json!({
            "detect-changes": {"stage": "test", "script": [command], "artifacts": {"paths": [CHILD_FILE]}},
            "run-stacks": {"stage": "deploy", "trigger": {"include": [{"artifact": CHILD_FILE, "job": "detect-changes"}]}},
        });
        let parent = Pipeline::parent(&self.parent.take().unwrap_or(usual.to_string()));
        self.event = event;
        self.create(parent, Variables::new(), "");
        self.go_on()
    }
}
