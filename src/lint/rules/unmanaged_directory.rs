//! Code beside a stack that nothing runs.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Finding, Linter};
use crate::diagnostic::{Diagnostic, Span};
use crate::hcl::syntax::{self, Form};
use crate::path::RepoPath;
use crate::project::Project;
use crate::repo::tree::{Index, Kind, Node};
use crate::stack::reads::{ReadKind, is_code_file};
use crate::stack::terragrunt::{Source, defines_stacks};

pub fn check(linter: &Linter) -> Vec<Finding> {
    let (project, index) = (linter.project, &linter.project.sources.index);
    let parents: BTreeSet<_> = project.stacks.iter().filter_map(|stack| stack.path.parent()).collect();
    let beside = parents.iter().filter_map(|parent| index.children(index.get(parent)?).ok()).flatten();
    let beside = beside.filter(|node| node.is_searched_directory() && project.id(&node.path).is_none());
    let bare: Vec<_> = beside.filter_map(|node| Some((&node.path, bare_code(index, node)?))).collect();
    if bare.is_empty() {
        return Vec::new();
    }
    let (mut used, open) = used_by_stacks(project);
    used.extend(bare.iter().flat_map(|(_, files)| files).flat_map(|file| modules_called_in(index, file)));
    let unused = bare.iter().filter(|(directory, _)| {
        linter.filter.leaves_out(directory).is_none()
            && !used.contains(*directory)
            && !directory.ancestors().any(|above| open.contains(above))
    });
    let found = unused.map(|(directory, files)| {
        let main = files.iter().find(|file| file.name() == "main.tf").or(files.first());
        let message = format!("{directory} has code but no terragrunt.hcl, so no pipeline runs it");
        let diagnostic = Diagnostic::error(message)
            .at(main.map(|file| Span::start_of(file)))
            .help("add a terragrunt.hcl, delete the directory, or list it under `exclude`");
        Finding::new(directory, diagnostic).allowed_at(files.iter().map(|file| Span::start_of(file)))
    });
    found.collect()
}

/// The code files of a directory that has some, and no configuration.
fn bare_code<'a>(index: &Index, directory: &'a Node) -> Option<Vec<&'a RepoPath>> {
    let files = index.children(directory).ok()?.iter().filter(|child| child.kind != Kind::Directory);
    let files = files.map(|file| &file.path);
    let is_managed = files.clone().any(|file| defines_stacks(file.name()));
    let code: Vec<_> = files.filter(|file| is_code_file(file.name())).collect();
    (!is_managed && !code.is_empty()).then_some(code)
}

/// The directories whose code stacks use, and those under which they may use any.
fn used_by_stacks(project: &Project) -> (FxHashSet<RepoPath>, FxHashSet<&str>) {
    let (mut used, mut open, mut files) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    for stack in &project.stacks {
        for read in stack.reads() {
            match read.kind {
                ReadKind::Directory | ReadKind::Packed => _ = used.insert(read.path.clone()),
                ReadKind::Under(_) => _ = open.insert(read.path.as_str()),
                _ => files.extend(read.file().filter(|file| is_code_file(file.name()))),
            }
        }
        // A remote source may be a release of this very repository.
        used.extend(stack.sources.iter().filter_map(|source| match source {
            Source::Remote(address) => RepoPath::new(address.rsplit_once("//")?.1),
            _ => None,
        }));
    }
    used.extend(files.into_iter().map(RepoPath::directory));
    (used, open)
}

fn modules_called_in(index: &Index, file: &RepoPath) -> Vec<RepoPath> {
    let Some(parsed) = index.text(file).and_then(|text| syntax::parse(file, &text).ok()) else {
        return Vec::new();
    };
    let sources =
        parsed.body.blocks("module").filter_map(|call| match &call.body.attribute("source")?.form {
            Form::String(source) if source.starts_with('.') => file.directory().join(source),
            _ => None,
        });
    sources.collect()
}
