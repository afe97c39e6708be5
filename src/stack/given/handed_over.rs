//! The files that are evaluated here, and that a provider or a program may read as well. Their bytes count.

use std::collections::BTreeSet;

use crate::hcl::eval::{Shape, Term, Value};
use crate::hcl::syntax::{Expression, Form, Part};
use crate::path::RepoPath;
use crate::repo::tree::without_ref;
use crate::stack::reads::{Read, ReadKind, Recorder};
use crate::stack::terraform::Modules;
use crate::stack::terragrunt::Config;

pub fn find(
    recorder: &Recorder,
    stack: &RepoPath,
    reads: &[Read],
    config: &Config,
    modules: &Modules,
    runs_programs: bool,
) -> Vec<Read> {
    // Var-files are named in `extra_arguments` in order to be read as they are here.
    let fields = config.sections.iter().flat_map(|section| {
        section
            .fields
            .iter()
            .filter(|field| &*section.kind != "extra_arguments" || &*field.name == "env_vars")
    });
    let mut texts = Vec::new();
    fields.chain(&config.attributes).for_each(|field| gather_texts(&field.value, &mut texts));
    let own_directory = recorder.absolute(stack);
    let gives_directory = modules.files().any(|code| code.outline().hands_over_directory)
        || texts.iter().any(|text| [".", &own_directory].contains(&text.trim_end_matches('/')));
    let is_copied = |file: &RepoPath| {
        reads.iter().any(|read| matches!(read.kind, ReadKind::Directory) && file.is_within(&read.path))
    };
    let is_named = |file: &RepoPath| match file.name().ends_with(".hcl") {
        // The name alone is often in a comment or a tag.
        true => {
            texts.iter().any(|text| text.contains(file.name()) && text.contains(&recorder.absolute(file)))
        }
        false => texts.iter().any(|text| text.contains(file.name())),
    };
    let code_may_read = |file: &RepoPath| {
        let mut expressions = modules.files().flat_map(|code| code.file.body.expressions());
        runs_programs
            || modules.incomplete
            || expressions.any(|expression| expression.any(&|inner| may_name(inner, file)))
    };
    let handed_over = reads.iter().filter(|read| {
        read.is_seen
            && match read.kind {
                ReadKind::Directory => gives_directory,
                ReadKind::Config => is_named(&read.path),
                ReadKind::Data => is_named(&read.path) || is_copied(&read.path) && code_may_read(&read.path),
                _ => false,
            }
    });
    handed_over.map(|read| Read { is_seen: false, ..read.clone() }).collect()
}

/// Another file in the same place is another thing to be given, although neither has changed.
pub fn paths<'a>(config: &RepoPath, reads: impl Iterator<Item = &'a Read>) -> Term {
    let unseen = reads.filter(|read| match read.kind {
        ReadKind::Absent => false,
        ReadKind::Directory => true,
        _ => !read.is_seen,
    });
    let paths = BTreeSet::from_iter(unseen.map(|read| without_ref(read.path.as_str())));
    Term::of((without_ref(config.as_str()), paths), &[])
}

fn gather_texts<'v>(value: &'v Value, texts: &mut Vec<&'v str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::List(items) | Value::Set(items) => items.iter().for_each(|item| gather_texts(item, texts)),
        Value::Unknown(unknown) => match &unknown.shape {
            Shape::Partial(text) => texts.push(text),
            Shape::OneOf(candidates) => candidates.iter().for_each(|one| gather_texts(one, texts)),
            Shape::Any | Shape::AtLeast(_) => {}
        },
        _ => {}
    }
    value.certain_attributes().into_iter().flatten().for_each(|(_, inner)| gather_texts(inner, texts));
}

/// Text with the file's name or its directory's, or a path whose end is computed.
fn may_name(expression: &Expression, file: &RepoPath) -> bool {
    let (directory, ending) = (file.directory(), file.name().rfind('.').map(|dot| &file.name()[dot..]));
    let names =
        |text: &str| text.contains(file.name()) || text.split('/').any(|name| name == directory.name());
    match &expression.form {
        Form::String(text) => names(text),
        Form::Template(parts) => parts.iter().any(|part| {
            matches!(part, Part::Literal(text) if names(text) || text.ends_with('/') || ending.is_some_and(|ending| text.ends_with(ending)))
        }),
        _ => false,
    }
}
