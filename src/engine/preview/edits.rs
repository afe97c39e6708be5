//! Edits to the working copy's code, which last only for one run of the engine.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::UnknownReaches;
use crate::diagnostic::{Result, cannot};
use crate::engine::code::CodeFile;
use crate::hcl::syntax::{self, Accessor, Body, Expression, Form, SourceText};
use crate::path::RepoPath;

/// These hold addresses, and not values.
const ADDRESS_ATTRIBUTES: [&str; 3] = ["depends_on", "replace_triggered_by", "//"];
const SET_ASIDE: &str = ".tgpipe-original";

/// Is given a reference's first name and the steps after it. It answers with what is to stand for that name.
pub type Redirect<'a> = dyn Fn(&str, &[Accessor]) -> Option<String> + 'a;

/// The new text of each file. Once they are written, dropping this puts the old files back.
#[derive(Default)]
pub struct Edits {
    texts: BTreeMap<PathBuf, String>,
    written: Vec<PathBuf>,
}

impl Edits {
    /// A file as it stands after the edits so far.
    pub fn current(&self, file: &CodeFile) -> CodeFile {
        CodeFile::parse(file.path.clone(), self.texts.get(&file.path).unwrap_or(&file.text).clone())
    }

    pub fn set(&mut self, path: PathBuf, text: String) {
        self.texts.insert(path, text);
    }

    /// Makes some references in a file lead elsewhere.
    pub fn redirect(&mut self, file: &CodeFile, redirect: &Redirect) -> Result<(), UnknownReaches> {
        let file = self.current(file);
        let text = match (&file.tree, file.is_json()) {
            (Some(tree), false) => {
                let mut expressions = Vec::new();
                value_expressions(&tree.body, &mut expressions);
                redirected(&file.text, &expressions, redirect)
            }
            (Some(_), true) => serde_json::from_str(&file.text).ok().and_then(|json| {
                let mut edited = Value::clone(&json);
                redirect_in_json(&mut edited, redirect)?;
                Some(if edited == json { file.text.clone() } else { format!("{edited:#}") })
            }),
            (None, _) => None,
        };
        let text = text.ok_or(UnknownReaches::UnreadableCode)?;
        if text != file.text {
            self.set(file.path, text);
        }
        Ok(())
    }

    /// Whether every file lies in one of these directories. A module that is called by an absolute path may not.
    pub fn stay_within(&self, directories: &[PathBuf]) -> bool {
        let resolved = |path: &Path| path.ancestors().find_map(|above| above.canonicalize().ok());
        let directories = Vec::from_iter(directories.iter().filter_map(|it| it.canonicalize().ok()));
        let mut parents = self.texts.keys().filter_map(|file| resolved(file.parent()?));
        parents.all(|parent| directories.iter().any(|directory| parent.starts_with(directory)))
    }

    /// An old file is renamed and not written over, because it may be a link into Terragrunt's shared cache.
    pub fn write(&mut self) -> Result<()> {
        for (path, text) in &self.texts {
            fs::create_dir_all(path.parent().unwrap_or(path))
                .and_then(|()| {
                    if path.symlink_metadata().is_ok() { fs::rename(path, aside(path)) } else { Ok(()) }
                })
                .inspect(|()| self.written.push(path.clone()))
                .and_then(|()| fs::write(path, text))
                .map_err(cannot("edit the working copy for the preview"))?;
        }
        Ok(())
    }
}

impl Drop for Edits {
    fn drop(&mut self) {
        for path in &self.written {
            let _ = fs::rename(aside(path), path).or_else(|_| fs::remove_file(path));
            // This removes only a directory that is empty, and so was made for the edits.
            let _ = path.parent().map(fs::remove_dir);
        }
    }
}

/// The name starts like those of Terragrunt's own files, which archives are told to leave out.
fn aside(path: &Path) -> PathBuf {
    path.with_file_name(format!(
        ".terragrunt-{}{SET_ASIDE}",
        path.file_name().unwrap_or_default().to_string_lossy()
    ))
}

/// A text with some ranges replaced. They must not overlap.
pub fn replaced(text: &str, mut replacements: Vec<(Range<usize>, String)>) -> String {
    replacements.sort_by_key(|(range, _)| range.start);
    let (mut edited, mut done) = (String::new(), 0);
    for (range, new) in replacements {
        edited.extend([text.get(done..range.start).unwrap_or(""), &new]);
        done = range.end;
    }
    edited + text.get(done..).unwrap_or("")
}

fn value_expressions<'a>(body: &'a Body, found: &mut Vec<&'a Expression>) {
    let values = body.attributes.iter().filter(|attribute| !ADDRESS_ATTRIBUTES.contains(&&*attribute.name));
    found.extend(values.map(|attribute| &attribute.value));
    body.blocks.iter().for_each(|block| value_expressions(&block.body, found));
}

/// `None` if a reference is not where the parser says, as on a line of more than 65,535 bytes.
fn redirected(text: &str, expressions: &[&Expression], redirect: &Redirect) -> Option<String> {
    let (source, mut replacements) = (SourceText::new(text), Vec::new());
    let mut visit = |expression: &Expression| {
        if let Form::Traversal(root, steps) = &expression.form
            && let Form::Variable(name) = &root.form
            && let Some(new) = redirect(name, steps)
        {
            replacements.push(source.name(root, name).map(|range| (range, new)));
        }
    };
    expressions.iter().for_each(|expression| expression.walk(&mut visit));
    Some(replaced(text, replacements.into_iter().collect::<Option<_>>()?))
}

/// In the JSON form of HCL, each string is a template.
fn redirect_in_json(value: &mut Value, redirect: &Redirect) -> Option<()> {
    match value {
        Value::String(text) => {
            if let Ok(template) = syntax::parse_template(&RepoPath::root(), text, None) {
                *text = redirected(text, &[&template], redirect)?;
            }
            Some(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(|item| redirect_in_json(item, redirect)),
        Value::Object(fields) => {
            let values = fields.iter_mut().filter(|(key, _)| !ADDRESS_ATTRIBUTES.contains(&key.as_str()));
            values.map(|(_, field)| field).try_for_each(|field| redirect_in_json(field, redirect))
        }
        _ => Some(()),
    }
}
