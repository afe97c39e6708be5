//! Units, stacks and modules from another repository.

use std::process::Stdio;

use super::{STACK_FILE, block, short, state_read, unit};
use crate::gitlab_model::GitLab;
use crate::repo::{BINARY, INCLUDE_ROOT, MAIN_TF, Repo};

const FETCH: &str = "sources: {fetch: true}";

/// A repository with a module that reads the state of `net`, and the source of that module with no ref.
fn reading_module() -> (Repo, String) {
    let catalog = Repo::new();
    let address = catalog.file("app/main.tf", state_read("net")).release("v1");
    (catalog, format!("{address}//app"))
}

#[test]
fn remote_units_get_edges_jobs_and_destroys() {
    let (catalog, repo) = (Repo::new(), Repo::with_backend());
    let cas = "update_source_with_cas = true";
    let config = format!(
        "{INCLUDE_ROOT}terraform {{\n source = \"../..//m\"\n {cas}\n}}\ndependencies {{ paths = values.up }}"
    );
    catalog.config("units/app", &config).file("m/main.tf", state_read("net"));
    let site = unit("db", "../units/app", &format!("{cas}\n values = {{ up = [] }}"));
    let address = catalog.file("site/terragrunt.stack.hcl", site).release("v1");
    let site = block("stack", "site", &format!("{address}//site?ref=v1"), "");
    let app = unit("app", &format!("{address}//units/app?ref=v1"), "values = { up = [stack.site.path] }");
    repo.stack("net", &[]).file(STACK_FILE, site.clone() + &app).settings(FETCH).branch();
    assert_eq!(short(repo.edges("dependencies")), ["live/app -> live/site/db"]);
    assert_eq!(short(repo.edges("reads_state")), ["live/app -> net", "live/site/db -> net"]);
    assert_eq!(short(repo.selected("--changed root.hcl")).len(), 3);
    assert!(!repo.run("graph --format json").ok().stdout.contains("git::"));
    let pipeline = repo.file(STACK_FILE, site).pipeline("--mode apply --base main");
    assert_eq!(pipeline.stacks("destroy"), ["live/.terragrunt-stack/app"]);
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), format!("M {STACK_FILE}"));
}

#[test]
fn a_state_read_is_found_through_modules_of_several_repositories() {
    let ((_inner, source), outer, repo) =
        (reading_module(), Repo::new(), Repo::with_backend().sketch("net; calls"));
    outer.file("a/main.tf", "module \"b\" { source = \"../b\" }").file("a/outputs.tf", MAIN_TF);
    let address =
        outer.file("b/main.tf", format!("module \"c\" {{ source = \"{source}?ref=v1\" }}")).release("v1");
    repo.module("sources", &format!("{address}//a"))
        .file("calls/a.tf", format!("module \"a\" {{ source = \"{address}//a\" }}"));
    assert_eq!(repo.selected("--changed net/main.tf"), ["net"]);
    assert_eq!(repo.selected("--changed net/main.tf --fetch"), ["calls", "net", "sources"]);
    repo.config(
        "user",
        "dependency \"a\" { config_path = \"../sources\" }\ninputs = { a = dependency.a.outputs.ip }",
    );
    repo.run("lint --fetch").exits(1).prints(&["sources declares no output `ip`"]);
}

#[test]
fn a_ref_may_be_a_tag_a_branch_or_a_commit() {
    for format in ["sha1", "sha256"] {
        let (catalog, repo) = (Repo::without_git(), Repo::with_backend().sketch("net"));
        catalog.git(&["init", "-q", "-b", "main", "--object-format", format]);
        let address = catalog.file("main.tf", state_read("net")).release("v1");
        let commit = catalog.git(&["rev-parse", "HEAD"]);
        catalog.git(&["branch", "team/next"]);
        catalog.file("main.tf", "").release("v2");
        for (stack, reference) in
            [("a", "v1"), ("b", "team/next"), ("c", &commit), ("d", &commit[..8]), ("e", "")]
        {
            repo.module(stack, &format!("{address}?ref={reference}&depth=1"));
        }
        // The second run finds them in the cache.
        for _ in 0..2 {
            assert_eq!(
                repo.settings(FETCH).edges("reads_state"),
                ["a -> net", "b -> net", "c -> net", "d -> net"]
            );
        }
    }
}

