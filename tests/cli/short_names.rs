//! A stack can be named as its jobs and the notes name it.

use crate::generated::Pipeline;
use crate::repo::{Repo, Run};

fn project() -> Repo {
    Repo::new().sketch("live/prod/dns; live/prod/db; live/dev/dns; live/eu/prod/dns; live/dev/a[1]")
}

/// What `why`, `--filter` and `TGPIPE_STACKS` make of a name.
fn runs(name: &str) -> [Run; 3] {
    let mut repo = project();
    let (why, filter) =
        (repo.run(&format!("why {name} --all")), repo.run(&format!("generate --all --filter {name}")));
    repo.commit();
    repo.env("GITLAB_CI", "true").env("CI_PIPELINE_SOURCE", "web").env("TGPIPE_STACKS", name);
    [why, filter, repo.run("generate")]
}

#[test]
fn a_name_that_fits_one_stack_or_is_that_of_its_jobs_is_enough() {
    for (name, path) in [
        ("db", "live/prod/db"),
        ("dev/dns/", "live/dev/dns"),
        ("prod/dns", "live/prod/dns"),
        ("eu/prod/dns", "live/eu/prod/dns"),
        ("dev/a[1]", "live/dev/a[1]"),
    ] {
        let [why, generated @ ..] = runs(name).map(Run::ok);
        why.prints(&[&format!("{path} is selected")]);
        generated.iter().for_each(|run| assert_eq!(Pipeline::parse(&run.stdout).stacks("plan"), [path]));
    }
}

#[test]
fn a_name_that_fits_several_lists_them_and_a_part_of_a_word_fits_none() {
    for run in runs("dns") {
        run.exits(2).says(&["live/dev/dns", "live/prod/dns", "live/eu/prod/dns"]);
    }
    runs("rod/db").into_iter().for_each(|run| assert_eq!(run.exits(2).stdout, ""));
}
