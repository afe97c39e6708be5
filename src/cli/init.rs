//! `tgpipe init`: settings that fit the repository, a baseline, and the parent pipeline.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Console, Context, Status};
use crate::change::{Analyser, Analysis, BaseRule, Query};
use crate::diagnostic::{Result, counted};
use crate::disk::write_file;
use crate::lint::{Baseline, Linter};
use crate::path::RepoPath;
use crate::project::Workspace;
use crate::repo::tree;
use crate::settings;
use crate::setup::{CI_FILE, Draft, ExistingCiFile, Survey, parent_pipeline};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tgpipe init\n  tgpipe init infrastructure/live")]
pub struct InitArgs {
    /// The directory that contains your stacks
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,
}

pub fn run(args: InitArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    let mut workspace = context.workspace(&args.directory)?;
    // A new file below the one in force would hide it.
    let mut draft =
        (!exists(&workspace, &workspace.settings.file())).then(|| Draft::new(&workspace.directory));
    let query = Query { all: true, base: BaseRule::None, ..Query::default() };
    let (analyser, analysis, survey) = loop {
        if let Some(draft) = &draft {
            workspace.suppose_settings(&draft.render())?;
        }
        let analyser = context.analyser(workspace.clone());
        let analysis = analyser.analyse(&query)?;
        let survey = Survey::of(&analysis.project, &analyser.filter(&analysis.project, &query)?);
        if !draft.as_mut().is_some_and(|draft| survey.amend(draft)) {
            break (analyser, analysis, survey);
        }
    };

    let mut account = survey.account(draft.as_ref());
    match &draft {
        Some(draft) => {
            write_new(&workspace, &workspace.settings.file(), &draft.render(), console)?;
            account.extend(accept_findings(&analyser, &analysis, console)?);
        }
        None => console.say(&format!("Kept {}.", workspace.settings.file())),
    }
    let for_ci_file = add_pipeline(&workspace, draft.is_some(), console)?;
    console.say(&format!("\n{}\n\nLeft to do:", account.join("\n")));
    let steps = repairs(&survey, draft.as_ref(), &args.directory)
        .into_iter()
        .chain(for_ci_file)
        .chain(LAST_STEPS.map(String::from));
    steps.zip(1..).for_each(|(step, number)| console.say(&format!("  {number}. {step}")));
    Ok(Status::Fine)
}

const SET_IMAGE: &str = "In GitLab, set the CI/CD variable TGPIPE_IMAGE to an image built from tgpipe's Dockerfile. Do not protect it.";
const LAST_STEPS: [&str; 3] = [
    "Give the jobs their credentials: see docs/credentials.md in tgpipe's repository.",
    "In GitLab, turn off \"Prevent outdated deployment jobs\" under Settings > CI/CD > General pipelines.",
    "Commit, and open a merge request. The first pipeline on the default branch plans every stack.",
];

/// A link that leads nowhere counts: it is the user's too.
fn exists(workspace: &Workspace, file: &RepoPath) -> bool {
    workspace.root.join(file.as_str()).symlink_metadata().is_ok()
}

fn write_new(workspace: &Workspace, file: &RepoPath, text: &str, console: &Console) -> Result<()> {
    write_file(&workspace.root.join(file.as_str()), text)?;
    console.say(&format!("Wrote {file}."));
    Ok(())
}

/// Writes today's findings into a new baseline, and returns the line of the account about them.
fn accept_findings(analyser: &Analyser, analysis: &Analysis, console: &Console) -> Result<Option<String>> {
    let (workspace, filter) = (&analyser.workspace, analyser.filter(&analysis.project, &Query::default())?);
    let linter = Linter::new(&analysis.project, &filter, None)?;
    let (mut baseline, outcome) = (Baseline::load(&linter)?, linter.run());
    if outcome.findings.is_empty() || exists(workspace, &baseline.file) {
        return Ok(None);
    }
    baseline.renew(&linter, &outcome);
    write_new(workspace, &baseline.file, &baseline.render(), console)?;
    let mut by_rule = BTreeMap::<&str, usize>::new();
    outcome.findings.iter().for_each(|(rule, _)| *by_rule.entry(rule.name).or_default() += 1);
    let by_rule: Vec<_> = by_rule.iter().map(|(rule, count)| format!("{count} {rule}")).collect();
    let all = counted(outcome.findings.len(), "lint finding");
    Ok(Some(format!("Accepted {all}, so that only new ones fail: {}.", by_rule.join(", "))))
}

/// Writes the parent pipeline, or prints it. Returns what the user has to do about it.
fn add_pipeline(workspace: &Workspace, is_new_project: bool, console: &Console) -> Result<Vec<String>> {
    let (file, directory) = (RepoPath::root().child(CI_FILE), &workspace.directory);
    if !exists(workspace, &file) {
        return write_new(workspace, &file, &parent_pipeline(directory), console)
            .map(|()| vec![SET_IMAGE.into()]);
    }
    let existing =
        ExistingCiFile::new(fs::read(workspace.root.join(CI_FILE)).map(tree::decode).unwrap_or_default());
    if existing.runs_tgpipe() {
        console.say(&format!("Kept {CI_FILE}, which already runs tgpipe."));
        let add_directory = format!(
            "{CI_FILE} does not run tgpipe in {directory}: make that its `directory`. \
             For a second project, include the component again, with its own `prefix`."
        );
        let steps = [
            (is_new_project && !existing.runs_in(directory), &*add_directory),
            (!existing.gives_image(), SET_IMAGE),
        ];
        return Ok(steps
            .into_iter()
            .filter(|(is_due, _)| *is_due)
            .map(|(_, step)| step.to_owned())
            .collect());
    }
    console.say(&format!("Kept {CI_FILE}. Add this to it:\n"));
    console.raw(existing.addition(directory))?;
    let step = format!("Add the lines above to {CI_FILE}.");
    Ok([&*step].into_iter().chain(existing.advice()).chain([SET_IMAGE]).map(String::from).collect())
}

/// What stands between this repository and a pipeline.
fn repairs(survey: &Survey, draft: Option<&Draft>, directory: &Path) -> Vec<String> {
    let directory = match directory.to_string_lossy() {
        path if path == "." => String::new(),
        path if path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) => format!(" {path}"),
        path => format!(" '{}'", path.replace('\'', "'\\''")),
    };
    let missing = Vec::from_iter(survey.missing_variables.iter().map(String::as_str)).join(", ");
    let (broken, file) = (survey.broken.len(), settings::FILE_NAME);
    [
        (!missing.is_empty()).then(|| {
            format!("Set {missing}, here and in GitLab or under `pipeline.job.variables`: the order depends on it.")
        }),
        draft.filter(|draft| !draft.excluded.is_empty()).map(|_| {
            format!("Fix each excluded stack that you still use, and delete its entry in {file}: it gets no job.")
        }),
        draft.filter(|_| !survey.stranded.is_empty()).map(|_| {
            let stacks = Vec::from_iter(survey.stranded.iter().map(RepoPath::as_str)).join(", ");
            format!("Exclude these too, unless the excluded stacks whose outputs they use are deployed: {stacks}.")
        }),
        (broken > 0).then(|| {
            let stacks = counted(broken, "stack");
            format!("Fix {stacks} that `tgpipe lint{directory}` shows, or use `exclude` in {file}.")
        }),
        Some(match survey.stacks {
            0 => "Add a stack: a directory with a terragrunt.hcl.".into(),
            _ => format!("Check the order: tgpipe layers{directory}"),
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}
