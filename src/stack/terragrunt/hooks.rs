//! What a configuration's hooks read, and the workspace that they select.

use super::config::{Config, Section};
use crate::hcl::eval::{Cause, Value};
use crate::path::RepoPath;
use crate::stack::reads::Recorder;

/// Records the paths that the hooks name. Returns the workspace that they select before a plan, if they do.
pub fn read(config: &Config, bases: &[RepoPath], recorder: &Recorder) -> Option<Value> {
    let mut workspace = None;
    for hook in config.hooks() {
        let Some(command) = hook.field("execute") else { continue };
        let chosen = hook.value("working_dir").and_then(Value::as_str);
        let directories =
            Vec::from_iter(bases.iter().filter_map(|base| recorder.place(base, chosen.unwrap_or("."))));
        let lists = command.value.candidates().iter().filter_map(Value::as_items);
        let scripts =
            Vec::from_iter(lists.flat_map(|words| recorder.command(words, &directories, &command.span)));
        if let (Some(chosen), Some(stack)) = (chosen, bases.first()) {
            recorder.mention(stack, chosen, &command.span);
        }
        if runs_before_plan(hook) {
            // A script may choose any workspace, or none.
            let in_script = || {
                scripts.iter().find(|script| recorder.selects_workspace(script))?;
                let cause = Cause::new("the workspace that a hook's script selects", hook.span.clone());
                Some(cause.one_of(["default".into(), cause.any()]))
            };
            workspace = named_workspace(hook, &command.value).or_else(in_script).or(workspace);
        }
    }
    workspace
}

fn runs_before_plan(hook: &Section) -> bool {
    // An `init` has ended before a plan starts.
    let earlier: &[&str] = if &*hook.kind == "before_hook" { &["init", "plan", "apply"] } else { &["init"] };
    let commands = hook.value("commands").filter(|commands| commands.is_known()).and_then(Value::as_items);
    hook.flag("if") != Some(false)
        && commands.is_none_or(|commands| earlier.iter().any(|name| commands.contains(&(*name).into())))
}

/// The name after `workspace select` or `workspace new`, in a list of words or in a line for a shell.
fn named_workspace(hook: &Section, command: &Value) -> Option<Value> {
    let items = command.as_items()?;
    let line = Vec::from_iter(items.iter().filter_map(Value::with_holes)).join(" ").replace(['"', '\''], "");
    let words = Vec::from_iter(line.split(|next: char| next.is_whitespace() || ";|&".contains(next)));
    let start = words.windows(2).position(|pair| matches!(pair, ["workspace", "select" | "new"]))?;
    let name = words[start + 2..].iter().find(|word| !word.is_empty() && !word.starts_with('-'))?;
    let from_shell = Cause::new("the workspace that a hook selects", hook.span.clone());
    Some(match command.unknown() {
        _ if name.contains(['$', '`']) => from_shell.any(),
        unknown => unknown.map_or(&from_shell, |unknown| &unknown.cause).partial(name),
    })
}
