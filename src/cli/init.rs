//! `tgpipe init`: the settings and the parent pipeline to start from.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::console::write_file;
use super::workspace::Workspace;
use super::{Context, Status};
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::repo::tree;
use crate::settings::{self, yaml};

const SETTINGS: &str = include_str!("../../templates/settings.yml");
const PARENT: &str = include_str!("../../templates/parent.yml");
const CI_FILE: &str = ".gitlab-ci.yml";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tgpipe init\n  tgpipe init infrastructure/live")]
pub struct InitArgs {
    /// The directory that holds your stacks
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,
}

pub fn run(args: InitArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    let Workspace { root, directory, settings, .. } = Workspace::find(&args.directory, console)?;
    let on_disk = |file: &RepoPath| root.join(file.as_str());

    // A new file below the one in force would hide it.
    if exists(&on_disk(&settings.file())) {
        console.say(&format!("Kept {}.", settings.file()));
    } else {
        let file = directory.child(settings::FILE_NAME);
        write_file(&on_disk(&file), SETTINGS)?;
        console.say(&format!("Wrote {file}."));
    }

    let ci_file = root.join(CI_FILE);
    if exists(&ci_file) {
        let existing = fs::read(&ci_file).map(tree::decode).unwrap_or_default();
        if existing.contains("tgpipe generate") {
            console.say(&format!("Kept {CI_FILE}, which already runs tgpipe."));
        } else {
            console.say(&format!("Kept {CI_FILE}. Add this to it:\n"));
            console.raw(parent_pipeline(&directory))?;
            advice(&existing).into_iter().for_each(|line| console.say(&format!("\n{line}")));
        }
    } else {
        write_file(&ci_file, &parent_pipeline(&directory))?;
        console.say(&format!("Wrote {CI_FILE}."));
    }

    console.say(&next_steps(&args.directory));
    Ok(Status::Fine)
}

/// A link that leads nowhere counts: it is the user's too.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn parent_pipeline(directory: &RepoPath) -> String {
    // A JSON string is a YAML string, and GitLab reads `$$` as `$`.
    let quoted = serde_json::Value::from(directory.to_string().replace('$', "$$"));
    PARENT.replace("TGPIPE_DIRECTORY: \".\"", &format!("TGPIPE_DIRECTORY: {quoted}"))
}

/// The keys of a CI file that can stand in the way of the parent pipeline's jobs.
#[derive(Default, Deserialize)]
struct CiFile {
    stages: Option<Vec<String>>,
    include: Option<IgnoredAny>,
    workflow: Option<IgnoredAny>,
}

fn advice(existing: &str) -> Vec<&'static str> {
    let parsed = yaml::YamlFile::new(RepoPath::root().child(CI_FILE), existing).parse::<CiFile>().ok();
    let has_stages = parsed.as_ref().is_some_and(|file| match &file.stages {
        Some(stages) => stages.iter().skip_while(|stage| *stage != "test").any(|stage| stage == "deploy"),
        // GitLab's default stages fit, but an included file may replace them.
        None => file.include.is_none(),
    });
    let mut advice = Vec::new();
    if !has_stages {
        advice
            .push("Its `stages` must list `test`, then `deploy`: add them, or change the two `stage` lines.");
    }
    if parsed.is_some_and(|file| file.workflow.is_some()) {
        advice.push("Its `workflow` must allow pipelines for merge requests and the default branch.");
    }
    advice
}

fn next_steps(directory: &Path) -> String {
    let directory = match directory.to_string_lossy() {
        path if path == "." => String::new(),
        path if path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) => format!(" {path}"),
        path => format!(" '{}'", path.replace('\'', "'\\''")),
    };
    format!(
        "
Next:
  1. See your stacks in order: tgpipe layers{directory}
  2. Mend what `tgpipe lint{directory}` finds, or accept it with --write-baseline.
  3. In GitLab, set the CI/CD variable TGPIPE_IMAGE or TGPIPE_GIT_URL, so that jobs get tgpipe.
  4. In {}, name an image with Terragrunt, unless your runners have it.
  5. Commit, and open a merge request. The first pipeline on the default branch offers every stack.",
        settings::FILE_NAME
    )
}
