//! The file functions that Terragrunt and Terraform share, such as `file`, `fileset` and `templatefile`.

use super::recorder::BYTE_ORDER_MARK;
use super::{FileRole, Language, ReadKind, Recorder};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::{Cause, Derivation, Effect, Evaluator, Scope, Term, Trace, Value, functions};
use crate::hcl::syntax::{self, Expression, Form};
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup, Node};

/// An escape that Terragrunt's YAML parser does not know, and the numbers that it cannot pass on as JSON.
const REFUSED_IN_YAML: [&str; 9] =
    ["\\/", " .inf", " .Inf", " .INF", "-.inf", "+.inf", " .nan", " .NaN", " .NAN"];

pub fn is_file_function(name: &str) -> bool {
    name == "templatefile" || name.starts_with("file")
}

pub struct FileFunctions<'a> {
    pub recorder: &'a Recorder<'a>,
    /// The directories where a relative path starts. The engine runs in a copy of two directories, in which the
    /// first one's files replace the second one's.
    pub bases: &'a [RepoPath],
    pub language: Language,
    /// Supplies the functions inside templates.
    pub scope: &'a dyn Scope,
}

impl<'a> FileFunctions<'a> {
    pub fn call(&self, name: &str, arguments: &[Value], at: &Span) -> Option<Result<Value>> {
        Some(match (name, arguments) {
            ("file", [path]) => {
                self.with_file(path, ReadKind::Data, at, |file| Ok(self.text(file, at)?.into()))
            }
            ("templatefile", [Value::Unknown(_), variables]) => {
                Ok(self.with_possible_files(arguments, FileRole::Template, at, |_, file| {
                    self.render(file, variables, at)
                }))
            }
            ("templatefile", [path, variables]) => {
                self.with_file(path, ReadKind::Data, at, |file| self.render(file, variables, at))
            }
            ("templatestring", [Value::String(text), variables]) => {
                let scope = TemplateScope { variables, outer: self.scope };
                syntax::parse_template(&at.file, text, Some(at.position)).and_then(|template| {
                    Evaluator::new(&scope, &self.recorder.budget, &at.file).evaluate(&template)
                })
            }
            ("fileexists", [path]) => self.exists(path, at),
            ("fileset", [directory, pattern]) => self.fileset(directory, pattern, at),
            ("abspath", [path]) => self.absolute(path, at),
            ("pathexpand", [path]) if !path.known_prefix().starts_with('~') => Ok(path.clone()),
            ("pathexpand", [_]) => Ok(Cause::new("the home directory", at.clone()).starting_with("/home/")),
            (_, [path]) if name.starts_with("file") => self.with_file(path, ReadKind::Data, at, |file| {
                let bytes = self.recorder.bytes_within_limit(file, at)?;
                let digest = bytes.as_ref().and_then(|bytes| functions::digest(&name["file".len()..], bytes));
                let what = format!(
                    "`{name}()`{}",
                    if bytes.is_none() { " of a file that is too large to read" } else { "" }
                );
                self.recorder
                    .seeing(digest.is_some(), || self.recorder.record(&file.path, ReadKind::Data, at));
                Ok(digest.map_or_else(|| Cause::new(what, at.clone()).any(), Value::from))
            }),
            _ => return None,
        })
    }

    fn render(&self, file: &Node, variables: &Value, at: &Span) -> Result<Value> {
        let template = syntax::parse_template(&file.path, &self.text(file, at)?, None)?;
        self.recorder.trace.iter().for_each(|_| self.inspect_template(&template, variables));
        let scope = TemplateScope { variables, outer: self.scope };
        Evaluator::new(&scope, &self.recorder.budget, &file.path).evaluate(&template)
    }

