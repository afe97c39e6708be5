//! Evaluates the `unit` and `stack` blocks of one stack file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::blocks::{self, MemberBlock, MemberName, StackFilePart};
use super::{Generated, STACK_FILE};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::{Budget, Effect, Evaluator, Term, Value};
use crate::hcl::syntax::{Block, File, is_identifier};
use crate::path::RepoPath;
use crate::repo::remote::{GitAddress, SourceOf};
use crate::repo::tree::{Kind, Lookup};
use crate::stack::reads::{Read, ReadKind, Recorder, Revision};
use crate::stack::terragrunt::autoinclude::Autoinclude;
use crate::stack::terragrunt::{Experiment, Loader, LocatedSource, Section, UnpinnedSource};

pub enum Expanded {
    /// The file's units and stacks, and those of their sources that have not been fetched.
    Members(Vec<Member>, BTreeSet<GitAddress>),
    /// The file needs `values`, so it exists only to be copied.
    Template,
    Broken(Box<Generated>),
}

#[derive(Clone)]
pub struct Member {
    pub name: MemberName,
    pub generated: Generated,
    /// Whether Terragrunt accepts a source that has no configuration.
    pub may_be_plain: bool,
    pub span: Span,
}

pub fn read(sources: &Revision, directory: &RepoPath, parent: &Generated) -> Expanded {
    let recorder = || Recorder::new(sources, directory, Budget::FULL).in_jobs_of(&parent.jobs_of);
    let mut expanded = read_with(recorder(), directory, &Generated { traced: None, ..parent.clone() });
    if let (Expanded::Members(members, _), Some(traced)) = (&mut expanded, &parent.traced)
        && let Expanded::Members(twins, _) = read_with(recorder().traced(), directory, traced)
    {
        let copy = |member: &Member| (member.name.path.clone(), member.generated.original_path().cloned());
        let mut twins: BTreeMap<_, _> = twins.into_iter().map(|twin| (copy(&twin), twin.generated)).collect();
        for member in members {
            member.generated.traced = twins.remove(&copy(member)).map(Box::new);
        }
    }
    expanded
}

fn read_with(mut recorder: Recorder, directory: &RepoPath, parent: &Generated) -> Expanded {
    recorder.inherit_variables(&parent.variables);
    let members = recorder.seeing(true, || evaluate(&recorder, directory, parent));
    let notes = recorder.trace.is_some().then(|| Arc::new(recorder.take_notes()));
    let trace = recorder.trace.take().unwrap_or_default();
    let variables = Arc::new(recorder.asked_variables());
    let recorded = recorder.finish();
    let reads: Arc<[Read]> = parent.reads.iter().cloned().chain(recorded.reads).collect();
    match (members, recorded.diagnostics.into_iter().find(Diagnostic::is_error)) {
        (Ok(None), _) => Expanded::Template,
        (Err(fault), None) | (_, Some(fault)) => {
            Expanded::Broken(Box::new(Generated { reads, variables, fault: Some(fault), ..parent.clone() }))
        }
        (Ok(Some(mut members)), None) => {
            for Member { generated, .. } in &mut members {
                generated.reads = reads.clone();
                generated.notes.extend(notes.clone());
                generated.variables = variables.clone();
                generated.has_diverged |= trace.has_diverged.get();
                generated.unknown_path = recorded.unknown_path.clone().or(generated.unknown_path.take());
            }
            Expanded::Members(members, recorded.unfetched)
        }
    }
}

pub fn parse(recorder: &Recorder, directory: &RepoPath) -> Result<Arc<File>> {
    let path = directory.child(STACK_FILE);
    let Lookup::Found(node) = recorder.file(&path, ReadKind::Config, &Span::start_of(&path)) else {
        return Err(Diagnostic::error(format!("cannot read {path}"))
            .at(Span::start_of(&path))
            .help("make it a file in the repository"));
    };
    recorder.parse(node)
}

