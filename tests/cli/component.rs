//! The CI/CD component, and the image that it hands to the generated jobs.

use serde_json::{Map, Value, json};

use crate::repo::Repo;

const COMPONENT: &str = include_str!("../../templates/pipeline.yml");
const PARENT: &str = include_str!("../../templates/parent.yml");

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
fn with_its_defaults_the_component_is_the_parent_template() {
    assert_eq!(included(json!({})), yaml(PARENT));
}

#[test]
fn every_input_is_used_and_none_stands_in_a_script() {
    let header = yaml(COMPONENT.split_once("\n---\n").unwrap().0);
    let scripts = |file: &Value| {
        let jobs = file.as_object().unwrap().values();
        Vec::from_iter(jobs.map(|job| json!([job["before_script"], job["script"]])))
    };
    for name in header["spec"]["inputs"].as_object().unwrap().keys() {
        let file = included(json!({name: "given"}));
        assert_ne!(file, yaml(PARENT), "{name}");
        assert_eq!(scripts(&file), scripts(&yaml(PARENT)), "{name}");
    }
}

#[test]
fn a_prefix_is_on_every_job_and_every_mention_of_one() {
    let file = included(json!({"prefix": "a-"})).to_string();
    let parent = yaml(PARENT);
    for name in parent.as_object().unwrap().keys().filter(|name| *name != "workflow") {
        assert!(!file.contains(&format!("\"{name}\"")), "{name}");
    }
}

#[test]
fn the_image_is_the_default_of_every_generated_pipeline() {
    let mut repo = Repo::new().sketch("net; db: net");
    repo.settings("pipeline: {runner: tgpipe, approval: changes}");
    assert_eq!(repo.env("TGPIPE_IMAGE", "other").pipeline("").document.get("default"), None);
    assert_eq!(repo.env("TGPIPE_JOB_IMAGE", " ").pipeline("").document.get("default"), None);
    let outer = repo.env("TGPIPE_JOB_IMAGE", "example.test/tools:1\n").pipeline("--mode apply");
    assert_eq!(outer.parts.len(), 2);
    for pipeline in outer.parts.values().chain([&outer]) {
        assert_eq!(pipeline.document["default"], json!({"image": "example.test/tools:1"}));
    }
}

#[test]
fn the_settings_come_before_the_image() {
    let mut repo = Repo::new().sketch("net");
    repo.env("TGPIPE_JOB_IMAGE", "tools:1").file("ci/jobs.yml", include_str!("../../templates/jobs.yml"));
    for settings in ["pipeline: {job: {image: own}}", "pipeline: {include: [{local: ci/jobs.yml}]}"] {
        assert!(!repo.settings(settings).run("generate").ok().stdout.contains("tools:1"), "{settings}");
    }
}

#[test]
fn the_image_stays_text() {
    let mut repo = Repo::new().sketch("net");
    for (given, written) in [("1.10", "1.10"), ("null", "null"), ("a:", "a:"), ("a\nb: [$C]", "a\nb: [$$C]")]
    {
        assert_eq!(repo.env("TGPIPE_JOB_IMAGE", given).pipeline("").document["default"]["image"], written);
    }
}
