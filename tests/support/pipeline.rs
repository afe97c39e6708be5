//! Reads a generated pipeline as GitLab would, and refuses what GitLab would refuse or run wrongly.
#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::repo::{Repo, Run};

const KEYWORDS: [&str; 5] = ["stages", "workflow", "variables", "default", "include"];

/// A job is known by its role, `ACTION:STACK_PATH`, however its name was shortened; or else by its name.
#[derive(Clone)]
pub struct Pipeline {
    pub text: String,
    pub document: Value,
    /// By name, with what they extend merged in.
    pub jobs: BTreeMap<String, Value>,
    /// The nested pipelines, by the job that triggers each.
    pub parts: BTreeMap<String, Pipeline>,
    names: BTreeMap<String, String>,
}

impl Repo {
    /// Adds stacks from a sketch such as `vpc; db: vpc; app: db vpc`.
    pub fn sketch(self, sketch: &str) -> Self {
        for entry in sketch.split(';') {
            let (path, upstream) = entry.split_once(':').unwrap_or((entry, ""));
            self.stack(path.trim(), &Vec::from_iter(upstream.split_whitespace()));
        }
        self
    }

    /// Writes a stack's `terragrunt.hcl`.
    pub fn config(&self, stack: &str, hcl: &str) -> &Self {
        self.file(&format!("{stack}/terragrunt.hcl"), hcl)
    }

    /// The pipeline that `generate` writes with these flags, checked.
    #[track_caller]
    pub fn pipeline(&self, flags: &str) -> Pipeline {
        Pipeline::parse(&self.run(&format!("generate {flags}")).ok().stdout)
    }

    /// Asserts that `generate` finds errors in the repository, says each text and writes nothing.
    #[track_caller]
    pub fn refuses(&self, flags: &str, texts: &[&str]) -> Run {
        let run = self.run(&format!("generate {flags}")).exits(1).says(texts);
        assert_eq!(run.stdout, "");
        run
    }
}

impl Pipeline {
    #[track_caller]
    pub fn parse(text: &str) -> Self {
        let mut pipeline = Self::read(text);
        let triggers = pipeline.jobs.iter().filter(|(_, job)| job.get("trigger").is_some());
        let mut files = BTreeMap::new();
        pipeline.parts =
            triggers.map(|(name, job)| (name.clone(), nested(&pipeline.jobs, job, &mut files))).collect();
        pipeline.check();
        pipeline
    }

    /// A parent pipeline, which is not checked.
    pub fn parent(text: &str) -> Self {
        let mut pipeline = Self::read(text);
        pipeline
            .document
            .as_object_mut()
            .unwrap()
            .entry("stages")
            .or_insert(json!(["build", "test", "deploy"]));
        pipeline
    }

    #[track_caller]
    fn read(text: &str) -> Self {
        let document: Value = serde_saphyr::from_str(text).unwrap();
        let keys = document.as_object().unwrap().keys();
        let visible = keys.filter(|name| !name.starts_with('.') && !KEYWORDS.contains(&name.as_str()));
        let jobs: BTreeMap<_, _> = visible.map(|name| (name.clone(), extended(&document, name))).collect();
        let names = jobs.iter().map(|(name, job)| (role(name, job), name.clone())).collect();
        Self { text: text.to_owned(), document, jobs, parts: BTreeMap::new(), names }
    }

    /// The roles of all jobs, nested ones too, sorted.
    pub fn roles(&self) -> Vec<&str> {
        let all = self.parts.values().chain([self]).flat_map(|pipeline| pipeline.names.keys());
        let mut roles: Vec<_> = all.map(String::as_str).collect();
        roles.sort_unstable();
        roles
    }

    /// The stacks that have a job for this action, sorted.
    pub fn stacks(&self, action: &str) -> Vec<&str> {
        self.roles().into_iter().filter_map(|role| role.strip_prefix(action)?.strip_prefix(':')).collect()
    }

    #[track_caller]
    pub fn job(&self, role: &str) -> &Value {
        let (trigger, name) = self.find(role);
        &trigger.map_or(self, |trigger| &self.parts[trigger]).jobs[name]
    }

    /// What a job hands to `tgpipe job`.
    #[track_caller]
    pub fn spec(&self, role: &str) -> Value {
        spec_of(self.job(role)).unwrap()
    }

    /// Those that are always manual: not the nested applies of `approval: changes`.
    pub fn manual_jobs(&self) -> Vec<&str> {
        self.roles().into_iter().filter(|role| self.job(role)["when"] == "manual").collect()
    }

    #[track_caller]
    pub fn runs_before(&self, first: &str, second: &str) -> bool {
        match (self.find(first), self.find(second)) {
            ((Some(one), _), (Some(other), _)) if one == other => self.parts[one].runs_before(first, second),
            ((one, first), (other, second)) => {
                self.awaited(other.unwrap_or(second)).contains(one.unwrap_or(first))
            }
        }
    }