#[test]
fn a_new_tag_selects_by_value_only_what_differs() {
    const NAMES: [&str; 7] = ["same", "commented", "code", "data", "callee", "outside", "mode"];
    let (catalog, repo) = (Repo::new(), Repo::new());
    for name in NAMES {
        catalog
            .file(&format!("{name}/main.tf"), MAIN_TF)
            .file(&format!("{name}/files/run.sh"), "")
            .config(name, "");
    }
    catalog.append("callee/main.tf", "module \"a\" { source = \"../common\" }").file("common/main.tf", "");
    catalog
        .append("outside/main.tf", "locals { a = file(\"${path.module}/../policy.json\") }")
        .file("policy.json", "");
    let address = catalog.release("v1");
    catalog
        .touch("commented/main.tf")
        .touch("same/README.md")
        .touch("same/a.tftest.hcl")
        .touch("data/files/run.sh");
    catalog
        .append("code/main.tf", "locals { a = 1 }")
        .append("common/main.tf", "locals { a = 1 }")
        .touch("policy.json");
    crate::repo::Run::of(catalog.command("chmod").args(["+x", "mode/files/run.sh"])).ok();
    catalog.release("v2");
    let use_tag = |tag: &str| {
        let source = |name: &str| format!("{address}//{name}?ref={tag}");
        for name in NAMES {
            repo.module(&format!("sourced/{name}"), &source(name)).config(&format!("called/{name}"), "");
            repo.file(
                &format!("called/{name}/main.tf"),
                format!("module \"a\" {{ source = \"{}\" }}", source(name)),
            );
        }
        // A unit is copied without its neighbours.
        repo.file(STACK_FILE, String::from_iter(NAMES[..4].iter().map(|name| unit(name, &source(name), ""))));
    };
    use_tag("v1");
    repo.settings(FETCH).branch();
    use_tag("v2");
    assert_eq!(repo.selected("--base main").len(), 18);
    let differing = ["callee", "code", "data", "mode", "outside"];
    let expected =
        [differing.map(|name| format!("called/{name}")), differing.map(|name| format!("sourced/{name}"))];
    let units = ["live/code".to_owned(), "live/data".to_owned()];
    assert_eq!(
        short(repo.selected("--base main --compare values")),
        [&expected[0][..], &units, &expected[1]].concat()
    );
}

#[test]
fn one_call_that_moves_between_two_tags_in_use_is_a_difference() {
    let (catalog, repo) = (Repo::new(), Repo::new().sketch("app"));
    let address = catalog.file("main.tf", "").file("a.json", "1").release("v1");
    catalog.file("a.json", "2").release("v2");
    let calls = |tags: [&str; 3]| {
        let call = |(nth, tag)| format!("module \"m{nth}\" {{ source = \"{address}?ref={tag}\" }}\n");
        repo.file("app/a.tf", String::from_iter(tags.into_iter().enumerate().map(call)))
    };
    calls(["v1", "v2", "v1"]).branch();
    assert_eq!(calls(["v1", "v2", "v2"]).selected("--base main --compare values --fetch"), ["app"]);
}

#[test]
fn many_stacks_fetch_once_and_none_fetches_without_the_setting() {
    let ((catalog, source), mut repo) = (reading_module(), Repo::with_backend().sketch("net; db"));
    (0..500).for_each(|nth| _ = repo.module(&format!("app{nth}"), &format!("{source}?ref=v1")));
    assert_eq!(repo.trace_git().edges("reads_state").len(), 0);
    assert!(repo.git_runs("upload-pack") == 0 && !repo.outside(".cache").exists());
    assert_eq!(repo.settings(FETCH).edges("reads_state").len(), 500);
    assert_eq!((repo.git_runs("upload-pack"), repo.git_runs("fetch")), (1, 1));
    // The cache is by commit, so a later run only asks where the tag stands.
    assert_eq!(repo.edges("reads_state")[0], "app0 -> net");
    assert_eq!((repo.git_runs("upload-pack"), repo.git_runs("fetch")), (2, 1));
    catalog.file("app/main.tf", state_read("db")).release("v1");
    assert_eq!(repo.edges("reads_state")[0], "app0 -> db");
}

