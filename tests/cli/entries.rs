//! The `stacks` entries of the settings: which stacks each form of glob matches, and the forms of `depends_on`.

use serde_json::json;

use crate::repo::Repo;

#[test]
fn every_form_of_glob_finds_its_stacks_among_many_entries() {
    let repo = Repo::new().sketch("dev/net; dev/app; prod/net; prod/eu/app; x[1]; team-a/db");
    let others: String = (0..50).map(|n| format!("- {{match: \"**/app\", watch: other{n}.txt}}\n")).collect();
    for (glob, expected) in [
        ("dev/net", &["dev/net"][..]),
        ("./dev", &["dev/app", "dev/net"]),
        ("prod/**", &["prod/eu/app", "prod/net"]),
        ("**/app", &["dev/app", "prod/eu/app"]),
        ("*/net", &["dev/net", "prod/net"]),
        ("{dev,prod/eu}/app", &["dev/app", "prod/eu/app"]),
        ("[dx]e?/net", &["dev/net"]),
        ("team-*/*", &["team-a/db"]),
        ("x[1]", &["x[1]"]),
    ] {
        repo.settings(&format!("stacks:\n{others}- {{match: \"{glob}\", watch: scripts}}\n"));
        assert_eq!(repo.selected("--changed scripts/deep/run.sh"), expected, "{glob}");
    }
}

#[test]
fn entries_with_the_same_after_list_wait_as_one_group() {
    let repo = Repo::new().sketch("dev/net; prod/net; prod/app");
    repo.settings("stacks: [{match: prod/net, after: dev}, {match: prod/app, after: dev}]");
    let graph = repo.run("graph --format json").ok().json();
    assert_eq!(graph["after"], json!([{"stacks": ["prod/app", "prod/net"], "after": ["dev/net"], "at": ".tgpipe.yml:1"}]));
}
