//! The files that choose the version of the engine and of Terragrunt.

use crate::repo::Repo;

fn two_accounts() -> Repo {
    Repo::new().sketch("live/dev/net; live/dev/app; live/prod/net")
}

#[test]
fn a_version_file_selects_the_stacks_below_it_when_it_is_added_edited_or_deleted() {
    let names = ".terraform-version .opentofu-version .terragrunt-version .tool-versions mise.toml .config/mise.toml \
         mise.ci.toml .config/mise/conf.d/tofu.toml";
    for name in names.split(' ') {
        let (repo, file) = (two_accounts(), format!("live/dev/{name}"));
        for version in [Some("1.9.0"), Some("1.10.0"), None] {
            repo.commit();
            version.map_or_else(|| repo.remove(&file), |version| repo.file(&file, version));
            for flags in ["--base HEAD", "--base HEAD --compare values --dependents outputs"] {
                assert_eq!(
                    repo.selected(flags),
                    ["live/dev/app", "live/dev/net"],
                    "{name} {version:?} {flags}"
                );
            }
        }
    }
}

#[test]
fn a_version_file_may_stand_above_the_project_or_be_a_link() {
    let repo = two_accounts();
    repo.file("live/.tgpipe.yml", "")
        .file("versions/prod", "1")
        .link("live/prod/.terraform-version", "../../versions/prod");
    assert_eq!(repo.selected("live --changed .tool-versions").len(), 3);
    assert_eq!(repo.selected("live --changed versions/prod"), ["live/prod/net"]);
}

#[test]
fn changes_ignore_turns_a_version_file_off() {
    let repo = two_accounts();
    repo.settings("changes: {ignore: [.tool-versions]}").file(".tool-versions", "");
    assert_eq!(repo.selected("--changed .tool-versions"), [""; 0]);
}

#[test]
fn a_link_with_another_name_is_no_version_file() {
    let repo = Repo::new().sketch("live/app");
    repo.file("ci/hooks.yaml", "").link(".pre-commit-config.yaml", "ci/hooks.yaml");
    repo.file("ci/tools.toml", "").link("mise.ci.toml", "ci/tools.toml");
    assert_eq!(repo.selected("--changed ci/hooks.yaml"), [""; 0]);
    assert_eq!(repo.selected("--changed ci/tools.toml"), ["live/app"]);
}
