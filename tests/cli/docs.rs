//! The commands and settings in the documentation work as written.

use std::fs;
use std::path::{Path, PathBuf};

use crate::repo::{BINARY, Repo, Run};

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The fenced blocks of one language, in the README and the pages under `docs`.
fn blocks(language: &str) -> Vec<String> {
    let pages = fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> =
        pages.filter(|page| page.extension().is_some_and(|ending| ending == "md")).collect();
    let texts =
        pages.into_iter().chain([project().join("README.md")]).map(|page| fs::read_to_string(page).unwrap());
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

fn sample() -> Repo {
    let repo = Repo::with_backend().sketch("global/iam; live/prod/vpc; live/prod/app: live/prod/vpc");
    repo.commit();
    repo.git(&["update-ref", "refs/remotes/origin/main", "HEAD"]);
    repo
}

#[test]
fn every_command_runs() {
    let blocks = blocks("sh");
    let commands: Vec<_> =
        blocks.iter().flat_map(|block| block.lines()).filter(|line| line.starts_with("tgpipe ")).collect();
    assert!(commands.len() > 10);
    commands.into_iter().for_each(|command| _ = shell(&sample(), command).ok());
}

#[test]
fn every_example_of_settings_is_read() {
    let keys = ["exclude:", "changes:", "pipeline:", "stacks:", "lint:", "review:", "drift:", "moved:"];
    let examples: Vec<_> = blocks("yaml")
        .into_iter()
        .filter(|block| block.lines().any(|line| keys.iter().any(|key| line.starts_with(key))))
        .collect();
    assert!(examples.len() > 5);
    examples.iter().for_each(|example| _ = sample().settings(example).run("graph").ok());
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

/// That page's include is run with the real tools.
#[test]
fn the_readme_leads_with_the_include_of_the_components_page() {
    let first = |page: &'static str| page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(first(include_str!("../../README.md")), first(include_str!("../../docs/component.md")));
}