    /// Asserts an order such as `apply:vpc < plan:db < apply:db`.
    #[track_caller]
    pub fn orders(&self, chain: &str) -> &Self {
        for pair in Vec::from_iter(chain.split(" < ")).windows(2) {
            assert!(self.runs_before(pair[0], pair[1]), "{} does not wait for {}", pair[1], pair[0]);
        }
        self
    }

    /// The trigger of the part that holds a job, and the job's name.
    #[track_caller]
    fn find(&self, role: &str) -> (Option<&str>, &str) {
        let own = self.names.get(role).map(|name| (None, name.as_str()));
        let mut nested = self.parts.iter();
        let found =
            own.or_else(|| nested.find_map(|(by, part)| Some((Some(&**by), &**part.names.get(role)?))));
        let Some(found) = found else { panic!("no job {role} among {:?}", self.roles()) };
        found
    }

    fn stage_of(&self, name: &str) -> usize {
        let stage = &self.jobs.get(name).unwrap_or_else(|| panic!("no job {name}"))["stage"];
        let stages = self.document["stages"].as_array().unwrap();
        stages.iter().position(|known| known == stage).unwrap_or_else(|| panic!("{name} has no stage"))
    }

    /// Every job that must finish before this one starts.
    pub fn awaited<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![name]);
        while let Some(name) = pending.pop() {
            let direct = self.jobs[name].get("needs").map_or_else(
                || {
                    let all = self.jobs.keys().map(String::as_str);
                    all.filter(|other| self.stage_of(other) < self.stage_of(name)).collect()
                },
                texts,
            );
            pending.extend(direct.into_iter().filter(|need| seen.insert(*need)));
        }
        seen
    }

    fn check(&self) {
        assert!((1..=496).contains(&self.jobs.len()), "{} jobs", self.jobs.len());
        assert_eq!(self.names.len(), self.jobs.len(), "two jobs have one role");
        assert_eq!(self.document["workflow"]["rules"], json!([{"when": "always"}]));
        self.jobs.iter().for_each(|(name, job)| self.check_job(name, job));
        let all = self.parts.values().chain([self]).flat_map(|pipeline| pipeline.jobs.values());
        let locks: BTreeSet<_> =
            all.filter_map(|job| Some((stack_path(job)?, job["resource_group"].as_str()?))).collect();
        let (paths, keys): (BTreeSet<_>, BTreeSet<_>) = locks.iter().copied().unzip();
        assert_eq!([paths.len(), keys.len()], [locks.len(); 2], "stacks and locks are not one to one");
    }

    fn check_job(&self, name: &str, job: &Value) {
        let rule = |holds: bool, fault: &str| assert!(holds, "{name} {fault}: {job:#}");
        let (needs, takes) = (texts(&job["needs"]), texts(&job["dependencies"]));
        rule(name.chars().count() <= 128, "has too long a name");
        rule(job.get("script").or(job.get("trigger")).is_some(), "does nothing");
        rule(needs.len() <= 50, "has too many needs");
        rule(BTreeSet::from_iter(&needs).len() == needs.len(), "repeats a need");
        rule(needs.iter().all(|need| self.stage_of(need) <= self.stage_of(name)), "needs a later stage");
        rule(!self.awaited(name).contains(name), "waits for itself");
        rule(
            takes.iter().all(|taken| self.awaited(name).contains(taken)),
            "takes from a job that it does not await",
        );
        rule(
            needs.is_empty() || takes.iter().all(|taken| needs.contains(taken)),
            "takes from a job that it does not need",
        );
        let for_runners =
            ["script", "image", "tags", "artifacts", "cache", "dependencies", "retry", "timeout"];
        rule(
            job.get("trigger").is_none() || for_runners.iter().all(|key| job.get(key).is_none()),
            "is no valid trigger",
        );
        rule(job["when"] != "manual" || job["allow_failure"] == false, "is a gate that holds nothing back");
        let spec = spec_of(job);
        rule(spec.as_ref().is_none_or(|spec| spec["job"] == name), "has another job's spec");
        if job["variables"].get("STACK_PATH").is_none() {
            return;
        }
        let (path, key) = (stack_path(job).unwrap(), job["resource_group"].as_str().unwrap());
        let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte);
        rule(job.get("needs").is_some(), "would wait for whole stages");
        rule(!path.contains(['$', '%']) || job["variables"]["STACK_PATH"]["expand"] == false, "is expanded");
        rule((1..=255).contains(&key.len()) && key.bytes().all(is_safe), "would get no lock");
        rule(key.trim_matches('/') == key, "would get no lock");
        let (action, stack) = name.split_once(':').unwrap();
        rule(spec.is_some(), "does not run tgpipe");
        let plan = match action {
            _ if self.document["variables"]["TGPIPE_MODE"] == "plan" => return,
            _ if matches!(task_of(job), Some("plan" | "plan-and-apply" | "drift")) => {
                // It may ask how the stacks before it were planned, and takes nothing else.
                let plans =
                    |taken: &&str| matches!(task_of(&self.jobs[*taken]), Some("plan" | "plan-and-apply"));
                let downloads = if job.get("dependencies").is_some() { takes } else { needs };
                return rule(downloads.iter().all(plans), "downloads artifacts");
            }
            "apply" => "plan",
            "reapply" => "replan",
            "destroy" => "plan-destroy",
            "remediate" => "drift",
            _ => return rule(false, "has an unknown action"),
        };
        if job.get("rules").is_some() {
            rule(action != "destroy", "may destroy unasked");
            rule(
                job["rules"][1]["when"] == "manual" && job["rules"][1]["allow_failure"] == false,
                "needs no click",
            );
            return rule(job["needs"][0]["job"] == format!("{plan}:{stack}"), "does not take its own plan");
        }
        let downloads = if job.get("dependencies").is_some() { takes } else { needs };
        rule(downloads == [format!("{plan}:{stack}")], "does not take just its own plan");
        rule(action != "destroy" || job["when"] == "manual", "destroys unasked");
    }
}

