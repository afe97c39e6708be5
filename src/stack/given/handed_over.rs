//! Finds the files that tgpipe evaluates, and that a provider or a program may also read. They are compared by
//! bytes.

use std::collections::BTreeSet;

use super::Programs;
use crate::hcl::eval::{Shape, Term, Value};
use crate::hcl::syntax::{Expression, Form, Part};
use crate::path::RepoPath;
use crate::repo::tree::without_ref;
use crate::stack::reads::{Read, ReadKind, Recorder};
use crate::stack::terraform::Modules;
use crate::stack::terragrunt::{Config, Layer};

/// The reads that must be compared by bytes although tgpipe evaluates them. `runs_programs` is true for any
/// program, plain or not.
pub fn find(
    recorder: &Recorder,
    stack: &RepoPath,
    reads: &[Read],
    (config, layers): (&Config, &[Layer]),
    modules: &Modules,
    (programs, runs_programs): (&Programs, bool),
) -> Vec<Read> {
    let texts = given_texts(config, layers);
    let own_directory = recorder.absolute(stack);
    let gives_directory = modules.files().any(|code| code.outline().hands_over_directory)
        || texts.iter().any(|text| [".", &own_directory].contains(&text.trim_end_matches('/')));
    let unseen = reads.iter().filter(|read| runs_programs && !read.is_seen).filter_map(Read::file);
    let scripts: Vec<_> = unseen.filter_map(|file| recorder.text_in_directory(file)).collect();
    let in_code = |path: &RepoPath| modules.files().any(|code| code.outline().names.contains(path.name()));
    let is_named = |file: &RepoPath| {
        // The name of a configuration alone is often in a comment or a tag.
        let is_whole = |text: &str| !file.name().ends_with(".hcl") || text.contains(&recorder.absolute(file));
        texts.iter().any(|text| text.contains(file.name()) && is_whole(text))
            || scripts.iter().any(|script| script.contains(file.name()))
    };
    // A file's path inside each directory that Terragrunt copies it with.
    let copied = |file: &'_ RepoPath| -> Vec<RepoPath> {
        let directories = reads.iter().filter(|read| matches!(read.kind, ReadKind::Directory));
        directories.filter_map(|read| RepoPath::new(file.below(&read.path)?)).collect()
    };
    let code_may_read = |file: &RepoPath, inside: &RepoPath| {
        let mut expressions = modules.files().flat_map(|code| code.file.body.expressions());
        let is_above =
            |name: &str| name == file.directory().name() || inside.segments().any(|own| own == name);
        let holds_it = |text: &&str| {
            RepoPath::new(text).is_some_and(|given| !given.is_root() && inside.is_within(&given))
        };
        runs_programs
            || modules.incomplete
            || texts.iter().any(holds_it)
            || expressions.any(|expression| expression.any(&|inner| may_name(inner, file, &is_above)))
    };
    let malformed = modules.files().filter(|code| !code.outline().is_well_formed).map(|code| &code.file.path);
    let malformed = BTreeSet::from_iter(malformed);
    let handed_over = reads.iter().filter(|Read { path, kind, is_seen, .. }| {
        let is_in_a_command = || {
            matches!(kind, ReadKind::Code | ReadKind::Config | ReadKind::Data)
                && path.segments().any(|name| programs.names.contains(name))
        };
        *is_seen
            && (is_in_a_command()
                || match kind {
                    ReadKind::Directory => gives_directory || path != stack && in_code(path),
                    ReadKind::Code => in_code(path) || malformed.contains(path),
                    ReadKind::Config => is_named(path) || !path.name().ends_with(".hcl") && in_code(path),
                    ReadKind::Data => {
                        is_named(path) || copied(path).iter().any(|inside| code_may_read(path, inside))
                    }
                    _ => false,
                })
    });
    let as_bytes = |read: &Read| match read.kind {
        // A change reaches code only through its directory.
        ReadKind::Code => Read { is_seen: false, kind: ReadKind::Data, ..read.clone() },
        _ => Read { is_seen: false, ..read.clone() },
    };
    handed_over.map(as_bytes).collect()
}

/// Reads of the files in the working copy that Terragrunt may replace or remove when it generates one. Code that
/// moves into such a file is lost, and with `if_exists = "error"` the run fails.
pub fn overwritten(recorder: &Recorder, config: &Config, bases: &[RepoPath]) -> Vec<Read> {
    let blocks =
        config.sections("generate").filter_map(|block| Some((block.value("path")?.clone(), &block.span)));
    let backend = config
        .attribute("remote_state")
        .and_then(|state| Some((state.value.attribute("generate")?.attribute("path")?, &state.span)));
    let mut reads = Vec::new();
    for (path, at) in blocks.chain(backend) {
        let places = bases.iter().filter_map(|base| recorder.place(base, path.as_str()?));
        let files = places.filter_map(|place| recorder.real_path(&place));
        reads.extend(files.map(|path| Read { path, kind: ReadKind::Data, at: at.clone(), is_seen: false }));
    }
    reads
}

/// Every text in the configuration, in its var-files and in its `-var` flags.
fn given_texts<'a>(config: &'a Config, layers: &'a [Layer]) -> Vec<&'a str> {
    let fields = config.sections.iter().flat_map(|section| {
        section.fields.iter().filter(|field| match &*section.kind {
            // Var-files are named there in order to be read as they are here.
            "extra_arguments" => &*field.name == "env_vars",
            // That file is written, not read.
            "generate" => &*field.name != "path",
            _ => true,
        })
    });
    let mut texts = Vec::new();
    fields.chain(&config.attributes).for_each(|field| gather_texts(&field.value, &mut texts));
    for layer in layers {
        match layer {
            Layer::Values(values, _) => gather_texts(values, &mut texts),
            Layer::File(file) => file.body.walk(&mut |expression| {
                if let Form::String(text) = &expression.form {
                    texts.push(text);
                }
            }),
            Layer::Unseen(_) => {}
        }
    }
    texts
}

/// A term for the paths of the files and directories that a stack uses. A stack can switch to another file while
/// neither file changes.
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

/// Whether an expression is text with the file's name or that of a directory above it, or a path whose end is
/// computed.
fn may_name(expression: &Expression, file: &RepoPath, is_above: &dyn Fn(&str) -> bool) -> bool {
    let ending = file.name().rfind('.').map(|dot| &file.name()[dot..]);
    let names = |text: &str| text.contains(file.name()) || text.split('/').any(is_above);
    match &expression.form {
        Form::String(text) => names(text),
        Form::Template(parts) => parts.iter().any(|part| {
            matches!(part, Part::Literal(text) if names(text) || text.ends_with('/') || ending.is_some_and(|ending| text.ends_with(ending)))
        }),
        _ => false,
    }
}