#[test]
fn processes_share_one_cache_and_mend_it() {
    let ((_catalog, source), repo) = (reading_module(), Repo::with_backend().sketch("net"));
    repo.module("app", &format!("{source}?ref=v1")).settings(FETCH);
    let start =
        |_| repo.command(BINARY).arg("graph").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for output in [0, 1, 2, 3].map(start).map(|child| child.wait_with_output().unwrap()) {
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 hidden edge"));
    }
    let inside =
        |directory| Vec::from_iter(std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()));
    let commits = inside(inside(repo.outside(".cache/tgpipe/sources")).remove(0));
    assert_eq!(commits.len(), 1);
    std::fs::remove_dir_all(commits[0].join("objects/pack")).unwrap();
    assert_eq!(repo.edges("reads_state"), ["app -> net"]);
}

#[test]
fn a_source_that_cannot_be_fetched_is_unknown_with_gits_reason() {
    let ((catalog, source), repo) = (reading_module(), Repo::with_backend().sketch("net"));
    repo.module("app", &format!("{source}?ref=v9")).settings(FETCH);
    repo.run("generate").ok().says(&[
        "warning: cannot fetch file://",
        "couldn't find remote ref v9",
        "app/terragrunt.hcl:1",
    ]);

    let site = |tag: &str| block("stack", "site", &format!("{source}?ref={tag}"), "");
    catalog.file("app/terragrunt.stack.hcl", unit("a", "${get_repo_root()}/net", "")).release("v2");
    repo.remove("app").file(STACK_FILE, site("v2")).branch().file(STACK_FILE, site("v9"));
    repo.refuses(
        "--mode apply --base main",
        &["couldn't find remote ref v9", "its dependencies are unknown"],
    );
    let broken = repo.commit();
    repo.file(STACK_FILE, site("v2"))
        .run(&format!("generate --base {broken}"))
        .ok()
        .says(&["couldn't find remote ref v9"]);
}

#[test]
fn a_shorthand_follows_gits_own_rewriting() {
    let ((catalog, _), mut repo) = (reading_module(), Repo::with_backend().sketch("net"));
    repo.module("web", "https://git.invalid/c.git//app").module("ssh", "git@git.invalid:c.git//app?ref=v1");
    repo.file(STACK_FILE, unit("a", "https://git.invalid/c.git//unit", "")).settings(FETCH);
    catalog.config("unit", r#"dependencies { paths = ["${get_repo_root()}/net"] }"#).commit();
    let key = format!("url.{}.insteadOf", catalog.root.display());
    repo.env("GIT_CONFIG_COUNT", "2").env("GIT_CONFIG_KEY_0", &key).env("GIT_CONFIG_KEY_1", &key);
    repo.env("GIT_CONFIG_VALUE_0", "https://git.invalid/c.git")
        .env("GIT_CONFIG_VALUE_1", "ssh://git@git.invalid/c.git");
    // For a module, a web address with no `git::` is a download.
    assert_eq!(repo.edges("reads_state"), ["ssh -> net"]);
    assert_eq!(short(repo.edges("dependencies")), ["live/a -> net"]);
}

#[test]
fn a_cache_whose_files_are_cut_short_or_overwritten_is_fetched_again() {
    let ((_catalog, source), repo) = (reading_module(), Repo::with_backend().sketch("net"));
    repo.module("app", &format!("{source}?ref=v1")).settings(FETCH);
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(0xff),
        |bytes| bytes.iter_mut().skip(40).step_by(7).for_each(|byte| *byte ^= 0x55),
    ];
    assert_eq!(repo.edges("reads_state"), ["app -> net"]);
    for (ending, damage) in
        ["", ".pack", ".idx"].into_iter().flat_map(|it| damages.map(|damage| (it, damage)))
    {
        let entries = walkdir::WalkDir::new(repo.outside(".cache/tgpipe")).into_iter().map(Result::unwrap);
        let files = Vec::from_iter(
            entries.filter(|it| it.file_type().is_file() && it.path().to_str().unwrap().ends_with(ending)),
        );
        assert!(!files.is_empty(), "{ending}");
        for file in files {
            let mut bytes = std::fs::read(file.path()).unwrap();
            damage(&mut bytes);
            std::fs::remove_file(file.path()).and_then(|()| std::fs::write(file.path(), bytes)).unwrap();
        }
        assert_eq!(repo.edges("reads_state"), ["app -> net"], "{ending}");
    }
    // A file stands where the directory of a commit, and then of an address, belongs.
    for depth in [2, 1] {
        let cache = walkdir::WalkDir::new(repo.outside(".cache/tgpipe/sources"));
        let place = cache.min_depth(depth).into_iter().next().unwrap().unwrap().into_path();
        std::fs::remove_dir_all(&place).and_then(|()| std::fs::write(&place, "x")).unwrap();
        assert_eq!(repo.edges("reads_state"), ["app -> net"], "{place:?}");
    }
}

