//! The CI/CD component, and the image that it hands to the generated jobs.

use serde_json::{Map, Value, json};

use crate::repo::Repo;

const COMPONENT: &str = include_str!("../../templates/pipeline.yml");

/// The parent pipeline that `init` writes.
pub fn parent() -> String {
    let repo = Repo::new();
    repo.run("init").ok();
    repo.read(".gitlab-ci.yml")
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// What GitLab makes of the component: an input that stands alone keeps its type.
fn included(given: Value) -> Value {
    fn fill(value: &Value, inputs: &Map<String, Value>) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| fill(item, inputs)).collect(),
            Value::Object(keys) => {
                let name = |key: &str| fill(&key.into(), inputs).as_str().unwrap().to_owned();
                keys.iter().map(|(key, item)| (name(key), fill(item, inputs))).collect()
            }
            Value::String(text) => match text.split_once("$[[ inputs.") {
                None => value.clone(),
                Some((before, rest)) => match rest.split_once(" ]]").unwrap() {
                    (name, "") if before.is_empty() => inputs[name].clone(),
                    (name, after) => format!("{before}{}{after}", inputs[name].as_str().unwrap()).into(),
                },
            },
            _ => value.clone(),
        }
    }
    let (header, body) = COMPONENT.split_once("\n---\n").unwrap();
    let mut inputs = yaml(header)["spec"]["inputs"].as_object().unwrap().clone();
    for (name, input) in &mut inputs {
        *input = given.get(name).unwrap_or(&input["default"]).clone();
    }
    fill(&yaml(body), &inputs)
}

#[test]
fn with_its_defaults_the_component_is_the_parent_that_init_writes() {
    assert_eq!(included(json!({})), yaml(&parent()));
}

#[test]
fn every_input_is_used_and_none_stands_in_a_script() {
    let header = yaml(COMPONENT.split_once("\n---\n").unwrap().0);
    let scripts = |file: &Value| {
        let jobs = file.as_object().unwrap().values();
        Vec::from_iter(jobs.map(|job| json!([job["before_script"], job["script"]])))
    };
    let parent = yaml(&parent());
    for name in header["spec"]["inputs"].as_object().unwrap().keys() {
        let file = included(json!({name: "given"}));
        assert_ne!(file, parent, "{name}");
        assert_eq!(scripts(&file), scripts(&parent), "{name}");
    }
}

#[test]
fn a_prefix_is_on_every_job_and_every_mention_of_one() {
    let file = included(json!({"prefix": "a-"})).to_string();
    let parent = yaml(&parent());
    for name in parent.as_object().unwrap().keys().filter(|name| *name != "workflow") {
        assert!(!file.contains(&format!("\"{name}\"")), "{name}");
    }
}

#[test]
fn every_input_loads_on_gitlab_17() {
    // Those servers match no regex against an empty text, and check the default even when a value is given.
    let header = yaml(COMPONENT.split_once("\n---\n").unwrap().0);
    for (name, input) in header["spec"]["inputs"].as_object().unwrap() {
        assert!(input.get("regex").is_none() || input["default"] != "", "{name}");
    }
}

#[test]
fn every_generated_job_gets_the_image_and_no_pipeline_has_a_default() {
    let mut repo = Repo::new().sketch("net; db: net");
    assert!(!repo.env("TGPIPE_IMAGE", "other").pipeline("").text.contains("image"));
    assert!(!repo.env("TGPIPE_JOB_IMAGE", " ").pipeline("").text.contains("image"));
    repo.env("TGPIPE_JOB_IMAGE", "example.test/tools:1\n");
    for (settings, flags) in [
        ("", "--mode apply"),
        ("", "--changed unread"),
        ("pipeline: {approval: once, limits: {jobs: 4}}", "--mode apply"),
        ("drift: {remediate: auto}", "--mode drift"),
    ] {
        let outer = repo.settings(settings).pipeline(flags);
        for pipeline in outer.parts.values().chain([&outer]) {
            assert_eq!(pipeline.document.get("default"), None);
            for (name, job) in pipeline.jobs.iter().filter(|(_, job)| job.get("trigger").is_none()) {
                assert_eq!(job["image"], "example.test/tools:1", "{name}");
            }
        }
    }
}

#[test]
fn the_settings_and_the_hidden_jobs_that_they_name_come_before_the_image() {
    let mut repo = Repo::new().sketch("net");
    repo.env("TGPIPE_JOB_IMAGE", "tools:1").file("ci/jobs.yml", ".own: {image: own}\n");
    let pipeline = repo.settings("pipeline: {job: {image: own}}").pipeline("");
    assert!(!pipeline.text.contains("tools:1"), "{}", pipeline.text);
    let pipeline = repo.settings("pipeline: {helpers: [ci/jobs.yml], job: {extends: .own}}").pipeline("");
    assert_eq!(pipeline.document["plan:net"].get("image"), None);
    assert_eq!(pipeline.document["plan:net"]["extends"], json!([".tgpipe-image", ".own", ".tgpipe-plan"]));
}

#[test]
fn the_image_stays_text() {
    let mut repo = Repo::new().sketch("net");
    for (given, written) in [("1.10", "1.10"), ("null", "null"), ("a:", "a:"), ("a\nb: [$C]", "a\nb: [$$C]")]
    {
        assert_eq!(repo.env("TGPIPE_JOB_IMAGE", given).pipeline("").job("plan:net")["image"], written);
    }
}
