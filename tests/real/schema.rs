//! CI files against GitLab's JSON schema.

use crate::repo::Run;
use crate::tools::{CHECKOUT, Live, Tools, find, text};

fn assert_valid(live: &Live, files: &[String]) {
    let mut check = live.command(text(&find("check-jsonschema")));
    Run::of(check.args(["--builtin-schema", "vendor.gitlab-ci"]).args(files)).ok();
}

#[test]
fn our_own_pipeline_and_the_one_that_init_writes_are_valid() {
    let live = Live::new(Tools::Current);
    live.chain(&["net"]).run("init").ok();
    assert_valid(&live, &[".gitlab-ci.yml".into(), format!("{CHECKOUT}/.gitlab-ci.yml")]);
}

/// gitlab-ci-local checks its jobs, once their inputs are filled in.
#[test]
fn the_header_of_the_component_is_valid() {
    let (header, _) = include_str!("../../templates/pipeline.yml").split_once("\n---\n").unwrap();
    let live = Live::new(Tools::Current);
    live.file("header.yml", header);
    assert_valid(&live, &["header.yml".into()]);
}

#[test]
fn generated_pipelines_and_those_nested_in_them_are_valid() {
    let mut live = Live::example("two-accounts");
    live.env("TGPIPE_JOB_IMAGE", "tools:1");
    let base = live.push();
    live.remove("environments/common-ou/06-applications/wiki");
    let mut files = Vec::new();
    let mut keep = |flags: &str| {
        let pipeline = live.pipeline(flags);
        for nested in pipeline.parts.values().chain([&pipeline]) {
            let file = format!("{}.yml", text(&live.outside(&files.len().to_string())));
            std::fs::write(&file, &nested.text).unwrap();
            files.push(file);
        }
    };
    for settings in [
        &live.read(".tgpipe.yml"),
        "pipeline: {approval: once, limits: {needs: 2}}\nreview:\ndrift: {remediate: manual}\n",
        "pipeline: {approval: none, ordered_plans: false, limits: {jobs: 12}}\ndrift: {remediate: auto}\n",
        "pipeline: {approval: reviewed, apply: {manual_confirmation: Sure}}
stacks: [{match: 'environments/o11y-ou/**', after: ['environments/common-ou/**'], tier: production}]
drift: {remediate: manual, fail: false}\n",
        "pipeline: {approval: none, limits: {jobs: 12, needs: 2}, job: {cache: {paths: [own]}}}\n",
    ] {
        live.settings(settings).touch("root.hcl").commit();
        keep(&format!("--mode plan --base {base}"));
        keep(&format!("--mode apply --base {base}"));
        keep("--mode drift");
    }
    keep("--base HEAD");
    assert_valid(&live, &files);
}
