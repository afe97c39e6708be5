//! `tgpipe why`

use std::path::{Path, PathBuf};

use super::analysis::{Analysis, Flags};
use super::workspace::Workspace;
use super::{Context, Status};
use crate::diagnostic::{ErrorKind, Result, nearest};
use crate::pipeline::Mode;
use crate::project::NotAStack;
use crate::report::why;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tgpipe why live/prod/app --base origin/main
  tgpipe why live/prod/app --changed modules/vpc/main.tf")]
pub struct WhyArgs {
    /// A stack's directory, or the end of its path
    stack: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: WhyArgs, context: &Context) -> Result<Status> {
    let Context { console, .. } = context;
    // The stack may be in a project below this directory, and need not exist on disk.
    let near = args.stack.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new("."));
    let mut workspace = Workspace::find(near, console)?;
    workspace.directory = workspace.settings.directory.clone();
    let Analysis { project, selection } = &args.flags.analyse(&workspace, Mode::Plan, context)?;
    console.diagnostics(&selection.diagnostics);
    let path = workspace.resolve(&args.stack)?;
    let path = if path.name().starts_with("terragrunt.hcl") { path.directory() } else { path };
    let written = args.stack.to_string_lossy();
    let ending = format!("/{}", written.trim_matches('/'));
    let by_ending: Vec<_> =
        project.ids().filter(|stack| project.path(*stack).as_str().ends_with(&ending)).collect();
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
    let answer = match (project.id(&path), other, by_ending.as_slice()) {
        (Some(stack), ..) | (None, None, &[stack]) => why::render(project, selection, stack),
        (None, Some(what), _) => format!("{path} {what}.\n"),
        (None, None, several) => {
            let listed = several
                .iter()
                .take(5)
                .map(|stack| project.path(*stack).as_str())
                .collect::<Vec<_>>()
                .join(" or ");
            let meant = nearest(path.as_str(), project.stacks.iter().map(|stack| stack.path.as_str()));
            let help = match Some(&*listed).filter(|listed| !listed.is_empty()).or(meant) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "`tgpipe graph` lists the stacks".to_owned(),
            };
            return Err(ErrorKind::Usage.error(format!("{written} does not name one stack")).help(help));
        }
    };
    console.styled(&answer)?;
    Ok(Status::Fine)
}
