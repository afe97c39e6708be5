//! The rule `unstable-archive`.

use crate::lint_rules::found;
use crate::repo::Repo;

fn packing(directory: &str, more: &str) -> Repo {
    let repo = Repo::new();
    repo.config("app", "terraform { source = \"../modules//fn\" }\ninputs = { root = get_repo_root() }");
    let block = format!(
        "variable \"root\" {{}}\ndata \"archive_file\" \"z\" {{\n source_dir = {directory}\n {more}\n}}"
    );
    repo.file("modules/fn/main.tf", block);
    for file in
        ["modules/fn/src/lib/a.py", "modules/fn/flat/a.py", "modules/shared/a.py", "app/own/a.py", "src/a.py"]
    {
        repo.file(file, "");
    }
    repo
}

#[test]
fn an_archive_of_a_directory_that_terragrunt_copies_must_exclude_the_manifests() {
    for (directory, more, is_found) in [
        (r#""${path.module}/src""#, "", true),
        (r#""own""#, "", true),
        (r#""${path.module}/../shared""#, "", true),
        (r#"abspath("${path.module}/src")"#, "", true),
        ("var.root", "", true),
        (r#""src""#, r#"excludes = ["*.pyc"]"#, true),
        (r#""src""#, r#"excludes = [".terragrunt-source-manifest"]"#, true),
        (r#""flat""#, r#"excludes = [".terragrunt-source-manifest"]"#, false),
        (r#""src""#, r#"excludes = ["**/.terragrunt-*"]"#, false),
        (r#""src""#, "count = 0", false),
        (r#""${var.root}/src""#, "", false),
        (r#""${path.module}/built-by-a-hook""#, "", false),
    ] {
        assert_eq!(
            found(&packing(directory, more), "unstable-archive", "").len(),
            usize::from(is_found),
            "{directory} {more}"
        );
    }
}

#[test]
fn the_finding_gives_the_line_and_does_not_fail_the_gate() {
    packing("\"src\"", "").run("lint").ok().prints(&[r#"add `excludes = ["**/.terragrunt-*"]`"#]);
    packing("path.module", "").run("lint").ok().prints(&["holds neither the stack nor its module"]);
}