pub fn texts(value: &Value) -> Vec<&str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).collect()
}

fn stack_path(job: &Value) -> Option<&str> {
    let variable = &job["variables"]["STACK_PATH"];
    variable.get("value").unwrap_or(variable).as_str()
}

fn role(name: &str, job: &Value) -> String {
    let action = name.split(':').next().unwrap();
    stack_path(job).map_or(name.to_owned(), |path| format!("{action}:{path}"))
}

fn extended(document: &Value, name: &str) -> Value {
    let Some(job) = document.get(name) else {
        assert!(document.get("include").is_some(), "nothing defines {name}");
        return json!({});
    };
    let mut merged = json!({});
    texts(&job["extends"]).into_iter().for_each(|parent| merge(&mut merged, &extended(document, parent)));
    merge(&mut merged, job);
    merged
}

pub fn merge(under: &mut Value, over: &Value) {
    match over.as_object().filter(|_| under.is_object()) {
        Some(keys) => keys.iter().for_each(|(key, value)| merge(&mut under[key], value)),
        None => *under = over.clone(),
    }
}

/// The word after `tgpipe job`.
fn task_of(job: &Value) -> Option<&str> {
    job["script"][0].as_str()?.strip_prefix("tgpipe job ")?.split(' ').next()
}

/// What a job hands to `tgpipe job`, unpacked: a line of JSON, and then any files.
fn input_of(job: &Value) -> Option<String> {
    task_of(job)?;
    let input = job["script"][0].as_str()?.split_once("<<'END'\n").unwrap().1.strip_suffix("END\n").unwrap();
    assert!(input.lines().all(|line| line != "END"), "the shell would end the input early");
    if input.starts_with('{') {
        return Some(input.to_owned());
    }
    let packed = BASE64_STANDARD.decode(input.replace('\n', "")).unwrap();
    Some(std::io::read_to_string(flate2::read::GzDecoder::new(packed.as_slice())).unwrap())
}

fn spec_of(job: &Value) -> Option<Value> {
    Some(serde_json::from_str(input_of(job)?.lines().next().unwrap()).unwrap())
}

/// The pipeline that a trigger job starts. `files` keeps what the job that writes them all is given.
fn nested(jobs: &BTreeMap<String, Value>, job: &Value, files: &mut BTreeMap<String, String>) -> Pipeline {
    let (trigger, include) = (&job["trigger"], &job["trigger"]["include"][0]);
    let (file, writer) = (include["artifact"].as_str().unwrap(), include["job"].as_str().unwrap());
    assert!(
        trigger["strategy"] == "depend" || trigger["strategy"] == "mirror",
        "the next job would not wait"
    );
    assert_eq!(trigger["forward"]["pipeline_variables"], true, "the parent's variables would be lost");
    assert!(texts(&job["needs"]).contains(&writer));
    assert!(texts(&jobs[writer]["artifacts"]["paths"]).iter().any(|kept| file.starts_with(kept)));
    if files.is_empty() {
        let input = input_of(&jobs[writer]).unwrap();
        let named = input.split("\n--- # ").skip(1).map(|file| file.split_once('\n').unwrap());
        files.extend(named.map(|(name, text)| (name.to_owned(), format!("{}\n", text.trim_end()))));
    }
    let part = Pipeline::parse(&files[file.rsplit('/').next().unwrap()]);
    assert!(part.parts.is_empty(), "GitLab allows two levels of children");
    part
}
