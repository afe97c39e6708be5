//! Tells the stack files where generation starts from the stack files of a catalog. Terragrunt makes no such
//! distinction.

use std::collections::BTreeSet;

use super::blocks::StackFilePart;
use super::members::{self, Expanded};
use super::{Generated, is_output};
use crate::hcl::eval::Budget;
use crate::path::RepoPath;
use crate::repo::remote::SourceOf;
use crate::repo::tree::is_mounted;
use crate::stack::reads::{Recorder, Revision};
use crate::stack::terragrunt::{Loader, LocatedSource, STACK_FILE, Section};

/// The stack files that no other one names or generates, and the configurations that some block names.
pub fn find(sources: &Revision, directories: &[RepoPath]) -> (Vec<RepoPath>, BTreeSet<RepoPath>) {
    let (mut named, mut generated) = (BTreeSet::new(), BTreeSet::new());
    for directory in directories {
        named.extend(named_sources(sources, directory).unwrap_or_default());
        let start = Generated { traced: None, ..Generated::start(sources, directory, directory) };
        if let Expanded::Members(members, _) = members::read(sources, directory, &start) {
            generated.extend(members.into_iter().map(|member| member.name.path));
        }
    }
    let holders: BTreeSet<_> = directories.iter().map(RepoPath::as_str).collect();
    let is_top = |directory: &&RepoPath| {
        !named.contains(*directory)
            && !generated.contains(*directory)
            && !is_output(directory, |holder| holders.contains(holder))
    };
    (directories.iter().filter(is_top).cloned().collect(), named)
}

/// The local sources of a stack file's blocks. They are templates even if the block is disabled, or the file
/// is a template that nothing uses.
fn named_sources(sources: &Revision, directory: &RepoPath) -> Option<Vec<RepoPath>> {
    let recorder = Recorder::new(sources, directory, Budget::FULL);
    let (file, loader) =
        (members::parse(&recorder, directory).ok()?, Loader::new(&recorder, directory, None));
    let parts = StackFilePart::all_of(&loader, file, None).ok()?;
    let mut named = Vec::new();
    for (part, variables) in parts.iter().zip(StackFilePart::variables_of(&parts, &loader, &Vec::new())) {
        let scope = part.scope(&loader, &variables);
        for (_, block) in part.blocks() {
            let section = Section::evaluate_except("values", block, &scope.evaluator());
            let known = section.field("source").filter(|source| source.value.is_known());
            let located =
                known.map(|source| LocatedSource::candidates(source, SourceOf::Member, directory, &recorder));
            named.extend(located.into_iter().flatten().filter_map(|source| source.directory));
        }
    }
    let real = named.iter().filter_map(|source| Some(sources.index.get(&source.path)?.path.clone()));
    let is_template = |path: &RepoPath| {
        !is_mounted(path)
            && !directory.is_within(path)
            && (sources.has_config(path) || sources.index.get(&path.child(STACK_FILE)).is_some())
    };
    Some(real.filter(is_template).collect())
}
