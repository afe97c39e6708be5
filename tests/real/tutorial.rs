//! docs/tutorial.md, run as it is written.

use std::fs;

use crate::repo::Run;
use crate::server::{Reply, Server};
use crate::tools::{Live, Tools};

#[test]
fn the_tutorial_goes_from_an_empty_directory_to_an_applied_change() {
    let page = include_str!("../../docs/tutorial.md");
    let blocks = |fence| page.split(fence).skip(1).map(|rest: &str| rest.split("```").next().unwrap());
    let mut live = Live::new(Tools::Current);
    fs::write(live.outside(".gitconfig"), "[user]\nname = test\nemail = test@example.com\n").unwrap();
    let empty = live.outside("empty");
    fs::create_dir(&empty).unwrap();
    live.root = empty;
    // The default API of gitlab-ci-local is the public GitLab. Should a job ask it, the request ends on loopback.
    let proxy = Server::start(|_| Reply::new(404, ""));
    live.env("https_proxy", &proxy.url);

    let script = String::from_iter(blocks("```bash\n"));
    let run = Run::of(live.command("bash").args(["-euc", &script])).ok();
    let mut printed = run.stdout.as_str();
    // What the page shows starts a line of the output, in the page's order.
    for shown in blocks("```text\n").map(|block| format!("\n{}", block.trim_end())) {
        printed = printed.split_once(&shown).unwrap_or_else(|| panic!("no {shown:?} in:\n{}", run.stdout)).1;
    }
    assert!(blocks("```text\n").count() > 2);
    assert!(proxy.requests().is_empty());
}
