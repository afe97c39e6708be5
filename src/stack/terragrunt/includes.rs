//! Finds and parses the files that a configuration includes.

use std::sync::Arc;

use super::config::{Merge, Section};
use super::loader::Loader;
use super::scope::{FileScope, Place};
use crate::diagnostic::{Diagnostic, Result};
use crate::hcl::eval::Value;
use crate::hcl::syntax::{File, Name};
use crate::path::RepoPath;
use crate::repo::tree::Lookup;
use crate::stack::reads::ReadKind;

pub struct Include {
    pub label: Name,
    pub directory: RepoPath,
    pub file: Arc<File>,
    /// The merge strategy; `None` for `no_merge`.
    pub merge: Option<Merge>,
    pub exposed: bool,
}

impl Loader<'_> {
    /// A file's includes. All are looked for before an error is returned, so that all are recorded.
    pub(super) fn includes(&self, file: &File, directory: &RepoPath, is_read: bool) -> Result<Vec<Include>> {
        self.each_include(file, directory, is_read).into_iter().collect()
    }

    pub(super) fn each_include(
        &self,
        file: &File,
        directory: &RepoPath,
        is_read: bool,
    ) -> Vec<Result<Include>> {
        if file.body.blocks("include").next().is_none() {
            return Vec::new();
        }
        let scope = FileScope::new(self, (&file.path, &file.body), Place::alone(directory), &[]);
        (file.body.blocks("include"))
            .map(|block| {
                let path = block.body.attribute("path").map(|path| scope.evaluator().evaluate(path));
                let path = path.transpose().map_err(|error| error.help("correct the include's `path`"))?;
                self.include(
                    &Section::evaluate_except("path", block, &scope.evaluator()),
                    path,
                    directory,
                    is_read,
                )
            })
            .collect()
    }

    fn include(
        &self,
        block: &Section,
        path: Option<Value>,
        directory: &RepoPath,
        is_read: bool,
    ) -> Result<Include> {
        self.note_unused(block);
        let error =
            |message: String, help: &str| Diagnostic::error(message).at(block.span.clone()).help(help);
        let path = match path {
            Some(Value::String(text)) => self.recorder.place(directory, &text),
            Some(Value::Unknown(unknown)) => {
                // The file that it turns out to be may read any other.
                self.recorder.read_anything(&RepoPath::root(), &unknown.cause, &block.span);
                let message = format!("the included file is unknown: its path depends on {}", unknown.cause);
                return Err(error(
                    message,
                    "use a path that needs no command, or set the variable that it needs",
                ));
            }
            _ => return Err(error("this include has no `path`".into(), "set `path` to a string")),
        };
        let lookup = path.as_ref().map(|path| self.recorder.file(path, ReadKind::Config, &block.span));
        let (path, node) = match (path, lookup) {
            (Some(path), Some(Lookup::Found(node))) => (path, node),
            (Some(path), Some(Lookup::Missing(_))) => {
                return Err(error(
                    format!("the included file {} does not exist", self.recorder.shown(&path)),
                    "correct the include's `path`",
                ));
            }
            _ => {
                return Err(error(
                    "the included file is outside the repository".into(),
                    "move it into the repository",
                ));
            }
        };
        if !is_read {
            self.included.borrow_mut().push(node.path.clone());
        }
        let file = self.recorder.parse(node)?;
        if let Some(nested) = file.body.blocks("include").next() {
            let error =
                Diagnostic::error("an included file cannot include another").at(file.span(nested.position));
            return Err(error.help("include both files from the stack, or use `read_terragrunt_config`"));
        }
        let merge = match block.value("merge_strategy").and_then(Value::as_str) {
            Some("no_merge") => None,
            Some("deep" | "deep_map_only") => Some(Merge::Deep),
            _ => Some(Merge::Shallow),
        };
        let exposed = block.value("expose").is_some_and(|expose| expose.to_bool() != Some(false));
        Ok(Include { label: block.label.clone(), directory: path.directory(), file, merge, exposed })
    }
}
