//! Gathers the `unit` and `stack` blocks of one stack file, and works out where each is generated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::GENERATED_DIRECTORY;
use crate::diagnostic::{Diagnostic, Result};
use crate::hcl::eval::{Attributes, Evaluator, Text, Value};
use crate::hcl::syntax::{Block, File};
use crate::path::RepoPath;
use crate::stack::terragrunt::autoinclude::{Autoinclude, ScopeVariables};
use crate::stack::terragrunt::iteration::BlockInstance;
use crate::stack::terragrunt::loader::Loader;
use crate::stack::terragrunt::scope::{FileScope, Place};

#[derive(Clone)]
pub struct MemberName {
    pub is_stack: bool,
    pub label: Text,
    pub path: RepoPath,
}

/// A file, or the inside of an `autoinclude`, whose blocks count as the stack file's.
pub struct StackFilePart {
    pub written: Autoinclude,
    role: PartRole,
}

#[derive(Clone, Copy, PartialEq)]
enum PartRole {
    Own,
    Included,
    /// An `autoinclude`, whose blocks replace earlier blocks of the same names.
    Autoincluded,
}

/// One instance of a block.
pub struct MemberBlock {
    /// The index of the block's part. `index` is the block's position within that part.
    pub part: usize,
    pub index: usize,
    pub instance: BlockInstance,
    pub name: MemberName,
}

impl StackFilePart {
    /// The parts of a stack file, starting with the file itself.
    pub fn all_of(loader: &Loader, file: Arc<File>, given: Option<&Autoinclude>) -> Result<Vec<Self>> {
        let whole = |role| {
            let directory = loader.directory;
            move |file| Self {
                written: Autoinclude {
                    file,
                    route: Vec::new(),
                    directory: directory.clone(),
                    variables: Vec::new(),
                },
                role,
            }
        };
        let (included, beside) = (loader.included_stack_files(&file)?, loader.stack_autoinclude_file()?);
        let mut parts = vec![whole(PartRole::Own)(file)];
        parts.extend(included.into_iter().map(whole(PartRole::Included)));
        parts.extend(beside.map(whole(PartRole::Autoincluded)));
        parts.iter().for_each(|part| loader.check(&part.written.file));
        parts.extend(given.map(|written| Self { written: written.clone(), role: PartRole::Autoincluded }));
        Ok(parts)
    }

    /// The variables that each part can use besides its own locals. An included file sees the stack file's locals.
    pub fn variables_of(parts: &[Self], loader: &Loader, more: &ScopeVariables) -> Vec<ScopeVariables> {
        let of_part = |part: &Self| {
            let borrows =
                part.role == PartRole::Included && part.written.body().blocks("locals").next().is_none();
            let locals = borrows.then(|| ("local", parts[0].scope(loader, more).locals()));
            part.written.variables.iter().chain(more).cloned().chain(locals).collect()
        };
        parts.iter().map(of_part).collect()
    }

    /// The scope of a part. The functions of an `autoinclude` run in the directory of the stack file that has it.
    pub fn scope<'a>(&'a self, loader: &'a Loader<'a>, variables: &'a ScopeVariables) -> FileScope<'a> {
        let Autoinclude { file, directory, .. } = &self.written;
        FileScope::new(loader, (&file.path, self.written.body()), Place::alone(directory), variables)
    }

    pub fn blocks(&self) -> impl Iterator<Item = (usize, &Block)> {
        self.written
            .body()
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| matches!(&*block.kind, "unit" | "stack"))
    }
}

