//! What the binary says about itself.

use crate::repo::{Repo, Run};

const COMMANDS: [&str; 11] = [
    "generate",
    "layers",
    "why",
    "graph",
    "lint",
    "init",
    "review",
    "plan",
    "status",
    "completions",
    "schema",
];

#[test]
fn every_command_has_examples() {
    let repo = Repo::without_git();
    repo.run("--help").ok().prints(&COMMANDS).prints(&["Examples:", "Exit status"]);
    for command in COMMANDS {
        repo.run(&format!("{command} --help")).ok().prints(&["Examples:", &format!("tgpipe {command}")]);
    }
}

#[test]
fn each_shell_gets_completions() {
    let repo = Repo::without_git();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        repo.run(&format!("completions {shell}")).ok().prints(&COMMANDS).prints(&["ignore-formatting"]);
    }
    repo.run("completions cmd").exits(2).says(&["bash"]);
}

#[test]
fn bash_completes_a_mode() {
    let repo = Repo::without_git();
    repo.file("tgpipe.bash", repo.run("completions bash").ok().stdout);
    let complete = r#"source tgpipe.bash; COMP_WORDS=(tgpipe generate --mode ap); COMP_CWORD=3
        _tgpipe tgpipe ap --mode; echo "${COMPREPLY[*]}""#;
    assert_eq!(Run::of(repo.command("bash").args(["-c", complete])).ok().stdout, "apply\n");
}
