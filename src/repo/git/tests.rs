//! Checks trees and differences against the disk and against git itself, on generated histories.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;
use crate::path::RepoPath;
use crate::repo::tree::{Disk, Kind, Tree};

/// Names that sort differently as files and as directories, and that git quotes.
const NAMES: [&str; 5] = ["a", "a.tf", "a-b", "é \"x\"", "-n\tl"];

#[derive(Clone, Debug)]
enum Edit {
    Write(u8),
    Executable(u8),
    Link(u8),
    Remove,
}

fn edits() -> impl Strategy<Value = Vec<(String, Edit)>> {
    let path =
        prop::collection::vec(prop::sample::select(&NAMES[..]), 1..4).prop_map(|names| names.join("/"));
    let edit = prop_oneof![
        3 => (0..3u8).prop_map(Edit::Write),
        1 => (0..3u8).prop_map(Edit::Executable),
        1 => (0..3u8).prop_map(Edit::Link),
        1 => Just(Edit::Remove),
    ];
    prop::collection::vec((path, edit), 0..12)
}

fn apply(root: &Path, edits: &[(String, Edit)]) {
    for (path, edit) in edits {
        let file = root.join(path);
        let _ = fs::remove_dir_all(&file);
        for place in file.ancestors().take_while(|place| *place != root) {
            let _ = fs::remove_file(place);
        }
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        match edit {
            Edit::Write(size) | Edit::Executable(size) => {
                fs::write(&file, "x\n".repeat((*size).into())).unwrap()
            }
            Edit::Link(target) => symlink(format!("target{target}"), &file).unwrap(),
            Edit::Remove => {}
        }
        if let Edit::Executable(_) = edit {
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
}

fn git(root: &Path, arguments: &str) -> String {
    let mut command = Command::new("git");
    command.current_dir(root).env_clear().env("PATH", std::env::var("PATH").unwrap());
    command.env("GIT_CONFIG_NOSYSTEM", "1").args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
    ]);
    let output = command.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn commit(root: &Path) -> Commit {
    git(root, "add -A");
    git(root, "commit -q --allow-empty -m step");
    Commit::parse(git(root, "rev-parse HEAD").trim()).unwrap()
}

fn open(root: &Path, has_git: bool) -> Repository {
    let search_path = has_git.then(|| std::env::var("PATH").unwrap());
    Repository::open(root, &GitAccess { search_path, ..GitAccess::default() }).unwrap()
}

fn contents(tree: &dyn Tree) -> BTreeMap<RepoPath, (Kind, Vec<u8>)> {
    let (mut files, mut pending) = (BTreeMap::new(), vec![RepoPath::root()]);
    while let Some(directory) = pending.pop() {
        for (name, kind) in tree.list(&directory).unwrap().into_iter().filter(|(name, _)| name != ".git") {
            let path = directory.child(&name);
            match kind {
                Kind::Directory => pending.push(path),
                Kind::File => drop(files.insert(path.clone(), (kind, tree.read(&path).unwrap()))),
                Kind::Link => {
                    drop(files.insert(path.clone(), (kind, tree.link_target(&path).unwrap().into())))
                }
            }
        }
    }
    files
}

fn changes_by_git(root: &Path, base: &Commit) -> Vec<FileChange> {
    let listing = git(root, &format!("diff --name-status --no-renames -z {base} HEAD"));
    let fields: Vec<_> = listing.split_terminator('\0').collect();
    let change = |pair: &[&str]| {
        let kind = match pair[0] {
            "A" => ChangeKind::Added,
            "D" => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        FileChange { path: RepoPath::new(pair[1]).unwrap(), kind }
    };
    let mut changes: Vec<_> = fields.chunks(2).map(change).collect();
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    changes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn trees_match_the_disk_and_changes_match_git(
        [first, committed, staged, unstaged] in [edits(), edits(), edits(), edits()],
        (format, has_git) in prop::sample::select(&[("sha1", false), ("sha1", true), ("sha256", true)][..]),
    ) {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path();
        git(root, &format!("init -q --object-format={format}"));
        apply(root, &first);
        let (base, on_disk) = (commit(root), contents(&Disk::new(root)));
        apply(root, &committed);
        commit(root);
        apply(root, &staged);
        git(root, "add -A");
        apply(root, &unstaged);

        let repository = open(root, has_git);
        prop_assert_eq!(contents(&*repository.tree(&base).unwrap()), on_disk);
        prop_assert_eq!(repository.changes(&base, Against::Head).unwrap(), changes_by_git(root, &base));
        let uncommitted = repository.changes(&base, Against::WorkTree).unwrap();
        commit(root);
        prop_assert_eq!(uncommitted, changes_by_git(root, &base));
    }
}

#[test]
fn an_edited_file_is_paired_with_its_untracked_successor() {
    let scratch = TempDir::new().unwrap();
    let root = scratch.path();
    git(root, "init -q");
    let text: String = (0..20).map(|line| format!("line {line}\n")).collect();
    fs::write(root.join("old"), &text).unwrap();
    fs::write(root.join("gone"), "something\n").unwrap();
    let base = commit(root);
    git(root, "rm -q old gone");
    fs::write(root.join("new"), text + "one more\n").unwrap();
    fs::write(root.join("fresh"), "unlike the others\n").unwrap();
    let repository = open(root, false);
    let changes = repository.changes(&base, Against::WorkTree).unwrap();
    let pairs = repository.renames(&base, Against::WorkTree, &changes).unwrap();
    assert_eq!(pairs, [(RepoPath::new("old").unwrap(), RepoPath::new("new").unwrap())]);
}

#[test]
fn a_command_that_hangs_is_stopped() {
    let mut sleeper = Command::new("sleep");
    sleeper.arg("600").stdout(std::process::Stdio::piped());
    let error =
        command::finish(sleeper, String::new(), &command::within(Duration::from_millis(10))).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
}
