//! The examples, applied from empty state through their generated pipelines.

use crate::gitlab_model::GitLab;
use crate::tools::Live;

#[test]
fn two_accounts_applies_whole_and_settles() {
    let live = Live::example("two-accounts");
    GitLab::hosting(&live).push().passed();

    let stacks = live.selected("--all");
    assert_eq!(stacks.len(), 19);
    for stack in &stacks {
        assert!(!live.state(stack).to_string().contains("mock"), "{stack} holds a mock output");
    }
    let state = |stack| live.state(&format!("environments/common-ou/{stack}"));
    let sonarqube = state("06-applications/sonarqube")["outputs"]["id"]["value"].to_string();
    for reader in ["01-network-security", "09-load-balancing"] {
        assert!(state(reader).to_string().contains(&sonarqube), "{reader} has not read SonarQube");
    }
}

#[test]
fn stack_file_applies_whole() {
    let live = Live::example("stack-file");
    GitLab::hosting(&live).push().passed();
    assert_eq!(live.route("live/shop/app"), "10.0.0.0/16/shop-database/shop-app");
}
