//! `.terragrunt-filters` and `.terragrunt-excludes`.

use crate::repo::Repo;

fn sample() -> Repo {
    Repo::new().sketch("net; old; eu/old; eu/app: old")
}

#[test]
fn paths_and_names_leave_units_out() {
    for (file, lines, expected) in [
        ("filters", "!./old", "eu/app eu/old net"),
        ("filters", "\u{feff}# gone\r\n\r\n  ! old \r\n", "eu/app net"),
        ("filters", "!./eu", "eu/app eu/old net old"),
        ("filters", "!**/old", "eu/app net old"),
        ("filters", "./eu/**\n{net}\n!name=a*", "eu/old net"),
        ("filters", "./eu/* | !old | type=unit", "eu/app"),
        ("filters", "!old | !n?t", "eu/app"),
        ("filters", "!./eu/** | old\nnet", "net old"),
        ("excludes", "old", "eu/app net"),
        ("excludes", "eu/*\n./net/", "old"),
    ] {
        let selected = sample().file(&format!(".terragrunt-{file}"), lines).selected("");
        assert_eq!(selected.join(" "), expected, "{lines}");
    }
}

#[test]
fn a_query_that_is_not_followed_stops_an_apply_until_a_comment_accepts_it() {
    for line in ["!reading=a.hcl", "net...", "[main...HEAD]", "!{old", "net\nsource=x"] {
        let repo = sample();
        repo.file(".terragrunt-filters", line)
            .run("generate")
            .ok()
            .says(&["follows only the paths", ".terragrunt-filters:"]);
        assert_eq!(repo.selected("").len(), 4, "{line}");
        repo.refuses("--mode apply", &["follows only the paths", "allow unknown-filter"]);
        let accepted: String =
            line.lines().map(|line| format!("# tgpipe: allow unknown-filter\n{line}\n")).collect();
        assert_eq!(
            repo.file(".terragrunt-filters", accepted).pipeline("--mode apply").stacks("apply").len(),
            4
        );
    }
}

#[test]
fn changes_pass_through_a_unit_that_is_left_out() {
    let repo = sample();
    repo.file(".terragrunt-excludes", "./old").file("eu/.terragrunt-excludes", "app");
    assert_eq!(repo.selected("--changed old/main.tf"), ["eu/app"]);
    repo.run("why old --changed old/main.tf").ok().prints(&[".terragrunt-excludes:1"]);
    repo.file(".terragrunt-filters", "./typo").run("generate").ok().says(&["every stack is left out"]);
}

#[test]
fn a_removal_is_judged_by_the_files_as_they_were() {
    let repo = Repo::new().sketch("net; app; manual");
    repo.file(".terragrunt-filters", "net\napp")
        .branch()
        .remove("app")
        .remove("manual")
        .file(".terragrunt-filters", "net");
    assert_eq!(repo.pipeline("--mode apply --base main").stacks("destroy"), ["app"]);
}