/// The blocks that generate something, in the order of their parts.
pub fn gather(loader: &Loader, parts: &[StackFilePart]) -> Result<Vec<MemberBlock>> {
    // For each kind and label, the part whose block is used.
    let mut owners = BTreeMap::new();
    for (number, part) in parts.iter().enumerate() {
        for (_, block) in part.blocks() {
            let earlier = owners.insert((&block.kind, block.label(0)), number);
            if part.role == PartRole::Included && earlier.is_some_and(|earlier| earlier != number) {
                return Err(Diagnostic::error(format!(
                    "there is already a {} `{}`",
                    block.kind,
                    block.label(0)
                ))
                .at(part.written.file.span(block.position))
                .help("give it another name; only an `autoinclude` may replace a block"));
            }
        }
    }
    let (mut gathered, mut paths) = (Vec::new(), BTreeSet::new());
    let variables = StackFilePart::variables_of(parts, loader, &Vec::new());
    for (number, (part, variables)) in parts.iter().zip(&variables).enumerate() {
        let scope = part.scope(loader, variables);
        let evaluator = scope.evaluator();
        for (index, block) in
            part.blocks().filter(|(_, block)| owners[&(&block.kind, block.label(0))] == number)
        {
            for instance in BlockInstance::all_of(block, &evaluator) {
                let named =
                    instance.evaluate(&evaluator, |inner| name(loader, block, &instance.label, inner))?;
                let Some(name) = named else { continue };
                if !paths.insert(name.path.clone()) {
                    return Err(Diagnostic::error(format!(
                        "two blocks generate {}",
                        loader.recorder.shown(&name.path)
                    ))
                    .at(evaluator.span(block.position))
                    .help("give each a `path` of its own"));
                }
                gathered.push(MemberBlock { part: number, index, instance, name });
            }
        }
    }
    Ok(gathered)
}

/// A block's kind, label and generated path; `None` if the block is disabled.
fn name(loader: &Loader, block: &Block, label: &Text, evaluator: &Evaluator) -> Result<Option<MemberName>> {
    let value = |name| block.body.attribute(name).map_or(Value::Null, |value| evaluator.value(value));
    // Without the experiment, Terragrunt ignores `enabled` here.
    if value("enabled").to_bool() == Some(false) && loader.recorder.has_experiment("block-iteration") {
        return Ok(None);
    }
    let (directory, in_place) = (loader.directory, value("no_dot_terragrunt_stack").to_bool() == Some(true));
    let (holder, written) =
        (if in_place { directory.clone() } else { directory.child(GENERATED_DIRECTORY) }, value("path"));
    let path = written
        .as_str()
        .and_then(|path| holder.join(path))
        .filter(|path| path.is_within(&holder) && *path != holder);
    let path = path.ok_or_else(|| {
        let why =
            written.unknown().map(|unknown| format!(": it depends on {}", unknown.cause)).unwrap_or_default();
        Diagnostic::error(format!("the `path` of this block is not a known relative path{why}"))
            .at(evaluator.span(block.position))
            .help("give it a path inside the stack's directory that needs no command")
    })?;
    Ok(Some(MemberName { is_stack: &*block.kind == "stack", label: label.clone(), path }))
}

/// The variables `unit` and `stack`, as in `unit.NAME.path`. A stack's entry also has those of its own members.
pub fn variables<'a>(
    names: &[MemberName],
    inside: &dyn Fn(&RepoPath) -> &'a [MemberName],
    absolute: &dyn Fn(&RepoPath) -> String,
) -> ScopeVariables {
    fn describe<'a>(
        name: &MemberName,
        inside: &dyn Fn(&RepoPath) -> &'a [MemberName],
        absolute: &dyn Fn(&RepoPath) -> String,
    ) -> (Text, Value) {
        let mut attributes: Attributes =
            inside(&name.path).iter().map(|inner| describe(inner, inside, absolute)).collect();
        attributes.extend([
            ("path".into(), absolute(&name.path).into()),
            ("name".into(), Value::String(name.label.clone())),
        ]);
        (name.label.clone(), attributes.into())
    }
    let of_kind = |is_stack| {
        Value::object(
            names
                .iter()
                .filter(|name| name.is_stack == is_stack)
                .map(|name| describe(name, inside, absolute)),
        )
    };
    vec![("unit", of_kind(false)), ("stack", of_kind(true))]
}
