//! Evaluates the `unit` and `stack` blocks of one stack file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{GENERATED_DIRECTORY, Generated, STACK_FILE};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::{Attributes, Budget, Evaluator, Text, Value};
use crate::hcl::syntax::{Block, Body, File};
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup};
use crate::stack::reads::{Read, ReadKind, Recorder, Revision};
use crate::stack::terragrunt::scope::{FileScope, Place};
use crate::stack::terragrunt::{Experiment, Loader, Section, Source};

type ScopeVariables = Vec<(&'static str, Value)>;

pub enum Expanded {
    Members(Vec<Member>),
    /// It needs `values`, so it is there to be copied.
    Template,
    Broken(Box<Generated>),
}

pub struct Member {
    pub name: MemberName,
    /// `None` for a remote source.
    pub original: Option<RepoPath>,
    pub generated: Generated,
    pub span: Span,
}

#[derive(Clone)]
pub struct MemberName {
    pub is_stack: bool,
    pub label: Text,
    pub path: RepoPath,
}

/// Blocks to be evaluated elsewhere than they are written, with the names they could see there.
#[derive(Clone)]
pub struct Autoinclude {
    pub file: Arc<File>,
    /// The way to them: a block's index at each level.
    route: Vec<usize>,
    /// The directory of the stack file, whose members they may name.
    pub directory: RepoPath,
    pub variables: ScopeVariables,
}

impl Autoinclude {
    pub fn body(&self) -> &Body {
        self.route.iter().fold(&self.file.body, |body, index| &body.blocks[*index].body)
    }
}

pub fn read(sources: &Revision, directory: &RepoPath, parent: &Generated) -> Expanded {
    let recorder = || Recorder::new(sources, directory, Budget::FULL);
    let mut expanded = read_with(recorder(), directory, &Generated { traced: None, ..parent.clone() });
    if let (Expanded::Members(members), Some(traced)) = (&mut expanded, &parent.traced)
        && let Expanded::Members(twins) = read_with(recorder().traced(), directory, traced)
    {
        let mut twins: BTreeMap<_, _> =
            twins.into_iter().map(|twin| ((twin.name.path, twin.original), twin.generated)).collect();
        for Member { name, original, generated, .. } in members {
            generated.traced = twins.remove(&(name.path.clone(), original.clone())).map(Box::new);
        }
    }
    expanded
}

fn read_with(mut recorder: Recorder, directory: &RepoPath, parent: &Generated) -> Expanded {
    let members = recorder.seeing(true, || evaluate(&recorder, directory, parent));
    let trace = recorder.trace.take().unwrap_or_default();
    let effects: Arc<[_]> = parent.effects.iter().cloned().chain(trace.effects.take()).collect();
    let recorded = recorder.finish();
    let reads: Arc<[Read]> = parent.reads.iter().cloned().chain(recorded.reads).collect();
    match (members, recorded.diagnostics.into_iter().find(Diagnostic::is_error)) {
        (Ok(None), _) => Expanded::Template,
        (Err(fault), None) | (_, Some(fault)) => {
            Expanded::Broken(Box::new(Generated { reads, fault: Some(fault), ..parent.clone() }))
        }
        (Ok(Some(mut members)), None) => {
            for Member { generated, .. } in &mut members {
                (generated.reads, generated.effects) = (reads.clone(), effects.clone());
                generated.has_diverged |= trace.has_diverged.get();
                generated.unknown_path = recorded.unknown_path.clone().or(generated.unknown_path.take());
            }
            Expanded::Members(members)
        }
    }
}

/// `None` for a template.
fn evaluate(recorder: &Recorder, directory: &RepoPath, parent: &Generated) -> Result<Option<Vec<Member>>> {
    let path = directory.child(STACK_FILE);
    let Lookup::Found(node) = recorder.file(&path, ReadKind::Config, &Span::start_of(&path)) else {
        return Err(Diagnostic::error(format!("cannot read {path}"))
            .at(Span::start_of(&path))
            .help("make it a file in the repository"));
    };
    let (loader, file) = (Loader::new(recorder, directory, Some(parent)), recorder.parse(node)?);
    if parent.depth == 0 && loader.is_template(&file) {
        return Ok(None);
    }
    let included = loader.included_stack_files(&file)?;
    let whole =
        |file| Autoinclude { file, route: Vec::new(), directory: directory.clone(), variables: Vec::new() };
    let parts: Vec<_> =
        [file].into_iter().chain(included).map(whole).chain(parent.autoinclude.clone()).collect();
    // Paths come first, because the rest of a block may name another's.
    let mut blocks = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        let scope =
            FileScope::new(&loader, (&part.file.path, part.body()), Place::alone(directory), &part.variables);
        for (index, block) in part
            .body()
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| matches!(&*block.kind, "unit" | "stack"))
        {
            let name = name(block, directory, &scope.evaluator())?;
            if number > 0 {
                blocks.retain(|(earlier, _, other): &(usize, usize, MemberName)| {
                    *earlier == number || (other.is_stack, &other.label) != (name.is_stack, &name.label)
                });
            }
            blocks.push((number, index, name));
        }
    }
    let mut paths = BTreeSet::new();
    if let Some((number, index, name)) = blocks.iter().find(|(.., name)| !paths.insert(&name.path)) {
        let part = &parts[*number];
        return Err(Diagnostic::error(format!("two blocks generate {}", name.path))
            .at(part.file.span(part.body().blocks[*index].position))
            .help("give each a `path` of its own"));
    }
    let names: Vec<_> = blocks.iter().map(|(.., name)| name.clone()).collect();
    let siblings = variables(&names, &|_| &[], &|path| recorder.absolute(path));
    let mut members = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        let mut variables = [&part.variables[..], &siblings].concat();
        let scope =
            FileScope::new(&loader, (&part.file.path, part.body()), Place::alone(directory), &variables);
        let (locals, first) = (scope.locals(), members.len());
        for (_, index, name) in blocks.iter().filter(|(of, ..)| *of == number) {
            let block = &part.body().blocks[*index];
            let inner = block.body.blocks.iter().position(|inner| &*inner.kind == "autoinclude");
            let autoinclude = inner.map(|inner| Autoinclude {
                route: [&part.route[..], &[*index, inner]].concat(),
                ..whole(part.file.clone())
            });
            let generated = Generated { autoinclude, depth: parent.depth + 1, ..parent.clone() };
            members.push(member(
                recorder,
                directory,
                name.clone(),
                &Section::evaluate(block, &scope.evaluator()),
                generated,
            ));
        }
        variables.push(("local", locals));
        variables.extend(loader.values.clone().map(|values| ("values", values)));
        let autoincludes =
            members[first..].iter_mut().filter_map(|member| member.generated.autoinclude.as_mut());
        autoincludes.for_each(|autoinclude| autoinclude.variables = variables.clone());
    }
    let blocks = || parts.iter().flat_map(|part| &part.body().blocks);
    if parts.len() > 1 || blocks().any(|block| block.body.blocks("autoinclude").next().is_some()) {
        loader.needs(Experiment::StackDependencies);
    }
    if blocks().any(|block| block.body.attribute("update_source_with_cas").is_some()) {
        loader.needs(Experiment::Cas);
    }
    members.iter_mut().for_each(|member| member.generated.experiments.extend(&*loader.experiments.borrow()));
    Ok(Some(members))
}

