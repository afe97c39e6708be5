//! YAML that Terragrunt reads although the specification does not allow it, or a parser's limits would not.

use crate::repo::Repo;

/// `shop` depends on the stack that `upstream` names in this YAML.
fn reading(yaml: &str) -> Repo {
    let repo = Repo::new().sketch("net");
    repo.config("shop", r#"dependencies { paths = ["../${yamldecode(file("env.yaml")).upstream}"] }"#);
    repo.file("shop/env.yaml", yaml);
    repo
}

#[test]
fn aliases_may_be_many() {
    for alias in ["*base", "{<<: *base, more: 1}", "[*name, *base]"] {
        let uses: String = (0..500).map(|nth| format!("key{nth}: {alias}\n")).collect();
        let yaml = format!("name: &name net\nbase: &base {{a: [1, 2]}}\n{uses}upstream: *name\n");
        assert_eq!(reading(&yaml).edges("dependencies"), ["shop -> net"], "{alias}");
    }
}

#[test]
fn the_settings_may_use_one_anchor_for_every_stack() {
    let entries = "- {match: net, job: *shared}\n".repeat(300);
    let repo = Repo::new().sketch("net");
    repo.settings(&format!("stacks:\n- {{match: net, job: &shared {{tags: [large]}}}}\n{entries}"));
    assert_eq!(repo.pipeline("").job("plan:net")["tags"][0], "large");
}

#[test]
fn a_comment_needs_no_space_after_a_quote_or_a_bracket() {
    for yaml in [
        "owner: \"wéb\"# ask\nupstream: 'net'# them\n",
        "a: [1,# one\n 2]# two\nb: {c: \"#\"}#\nupstream: \"net\"#",
        "a: |# text\n  \"x\"# kept\r\nupstream: \"net\"#\r\n",
    ] {
        assert_eq!(reading(yaml).edges("dependencies"), ["shop -> net"], "{yaml}");
    }
    let repo = reading("a: \"x\"# gone\nupstream: \"n'#\"# gone\n").sketch("n'#");
    assert_eq!(repo.edges("dependencies"), ["shop -> n'#"]);
}

#[test]
fn yaml_that_cannot_be_read_is_explained_without_its_values() {
    for (yaml, why) in [
        ("upstream: hidden\na:\n\tb: 1", "(line 3, column "),
        ("upstream: hidden\na: \"open", "(line 2, column 4: unclosed quote"),
        ("upstream: hidden\n\na: !Ref b", "(line 3: this tag is not supported)"),
    ] {
        let run = reading(yaml)
            .refuses("", &["`yamldecode()` of text that cannot be read", why, "shop/terragrunt.hcl:1"]);
        assert!(!run.stderr.contains("hidden"));
    }
}
