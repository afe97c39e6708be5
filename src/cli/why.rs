//! `tgpipe why`

use std::path::{Path, PathBuf};

use super::{Context, Flags, Status};
use crate::change::Analysis;
use crate::diagnostic::{ErrorKind, Result, nearest};
use crate::output::why;
use crate::path::RepoPath;
use crate::project::NotAStack;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe why live/prod/app --base origin/main
  tgpipe why live/prod/app --changed modules/vpc/main.tf")]
pub struct WhyArgs {
    /// A stack's directory, or its short name such as prod/dns
    stack: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: WhyArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    // The stack may be in a project below this directory, and need not exist on disk.
    let near = args.stack.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new("."));
    let mut workspace = context.workspace(near)?;
    workspace.directory = workspace.settings.directory.clone();
    let Analysis { project, selection } = &args.flags.analyse(&context.analyser(workspace.clone()))?;
    console.diagnostics(&selection.diagnostics);
    let path = workspace.resolve(&args.stack)?;
    let path = if path.name().starts_with("terragrunt.hcl") { path.directory() } else { path };
    let written = args.stack.to_string_lossy();
    let other = match project.not_stacks.get(&path) {
        Some(NotAStack::Parent) => {
            Some("is not a stack: it has no code, and other stacks include its configuration")
        }
        Some(NotAStack::Data) => Some("is not a stack: it has no code, and other stacks only read it"),
        Some(NotAStack::Template) => Some("is not a stack: it needs `values`, which only a stack file gives"),
        None if project.expansion.is_template(&path) => Some("is not a stack: a stack file copies it"),
        None => selection
            .removals
            .iter()
            .any(|removal| removal.stack.path == path)
            .then_some("is removed, so it gets jobs that destroy it"),
    };
    let answer = match (project.id(&path), other) {
        (Some(stack), _) => why::render(project, selection, stack),
        (None, Some(what)) => format!("{path} {what}.\n"),
        (None, None) => match project
            .stack_named(&written, &RepoPath::root())?
            .and_then(|path| project.id(path))
        {
            Some(stack) => why::render(project, selection, stack),
            None => {
                let meant = nearest(path.as_str(), project.stacks.iter().map(|stack| stack.path.as_str()));
                let help = meant.map_or("`tgpipe graph` lists the stacks".to_owned(), |meant| {
                    format!("did you mean {meant}?")
                });
                return Err(ErrorKind::Usage.error(format!("{written} does not name one stack")).help(help));
            }
        },
    };
    console.styled(&answer)?;
    Ok(Status::Fine)
}