/// The units and stacks of a stack file; `None` if the file is a template.
fn evaluate(recorder: &Recorder, directory: &RepoPath, parent: &Generated) -> Result<Option<Vec<Member>>> {
    let (file, loader) = (parse(recorder, directory)?, Loader::new(recorder, directory, Some(parent)));
    if parent.depth == 0 && loader.is_template(&file) {
        return Ok(None);
    }
    let parts = StackFilePart::all_of(&loader, file, parent.autoinclude.as_ref())?;
    // Paths come first, because the rest of a block may name another's.
    let blocks = blocks::gather(&loader, &parts)?;
    let names: Vec<_> = blocks.iter().map(|block| block.name.clone()).collect();
    let siblings = blocks::variables(&names, &|_| &[], &|path| recorder.absolute(path));
    let mut members = Vec::new();
    let variables = StackFilePart::variables_of(&parts, &loader, &siblings);
    for (number, (part, variables)) in parts.iter().zip(variables).enumerate() {
        let scope = part.scope(&loader, &variables);
        let values = loader.values.clone().map(|values| ("values", values));
        let seen_inside =
            Vec::from_iter(variables.iter().cloned().chain([("local", scope.locals())]).chain(values));
        for MemberBlock { index, instance, name, .. } in blocks.iter().filter(|block| block.part == number) {
            let block = &part.written.body().blocks[*index];
            let inner = block.body.blocks.iter().position(|inner| &*inner.kind == "autoinclude");
            let autoinclude = inner.map(|inner| Autoinclude {
                file: part.written.file.clone(),
                route: [&part.written.route[..], &[*index, inner]].concat(),
                directory: directory.clone(),
                variables: seen_inside.iter().cloned().chain(instance.binding.clone()).collect(),
            });
            // Terragrunt rewrites the sources of the copied file alone.
            let original = parent.original.clone().filter(|_| number == 0);
            let generated = Generated { autoinclude, original, depth: parent.depth + 1, ..parent.clone() };
            let (mut member, notes) = recorder.apart(|| {
                instance.evaluate(&scope.evaluator(), |inner| member(&loader, name, block, inner, generated))
            });
            member.generated.notes.extend(recorder.trace.is_some().then(|| notes.into()));
            members.push(member);
        }
    }
    let blocks = || parts.iter().flat_map(|part| &part.written.body().blocks);
    if parts.len() > 1 || blocks().any(|block| block.body.blocks("autoinclude").next().is_some()) {
        loader.needs(Experiment::StackDependencies);
    }
    if blocks().any(|block| block.body.attribute("update_source_with_cas").is_some()) {
        loader.needs(Experiment::Cas);
    }
    members.iter_mut().for_each(|member| member.generated.experiments.extend(&*loader.experiments.borrow()));
    Ok(Some(members))
}

/// Evaluates one `unit` or `stack` block. On entry, `generated.original` is the original of the file that has the
/// block.
fn member(
    loader: &Loader,
    name: &MemberName,
    block: &Block,
    evaluator: &Evaluator,
    mut generated: Generated,
) -> Member {
    let (recorder, section) = (loader.recorder, Section::evaluate(block, evaluator));
    let source = section.field("source");
    // Terragrunt writes each key of `values` as an attribute's name, and cannot read the file if it is not one.
    let keys = section.value("values").and_then(Value::certain_attributes).into_iter().flatten();
    for (key, _) in keys.filter(|(key, _)| !is_identifier(key)) {
        recorder.note(Effect::Failure, || Term::of(("key of values", key), &[]));
    }
    let in_catalog =
        generated.original.take().and_then(|original| LocatedSource::in_catalog(&block.body, &original));
    let mut sources = match (in_catalog, source) {
        (None, Some(source)) => {
            LocatedSource::candidates(source, SourceOf::Member, loader.directory, recorder)
        }
        (in_catalog, _) => Vec::from_iter(in_catalog),
    };
    generated.unpinned.extend(UnpinnedSource::of(&section, SourceOf::Member));
    let only = sources.pop().filter(|_| sources.is_empty());
    generated.fetch_failure = only.as_ref().and_then(|source| source.fetch_failure.clone());
    let generated = match only.and_then(|source| source.directory) {
        Some(mut original) => {
            if let Lookup::Found(node) = recorder.find(&original.path, &section.span)
                && node.kind == Kind::Directory
            {
                original.path = node.path.clone();
            }
            Generated { original: Some(original), values: section.value("values").cloned(), ..generated }
        }
        // A unit that was generated on disk has its values and its `autoinclude` in files of its own.
        None => generated.without_values(),
    };
    let may_be_plain =
        ["no_dot_terragrunt_stack", "no_validation"].iter().any(|flag| section.flag(flag) == Some(true));
    Member { name: name.clone(), generated, may_be_plain, span: section.span }
}
