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