#[test]
fn a_module_that_is_gone_stops_an_apply_that_it_could_matter_to_and_both_ways_out_work() {
    let ((catalog, source), repo) = (reading_module(), Repo::with_backend().sketch("net"));
    let gitlab = GitLab::hosting(&repo);
    gitlab.ran(
        "apply:net apply:app",
        &repo.module("app", &format!("{source}?ref=v1")).settings(FETCH).commit(),
    );
    catalog.git(&["tag", "--delete", "v1"]);
    assert_eq!(gitlab.owed(), "");
    repo.touch("net/main.tf").commit();
    gitlab.job("generate --mode apply").exits(1).says(&["cannot fetch", "TGPIPE_STACKS", "depends_on: []"]);
    gitlab.job_with("generate --mode apply", &[("TGPIPE_STACKS", "net")]).ok().prints(&["apply:net"]);
    repo.append(".tgpipe.yml", "\nstacks: [{match: app, depends_on: [net]}]").commit();
    assert_eq!(gitlab.owed(), "apply:app apply:net");
}

#[test]
fn a_deployed_source_that_is_gone_hides_no_removal_and_its_way_out_works() {
    let (catalog, repo) = (Repo::new(), Repo::with_backend().sketch("net"));
    let (gitlab, units) =
        (GitLab::hosting(&repo), ["a", "b"].map(|name| unit(name, "${get_repo_root()}/unit", "")));
    catalog.file("site/terragrunt.stack.hcl", units.concat()).release("v1");
    let address = catalog.file("site/terragrunt.stack.hcl", &units[0]).release("v2");
    let site = |tag: &str| block("stack", "site", &format!("{address}//site?ref={tag}"), "");
    let first = repo.stack("unit", &[]).file(STACK_FILE, site("v1")).settings(FETCH).commit();
    gitlab.ran(&gitlab.owed(), &first);
    let second = repo.file(STACK_FILE, site("v2")).commit();
    assert_eq!(gitlab.owed().replace(".terragrunt-stack/", ""), "apply:live/site/a destroy:live/site/b");

    catalog.git(&["tag", "--delete", "v1"]);
    let run =
        gitlab.job("generate --mode apply").exits(1).says(&["a removal may be missed", "TGPIPE_STACKS"]);
    let remaining = "apply:live/.terragrunt-stack/site/.terragrunt-stack/a";
    gitlab
        .job_with("generate --mode apply", &[("TGPIPE_STACKS", "live/**")])
        .ok()
        .prints(&["site/.terragrunt-stack/a"]);
    gitlab.ran(remaining, &second);
    let forget = run.stderr.split('`').find(|text| text.starts_with("forget: ")).unwrap();
    repo.append(".tgpipe.yml", &format!("\n{forget}")).commit();
    assert_eq!(gitlab.owed(), "");
    // The entry can go again, and it is enough to forget the unit that is gone.
    repo.settings(FETCH).commit();
    assert_eq!(gitlab.owed(), "");
    repo.git(&["reset", "-q", "--hard", &second]);
    repo.append(".tgpipe.yml", "\nforget: [live/.terragrunt-stack/site/.terragrunt-stack/b]").commit();
    assert_eq!(gitlab.owed(), "");
}