    /// Notes what a template's result does not show. `templatefile` refuses a template that names a missing
    /// variable, even in a branch that is not taken.
    fn inspect_template(&self, template: &Expression, variables: &Value) {
        let is_missing =
            |name: &&str| variables.certain_attributes().is_none_or(|known| !known.contains_key(*name));
        for name in template.references().iter().map(|reference| reference.root).filter(is_missing) {
            self.recorder.note(Effect::Failure, || Term::of(("template variable", name), &[]));
        }
        let names = variables.certain_attributes().into_iter().flatten().map(|(name, _)| name);
        for name in names.filter(|name| !syntax::is_identifier(name)) {
            self.recorder.note(Effect::Failure, || Term::of(("template variable", name), &[]));
        }
        let is_volatile = |inner: &Expression| matches!(&inner.form, Form::Call(call) if functions::is_volatile(&call.name));
        self.recorder.with_notes(|notes| notes.has_outside_value |= template.any(&is_volatile));
    }

    /// For a call whose first argument is an unknown path: evaluates each file that the path may mean, so that
    /// what those files read is recorded too. The result is unknown.
    pub fn with_possible_files(
        &self,
        arguments: &[Value],
        role: FileRole,
        at: &Span,
        evaluate: impl Fn(&RepoPath, &'a Node) -> Result<Value>,
    ) -> Value {
        let Some((path, unknown)) = arguments.first().and_then(|path| Some((path, path.unknown()?))) else {
            return Value::Null;
        };
        let (recorder, mut operands) = (self.recorder, arguments.to_vec());
        for base in self.bases {
            for path in recorder.possible_files((base, path), (self.language, role), at).iter() {
                let kind = if role == FileRole::Configuration { ReadKind::Config } else { ReadKind::Data };
                let Lookup::Found(file) = recorder.file(path, kind, at) else { continue };
                operands.extend(evaluate(path, file).inspect(|value| self.scope.salvage(value, at)));
            }
        }
        match recorder.trace {
            Some(_) => {
                unknown.cause.any().stamped(|| Term::of((role, self.bases), &Vec::from_iter(&operands)))
            }
            None => unknown.cause.any(),
        }
    }

    /// A file's text as Terraform reads it, which keeps a byte order mark.
    fn text(&self, file: &Node, at: &Span) -> Result<String> {
        let bytes = self.recorder.bytes(file, at)?;
        // `file` refuses other bytes, `jsondecode` refuses the mark, and Terragrunt refuses some valid YAML.
        self.recorder.compare_by_bytes_unless(&file.path, || {
            let is_yaml = [".yaml", ".yml"].iter().any(|ending| file.path.name().ends_with(ending));
            let is_refused =
                |text: &str| is_yaml && REFUSED_IN_YAML.iter().any(|refused| text.contains(refused));
            str::from_utf8(&bytes).is_ok_and(|text| !is_refused(text)) && !bytes.starts_with(BYTE_ORDER_MARK)
        });
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Each place that a path may name. If the path is unknown or outside the repository, the inner error is the
    /// value that the call returns.
    fn places(&self, path: &Value, at: &Span) -> Result<Result<Vec<RepoPath>, Value>> {
        if let Value::Unknown(unknown) = path {
            self.bases.iter().for_each(|base| self.recorder.widen(base, path, self.language, at));
            let is_outside = |base| self.recorder.place(base, path.known_prefix()).is_none();
            self.recorder.with_notes(|notes| notes.has_outside_value |= self.bases.iter().all(is_outside));
            return Ok(Err(unknown.cause.any()));
        }
        let text =
            path.to_text().ok_or_else(|| Diagnostic::error("a path must be a string").at(at.clone()))?;
        let mut places: Vec<_> =
            self.bases.iter().filter_map(|base| self.recorder.place(base, &text)).collect();
        places.dedup();
        Ok(if places.is_empty() || text.starts_with('~') { Err(self.outside(at)) } else { Ok(places) })
    }

    /// Calls `read` with the file that a path names, unless that file is unknown or missing.
    pub fn with_file(
        &self,
        path: &Value,
        kind: ReadKind,
        at: &Span,
        read: impl FnOnce(&'a Node) -> Result<Value>,
    ) -> Result<Value> {
        let places = match self.places(path, at)? {
            Ok(places) => places,
            Err(unknown) => return Ok(unknown),
        };
        for place in &places {
            match self.recorder.file(place, kind.clone(), at) {
                Lookup::Found(file) => return read(file),
                Lookup::Outside => return Ok(self.outside(at)),
                Lookup::Missing(_) => {}
            }
        }
        Err(Diagnostic::error(format!("there is no file {}", self.recorder.shown(&places[0]))).at(at.clone()))
    }

    /// The unknown value of a file outside the repository.
    pub fn outside(&self, at: &Span) -> Value {
        self.recorder.with_notes(|notes| notes.has_outside_value = true);
        Cause::new("a file outside the repository", at.clone()).any()
    }

    fn exists(&self, path: &Value, at: &Span) -> Result<Value> {
        let places = match self.places(path, at)? {
            Ok(places) => places,
            Err(unknown) => return Ok(unknown),
        };
        for place in places {
            if self.recorder.values_in(&place).is_some() {
                return Ok(true.into());
            }
            match self.recorder.probe(&place, at) {
                Lookup::Found(node) if node.kind == Kind::File => return Ok(true.into()),
                Lookup::Found(_) => {
                    return Err(Diagnostic::error(format!("{place} is a directory")).at(at.clone()));
                }
                Lookup::Outside => return Ok(self.outside(at)),
                Lookup::Missing(_) => {}
            }
        }
        self.recorder.assume_absence();
        Ok(false.into())
    }

    fn fileset(&self, directory: &Value, pattern: &Value, at: &Span) -> Result<Value> {
        let places = match self.places(directory, at)? {
            Ok(places) => places,
            Err(unknown) => return Ok(unknown),
        };
        let mut names = Vec::new();
        for place in places {
            if let Value::Unknown(unknown) = pattern {
                let start = unknown.cause.starting_with(&format!(
                    "./{}",
                    pattern.known_prefix().split(['*', '?', '[', '{']).next().unwrap_or("")
                ));
                self.recorder.widen(&place, &start, self.language, at);
                names.push(unknown.cause.any());
                continue;
            }
            let pattern = pattern
                .to_text()
                .ok_or_else(|| Diagnostic::error("a glob must be a string").at(at.clone()))?;
            match self.recorder.glob(&place, pattern.trim_start_matches('/'), at)? {
                Some(files) => names.extend(files.iter().map(|file| place.route_to(file).into())),
                None => names.push(self.outside(at)),
            }
        }
        if names.is_empty() {
            self.recorder.assume_absence();
        }
        let names = Value::set(names);
        Ok(names.unknown().map_or(names.clone(), |unknown| unknown.cause.any()))
    }

    /// `abspath`. A relative path starts in the stack's directory, because that is where jobs start Terragrunt.
    fn absolute(&self, path: &Value, at: &Span) -> Result<Value> {
        let text =
            path.with_holes().ok_or_else(|| Diagnostic::error("a path must be a string").at(at.clone()))?;
        let base =
            self.bases.last().filter(|_| !text.starts_with('/')).map(|base| self.recorder.absolute(base));
        let cleaned = RepoPath::new(&format!("{}/{text}", base.unwrap_or_default())).unwrap_or_default();
        let cleaned = format!("/{}", cleaned.as_str());
        Ok(match path.unknown() {
            Some(unknown) if path.known_prefix().is_empty() => unknown.cause.any(),
            Some(unknown) => unknown.cause.partial(&cleaned),
            None => cleaned.into(),
        })
    }
}

struct TemplateScope<'a> {
    variables: &'a Value,
    outer: &'a dyn Scope,
}

impl Scope for TemplateScope<'_> {
    fn variable(&self, name: &str, _: &Span) -> Option<Value> {
        self.variables.attribute(name)
    }

    fn call(&self, name: &str, arguments: &[Value], at: &Span) -> Option<Result<Value>> {
        self.outer.call(name, arguments, at)
    }

    fn derived(&self, how: Derivation, operands: &[Value], result: &Value) {
        self.outer.derived(how, operands, result);
    }

    fn trace(&self) -> Option<&Trace> {
        self.outer.trace()
    }
}
