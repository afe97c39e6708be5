//! A repository whose plans are written by the test, so that a job's own part needs no real tools.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::review::plan_of;
use crate::repo::Repo;

const TERRAGRUNT: &str = "#!/bin/sh\n[ ! -f error ] || { cat error; exit 1; }\nexec tofu \"$@\"\n";
const ENGINE: &str = r#"#!/bin/sh
for last; do :; done
case $1 in
  plan) [ ! -f build.sh ] || sh build.sh; cp plan.json "${last#-out=}" ;;
  show) cat "$last" ;;
  state) echo '{"lineage": "made-up"}' ;;
  apply) echo "$STACK_PATH" >>"$HOME/applied" ;;
esac
"#;

/// Stacks from a sketch, each with an empty plan, and each using the output `id` of those that it depends on.
///
/// The settings continue a first line `pipeline:`.
pub fn scripted(sketch: &str, settings: &str) -> Repo {
    let repo = with_engine(Repo::new().sketch(sketch), ENGINE);
    for entry in sketch.split(';') {
        let (stack, upstream) = entry.split_once(':').unwrap_or((entry, ""));
        let uses =
            (0..upstream.split_whitespace().count()).map(|index| format!("dependency.d{index}.outputs.id,"));
        repo.append(
            &format!("{}/terragrunt.hcl", stack.trim()),
            &format!("inputs = {{ ids = [{}] }}\n", String::from_iter(uses)),
        );
        plans(&repo, stack.trim(), [], &[]);
    }
    repo.settings(&format!("pipeline:\n{settings}"));
    repo
}

/// Puts a shell script on `PATH` as `tofu`, with a `terragrunt` that only calls it.
pub fn with_engine(mut repo: Repo, engine: &str) -> Repo {
    let bin = repo.outside("bin");
    fs::create_dir(&bin).unwrap();
    for (name, script) in [("terragrunt", TERRAGRUNT), ("tofu", engine)] {
        fs::write(bin.join(name), script).unwrap();
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    repo.env("PATH", &format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    repo
}

/// Sets a stack's plan: its resource changes, and the outputs that change, each with its action.
pub fn plans(repo: &Repo, stack: &str, changes: impl IntoIterator<Item = Value>, outputs: &[(&str, &str)]) {
    let mut plan = plan_of(changes);
    for (name, action) in [("id", "no-op")].iter().chain(outputs) {
        plan["output_changes"][name] = json!({"actions": [action], "after": "output-secret"});
    }
    repo.file(&format!("{stack}/plan.json"), plan.to_string());
}

/// The stacks that were applied since the last call, in order.
pub fn applied(repo: &Repo) -> Vec<String> {
    let text = fs::read_to_string(repo.outside("applied")).unwrap_or_default();
    fs::write(repo.outside("applied"), "").unwrap();
    text.lines().map(str::to_owned).collect()
}