fn name(block: &Block, directory: &RepoPath, evaluator: &Evaluator) -> Result<MemberName> {
    let value = |name| block.body.attribute(name).map_or(Value::Null, |value| evaluator.value(value));
    let in_place = value("no_dot_terragrunt_stack").to_bool() == Some(true);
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
    Ok(MemberName { is_stack: &*block.kind == "stack", label: block.label(0).into(), path })
}

fn member(
    recorder: &Recorder,
    directory: &RepoPath,
    name: MemberName,
    block: &Section,
    generated: Generated,
) -> Member {
    // With this flag, a relative source keeps meaning what it meant in the catalog.
    let written_in =
        (block.flag("update_source_with_cas") == Some(true)).then(|| block.span.file.directory());
    let sources = block
        .field("source")
        .map(|source| Source::candidates(source, written_in.as_ref().unwrap_or(directory), recorder));
    let (original, generated) = match sources.as_deref() {
        Some([Source::Local(original)]) => {
            let original = match recorder.find(original, &block.span) {
                Lookup::Found(node) if node.kind == Kind::Directory => &node.path,
                _ => original,
            };
            (Some(original.clone()), Generated { values: block.value("values").cloned(), ..generated })
        }
        // What was generated on disk has its own files for these.
        _ => (None, generated.without_values()),
    };
    Member { name, original, generated, span: block.span.clone() }
}

/// `unit.NAME.path` and `stack.NAME.path`, and below a stack those of its own members.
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
