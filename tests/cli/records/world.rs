//! Stacks whose applies change a small made-up world, so that a test can see what is really deployed.
//!
//! A stack's one resource holds the text of its file `size`, and then what each of its dependencies holds.

use std::fs;
use std::path::PathBuf;

use crate::gitlab_model::GitLab;
use crate::jobs::scripted::with_engine;
use crate::repo::Repo;

/// What a resource holds after an apply that failed.
pub const HALF_MADE: &str = "half-made";

/// Like a real one, it refuses a saved plan whose state or inputs have changed.
const ENGINE: &str = r#"#!/bin/sh
for last; do :; done
state=$HOME/states/$STACK_PATH/resource
[ ! -f state-key ] || { read -r key <state-key; state=$HOME/states/$key/resource; }
now=; [ ! -f "$state" ] || read -r now <"$state"
read -r wanted <size
while read -r word _ _ _ _ path _; do
  [ "$word" = dependency ] || continue
  path=${path#\"}; path=${path%\"}; used=$HOME/states/${path##*../}/resource
  value=; [ ! -f "$used" ] || read -r value <"$used"
  wanted="$wanted($value)"
done <terragrunt.hcl
case $1 in
  plan)
    case " $* " in *" -destroy "*) wanted= ;; esac
    case $now:$wanted in "$now:$now") action=no-op ;; :*) action=create ;; *:) action=delete ;; *) action=update ;; esac
    printf '{"format_version": "1.2", "planned_values": {}, "resource_changes": [{"address": "a.b", "change":
      {"actions": ["%s"], "before": {"size": "%s"}, "after": {"size": "%s"}}}]}' "$action" "$now" "$wanted" >"${last#-out=}" ;;
  show) cat "$last" ;;
  state) [ ! -f "$state" ] || echo '{"lineage": "made-up"}' ;;
  apply)
    { read -r _; read -r plan; } <"$last"
    case $plan in *'"after": {"size": ""}'*) wanted= ;; esac
    case $plan in *"{\"size\": \"$now\"}, \"after\": {\"size\": \"$wanted\"}"*) ;; *) echo 'Error: Saved plan is stale' >&2; exit 1 ;; esac
    [ "$now" != "$wanted" ] || exit 0
    mkdir -p "${state%/*}"
    [ ! -f "$HOME/failing/$STACK_PATH/now" ] || { echo half-made >"$state"; echo 'Error: quota exceeded' >&2; exit 1; }
    echo "$wanted" >"$state" ;;
esac
"#;

/// Stacks from a sketch, each of size 1.
pub fn world(sketch: &str) -> Repo {
    let repo = with_engine(Repo::with_backend(), ENGINE).sketch(sketch);
    sketch.split(';').for_each(|entry| _ = repo.resize(entry.split(':').next().unwrap().trim(), 1));
    repo
}

impl GitLab<'_> {
    /// Commits, and leaves these stacks as a pipeline that applied them in this order would. Gives the commit.
    pub fn deploy(&self, stacks: &str) -> String {
        let commit = self.repo.commit();
        for stack in stacks.split_whitespace() {
            self.repo.file(&format!("../states/{stack}/resource"), self.repo.wanted(stack) + "\n");
            self.ran(&format!("apply:{stack}"), &commit);
        }
        commit
    }
}

impl Repo {
    pub fn resize(&self, stack: &str, size: usize) -> &Self {
        self.file(&format!("{stack}/size"), format!("{size}\n"))
    }

    /// Gives a stack the state that a stack at another path would have.
    pub fn keeps_state_at(&self, stack: &str, key: &str) -> &Self {
        let config = format!("{{ bucket = \"state\", key = \"{key}/terraform.tfstate\" }}");
        self.config(stack, &format!("remote_state = {{ backend = \"s3\", config = {config} }}\n"))
            .file(&format!("{stack}/state-key"), format!("{key}\n"))
    }

    /// What a state's resource holds. It is empty if there is none.
    pub fn deployed(&self, stack: &str) -> String {
        fs::read_to_string(self.resource(stack)).unwrap_or_default().trim().to_owned()
    }

    /// What a stack's resource holds once it and its upstream stacks are applied.
    pub fn wanted(&self, stack: &str) -> String {
        let config = self.read(&format!("{stack}/terragrunt.hcl"));
        let dependencies = config.lines().filter(|line| line.starts_with("dependency "));
        let upstream = dependencies.map(|line| line.rsplit("../").next().unwrap().split('"').next().unwrap());
        let own = self.read(&format!("{stack}/size")).trim().to_owned();
        upstream.fold(own, |text, upstream| format!("{text}({})", self.wanted(upstream)))
    }

    /// Changes a resource behind the back of its stack.
    pub fn tamper_with(&self, stack: &str) -> &Self {
        fs::write(self.resource(stack), "tampered\n").unwrap();
        self
    }

    pub fn migrate_state(&self, from: &str, to: &str) -> &Self {
        fs::create_dir_all(self.resource(to).parent().unwrap()).unwrap();
        fs::rename(self.resource(from), self.resource(to)).unwrap();
        self
    }

    /// From now on, the applies and destroys of just these stacks fail half-way.
    pub fn failing(&self, stacks: &[&str]) -> &Self {
        let _ = fs::remove_dir_all(self.outside("failing"));
        stacks.iter().for_each(|stack| _ = self.file(&format!("../failing/{stack}/now"), ""));
        self
    }

    /// Undoes the last commit's changes, without committing.
    pub fn revert(&self) -> &Self {
        self.git(&["revert", "--no-commit", "HEAD"]);
        self
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    fn resource(&self, stack: &str) -> PathBuf {
        self.outside(&format!("states/{stack}/resource"))
    }
}
