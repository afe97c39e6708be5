//! Output on a terminal, which `script` provides.

use crate::repo::{BINARY, Repo, Run};
use crate::server::{Reply, Server};

fn on_a_terminal(repo: &Repo, arguments: &str) -> String {
    let mut script = repo.command("script");
    script.args(["--quiet", "--return", "--command", &format!("\"$TGPIPE\" {arguments}"), "/dev/null"]);
    // Without `SHELL`, it uses the login shell, which a service account does not have.
    Run::of(script.env("SHELL", "/bin/sh").env("TGPIPE", BINARY).env("TERM", "xterm")).ok().stdout
}

#[test]
fn a_terminal_gets_colour_unless_it_is_refused() {
    let mut repo = Repo::new();
    repo.stack("vpc", &[]);
    assert!(on_a_terminal(&repo, "layers").contains("\x1b[1m"));
    let plain = on_a_terminal(repo.env("NO_COLOR", "1"), "layers");
    assert!(plain.contains("vpc") && !plain.contains('\x1b'), "{plain:?}");
}

#[test]
fn only_a_terminal_is_shown_progress() {
    let (mut repo, server) = (Repo::new(), Server::start(|_| Reply::new(200, "[]")));
    repo.stack("vpc", &[]).settings("pipeline: {environments: true}").commit();
    repo.env("GITLAB_CI", "true").env("CI_API_V4_URL", &server.url);
    repo.env("CI_PROJECT_ID", "7").env("CI_JOB_TOKEN", "token");
    let generate = "generate --mode apply --output pipeline.yml";

    let shown = on_a_terminal(&repo, generate);
    assert!(
        shown.contains("reading deployments, page 1\x1b[?7h\r\x1b[K"),
        "it is shown, then cleared: {shown:?}"
    );
    assert!(!repo.run(generate).ok().stderr.contains("reading deployments"));
}
