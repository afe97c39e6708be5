//! The commands and settings in the documentation work as written.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::gitlab_model::{ACCESS_TOKEN, GitLab};
use crate::records::world::world;
use crate::repo::{BINARY, Repo, Run};

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The fenced blocks of one language, in the README and the pages under `docs`.
fn blocks(language: &str) -> Vec<String> {
    let pages = WalkDir::new(project().join("docs")).sort_by_file_name().into_iter();
    let pages = pages.map(|entry| entry.unwrap().into_path());
    let pages = pages.filter(|page| page.extension().is_some_and(|ending| ending == "md"));
    let texts = pages.chain([project().join("README.md")]).map(|page| fs::read_to_string(page).unwrap());
    let fence = format!("```{language}\n");
    let inside = |text: String| {
        Vec::from_iter(text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()))
    };
    texts.flat_map(inside).collect()
}

fn shell(repo: &Repo, script: &str) -> Run {
    let script = format!("tgpipe() {{ \"$0\" \"$@\"; }}; set -e\n{script}");
    Run::of(repo.command("sh").args(["-c", &script, BINARY]))
}

const STACKS: &str =
    "global/iam; live/dev/app; live/prod/network; live/prod/certificates; live/prod/app: live/prod/network";

#[test]
fn every_command_runs() {
    let blocks = blocks("sh");
    let lines = blocks.iter().flat_map(|block| block.lines()).map(str::trim);
    let commands = Vec::from_iter(lines.filter(|line| line.starts_with("tgpipe ")));
    assert!(commands.len() > 20);
    for command in commands {
        let repo = world(STACKS);
        let gitlab = GitLab::hosting(&repo);
        repo.git(&["remote", "add", "origin", &format!("{}/group/project.git", gitlab.server.url)]);
        repo.git(&["update-ref", "refs/remotes/origin/main", &repo.commit()]);
        repo.resize("live/prod/app", 2);
        shell(&repo, &format!("export TGPIPE_GITLAB_TOKEN={ACCESS_TOKEN}\n{command}")).ok();
    }
}

#[test]
fn every_example_of_settings_is_read() {
    let repo = Repo::with_backend().sketch(STACKS).sketch("app; network");
    let schema = repo.run("schema").ok().json();
    let is_setting =
        |line: &str| line.split_once(':').is_some_and(|(key, _)| schema["properties"].get(key).is_some());
    let examples = Vec::from_iter(blocks("yaml").into_iter().filter(|block| block.lines().any(is_setting)));
    assert!(examples.len() > 20);
    for example in examples {
        let run = repo.settings(&example).run("graph");
        assert_eq!(run.code, Some(0), "{example}\n{}", run.stderr);
    }
}

#[test]
fn the_readme_shows_what_the_example_gives() {
    let repo = Repo::new();
    Run::of(repo.command("cp").arg("-R").arg(project().join("examples")).arg(".")).ok();
    let session =
        blocks("console").into_iter().find(|block| block.contains("tgpipe layers --changed")).unwrap();
    let (commands, output): (Vec<_>, Vec<_>) = session.lines().partition(|line| line.starts_with("$ "));
    assert_eq!(
        shell(&repo, &commands.join("\n").replace("$ ", "")).ok().stdout.trim_end(),
        output.join("\n")
    );
    let first = blocks("sh")
        .iter()
        .find_map(|block| Some(block.strip_prefix("cargo run -- ")?.lines().next()?.to_owned()));
    repo.run(&first.unwrap()).ok().says(&["19 of 19 stacks in 6 layers"]);
}

#[test]
fn every_include_of_the_component_names_this_version() {
    let blocks = blocks("yaml").concat();
    let includes = Vec::from_iter(blocks.lines().filter(|line| line.contains("/pipeline@")));
    assert!(!includes.is_empty());
    includes.iter().for_each(|line| assert!(line.ends_with(env!("CARGO_PKG_VERSION")), "{line}"));
}
