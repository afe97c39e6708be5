//! Remote sources whose content can differ although their address, or all that was fetched of them, is the same.

use super::*;

#[test]
fn a_stack_whose_source_may_move_is_never_spared() {
    for (query, may_move) in [
        ("", true),
        ("?ref=main", true),
        ("?ref=feature/ABC-123", true),
        ("?ref=release/1.2", true),
        ("?ref=v1", false),
        ("?ref=vpc-1.2.3", false),
        ("?ref=0a1b2c3d", false),
    ] {
        let source = format!("source = \"git::https://git.invalid/a.git{query}\"");
        judge(
            may_move,
            &[
                &[("app/terragrunt.hcl", &format!("terraform {{ {source} }} # «a¦b»"))],
                &[("app/a.tf", &format!("module \"m\" {{ {source} }} # «a¦b»"))],
            ],
        );
    }
}

#[test]
fn a_registry_module_may_move_unless_its_version_is_exact() {
    for (version, may_move) in [("", true), ("version = \"~> 1.0\"", true), ("version = \"1.0.0\"", false)] {
        let call = format!("module \"m\" {{\n source = \"a/b/aws\"\n {version}\n}} # «a¦b»");
        judge(may_move, &[&[("app/a.tf", &call)]]);
    }
}

/// Whether `app` is selected when its source goes from one ref of a catalog to the tag `v2.0`.
fn is_selected_from(catalog: &Repo, old: &str) -> bool {
    let source = format!("git::file://{}//m?ref=«{old}¦v2.0»", catalog.root.display());
    let repo = edited(&[("app/terragrunt.hcl", &format!("terraform {{ source = \"{source}\" }}"))]);
    repo.selected(&format!("{VALUES} --fetch")).contains(&"app".into())
}

#[test]
fn a_branch_that_is_replaced_by_a_tag_may_have_moved_since_it_was_applied() {
    let catalog = Repo::new();
    catalog.file("m/code.tf", "").commit();
    for arguments in [["tag", "v1.0"], ["tag", "v2.0"], ["branch", "release-1.0"]] {
        catalog.git(&arguments);
    }
    assert!(!is_selected_from(&catalog, "v1.0"));
    assert!(is_selected_from(&catalog, "main"));
    assert!(is_selected_from(&catalog, "release-1.0"));
}

#[test]
fn a_new_tag_that_moves_a_submodule_differs() {
    for (second, differs) in [('1', false), ('2', true)] {
        let catalog = Repo::new();
        catalog
            .file("m/code.tf", "locals { a = try(file(\"${path.module}/../vendor/a.txt\"), \"\") }")
            .commit();
        for (tag, digit) in [("v1.0", '1'), ("v2.0", second)] {
            catalog.git(&[
                "update-index",
                "--add",
                "--cacheinfo",
                &format!("160000,{},vendor", digit.to_string().repeat(40)),
            ]);
            catalog.git(&["commit", "-q", "--allow-empty", "-m", tag]);
            catalog.git(&["tag", tag]);
        }
        assert_eq!(is_selected_from(&catalog, "v1.0"), differs);
    }
}

#[test]
fn an_archive_or_an_image_may_move_unless_its_address_has_a_version() {
    for (source, may_move) in [
        ("https://10.0.0.1/latest.zip", true),
        ("s3::https://s3.invalid/modules/vpc.zip", true),
        ("oci://registry.invalid/vpc?tag=latest", true),
        ("https://files.invalid/vpc-1.2.3.tar.gz", false),
        ("https://files.invalid/vpc.zip?checksum=md5:0123456789abcdef", false),
        ("oci://registry.invalid/vpc?tag=1.2.3", false),
    ] {
        judge(
            may_move,
            &[
                &[("app/terragrunt.hcl", &format!("terraform {{ source = \"{source}\" }} # «a¦b»"))],
                &[("app/a.tf", &format!("module \"m\" {{ source = \"{source}\" }} # «a¦b»"))],
            ],
        );
    }
}
