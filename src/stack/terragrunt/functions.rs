//! Terragrunt's built-in functions that depend on where and how it runs.

use super::scope::FileScope;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::{Cause, Effect, Term, Value, functions};
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup};
use crate::stack::reads::{CONFIG_FILES, FileFunctions, FileRole, Language, ReadKind};

const UNSET: &str = "the unset variable ";

/// The unset variable that a message names as the cause of an unknown value.
pub fn unset_variable_in(message: &str) -> Option<&str> {
    message.split_once(UNSET)?.1.split(' ').next()
}

impl FileScope<'_> {
    /// Calls a built-in function. One that is neither here nor pure, such as `get_aws_account_id`, has an unknown
    /// result.
    pub(super) fn builtin(&self, name: &str, arguments: &[Value], at: &Span) -> Option<Result<Value>> {
        let (recorder, unit) = (self.loader.recorder, self.place.unit);
        let absolute = |path: &RepoPath| Ok(recorder.absolute(path).into());
        let unknown = || Cause::new(format!("`{name}()`"), at.clone());
        let from_unit = self.files(unit);
        Some(match (name, arguments) {
            ("get_terragrunt_dir", []) => absolute(unit),
            ("get_original_terragrunt_dir", []) => absolute(self.loader.directory),
            ("get_repo_root", []) => absolute(&RepoPath::root()),
            ("get_path_from_repo_root", []) => Ok(unit.to_string().into()),
            ("get_path_to_repo_root", []) => Ok(unit.route_to(&RepoPath::root()).into()),
            ("get_parent_terragrunt_dir", label) => absolute(self.included_directory(label)),
            ("path_relative_to_include", label) => Ok(self.included_directory(label).route_to(unit).into()),
            ("path_relative_from_include", label) => Ok(unit.route_to(self.included_directory(label)).into()),
            ("get_working_dir", []) => Ok(unknown().starting_with(&format!("{}/", recorder.absolute(unit)))),
            ("get_terragrunt_source_cli_flag", []) => {
                Ok(recorder.variable("TG_SOURCE").unwrap_or_else(|| "".into()))
            }
            ("get_terraform_command", []) => return recorder.supposed_command().map(Ok),
            ("get_terraform_cli_args", []) => {
                return recorder.supposed_command().map(|command| Ok(Value::list([command])));
            }
            ("get_env", [variable, default @ ..]) => Ok(self.environment(variable, default.first(), at)),
            ("find_in_parent_folders", []) => self.find_above(&CONFIG_FILES, None, at),
            ("find_in_parent_folders", [wanted, fallback @ ..]) => match wanted {
                Value::String(wanted) if wanted.is_empty() => {
                    self.find_above(&CONFIG_FILES, fallback.first(), at)
                }
                Value::String(wanted) => self.find_above(&[wanted], fallback.first(), at),
                other => Ok(self.find_above_unknown(other, fallback.first(), at)),
            },
            ("read_terragrunt_config", [Value::Unknown(_), ..]) => {
                let evaluate = |path: &RepoPath, file| self.loader.read_config(path, file, at, || true);
                Ok(from_unit.with_possible_files(arguments, FileRole::Configuration, at, evaluate))
            }
            ("read_terragrunt_config", [path, default @ ..]) => self.read_config(path, default.first(), at),
            ("read_tfvars_file", [path]) => self.read_variables(path, at),
            ("sops_decrypt_file", [path]) => recorder
                .seeing(false, || from_unit.with_file(path, ReadKind::Data, at, |_| Ok(unknown().any()))),
            ("mark_as_read", [path]) => {
                let marked = recorder
                    .seeing(false, || from_unit.with_file(path, ReadKind::Data, at, |_| Ok(Value::Null)));
                if let (Err(_), Some(directory)) = (marked, path.as_str()) {
                    recorder.mention(unit, directory, at);
                }
                Ok(path.clone())
            }
            ("mark_glob_as_read", [.., pattern]) => recorder.seeing(false, || self.mark_glob(pattern, at)),
            ("run_cmd", command) => {
                let words = command
                    .iter()
                    .map(Value::as_str)
                    .skip_while(|word| word.is_some_and(|word| word.starts_with("--")));
                let words: Option<Vec<_>> = words.collect();
                if words.as_deref() == Some(&["git", "rev-parse", "--show-toplevel"]) {
                    return Some(absolute(&RepoPath::root()));
                }
                recorder.command(command, std::slice::from_ref(unit), at);
                let words = command.iter().skip_while(|word| word.known_prefix().starts_with("--"));
                recorder.with_notes(|notes| notes.commands.push((words.cloned().collect(), unit.clone())));
                Ok(Cause::of_command(at.clone()).any())
            }
            // The text may name paths, which its encoded form no longer shows.
            ("base64encode" | "base64gzip", [text]) => {
                recorder.paths_in(text, self.loader.directory, at);
                return None;
            }
            ("abspath", _) => return self.files(self.loader.directory).call(name, arguments, at),
            _ => return self.files(self.place.own).call(name, arguments, at),
        })
    }

    fn files<'s>(&'s self, base: &'s RepoPath) -> FileFunctions<'s> {
        let bases = std::slice::from_ref(base);
        FileFunctions { recorder: self.loader.recorder, bases, language: Language::Terragrunt, scope: self }
    }

    fn included_directory(&self, label: &[Value]) -> &RepoPath {
        let (includes, label) = (self.place.includes, label.first().and_then(Value::as_str));
        let include = includes.iter().find(|(name, _)| Some(&**name) == label);
        if include.is_none() && includes.len() > 1 {
            // Terragrunt refuses to choose among several.
            self.loader.recorder.note(Effect::Failure, || Term::of(label, &[]));
        }
        include.or(includes.first()).map_or(self.place.unit, |(_, directory)| directory)
    }

    fn environment(&self, variable: &Value, default: Option<&Value>, at: &Span) -> Value {
        let Some(name) = variable.as_str() else {
            return variable.unknown().map_or(Value::Null, |unknown| unknown.cause.any());
        };
        let unset = || match default {
            // The job may set it.
            Some(default) if self.loader.recorder.diverges() => {
                let cause = Cause::new("a variable that the job may set", at.clone());
                cause.one_of([default.clone(), cause.any()])
            }
            Some(default) => default.to_text().map_or(default.clone(), Value::String),
            None => {
                let name = self.loader.recorder.redact(name);
                Cause::new(format!("{UNSET}{name} in `get_env()`"), at.clone()).any()
            }
        };
        self.loader.recorder.variable_or(name, || Some(unset())).unwrap_or(Value::Null)
    }

    /// `find_in_parent_folders`. It stops at the repository's root, because the directories above differ between
    /// machines.
    fn find_above(&self, names: &[&str], fallback: Option<&Value>, at: &Span) -> Result<Value> {
        let recorder = self.loader.recorder;
        // Configurations use this to find the root, although no commit contains `.git`.
        if names == [".git"] && !self.place.unit.is_root() {
            return Ok(recorder.absolute(&RepoPath::root().child(".git")).into());
        }
        if let Some(path) =
            self.place.unit.parent().and_then(|parent| recorder.find_upwards(parent, names, at))
        {
            return Ok(recorder.absolute(&path).into());
        }
        let name = recorder.redact(names.last().unwrap_or(&""));
        let missing =
            || Diagnostic::error(format!("no directory above the stack holds {name}")).at(at.clone());
        fallback.inspect(|_| recorder.assume_absence()).cloned().ok_or_else(missing)
    }

    /// `find_in_parent_folders` with a name that is known only in part, which may be found in any directory above.
    fn find_above_unknown(&self, name: &Value, fallback: Option<&Value>, at: &Span) -> Value {
        let (Some(unknown), Some(text)) = (name.unknown(), name.with_holes()) else { return Value::Null };
        let recorder = self.loader.recorder;
        let above = std::iter::successors(self.place.unit.parent(), RepoPath::parent);
        let paths = above
            .map(|directory| unknown.cause.partial(&format!("{}/{text}", recorder.absolute(&directory))));
        let paths = paths.inspect(|path| recorder.widen(self.place.unit, path, Language::Terragrunt, at));
        unknown.cause.one_of(paths.chain(fallback.cloned()))
    }

    /// `read_tfvars_file`, which returns a file's attributes as JSON text.
    fn read_variables(&self, path: &Value, at: &Span) -> Result<Value> {
        let (recorder, unit) = (self.loader.recorder, self.place.unit);
        let encode = |variables: Value| {
            let encoded =
                functions::call("jsonencode", std::slice::from_ref(&variables)).and_then(Result::ok);
            let encoded = encoded.unwrap_or_else(|| Cause::new("`read_tfvars_file()`", at.clone()).any());
            Ok(encoded.stamped(|| Term::of("jsonencode", &[&variables])))
        };
        match path.as_str().and_then(|text| recorder.values_in(&recorder.place(unit, text)?)) {
            Some(values) => encode(values),
            None => self
                .files(unit)
                .with_file(path, ReadKind::Config, at, |file| encode(self.loader.variables_in(file))),
        }
    }

    fn read_config(&self, path: &Value, default: Option<&Value>, at: &Span) -> Result<Value> {
        let recorder = self.loader.recorder;
        let Some(mut place) = path.as_str().and_then(|text| recorder.place(self.place.unit, text)) else {
            return self.files(self.place.unit).with_file(path, ReadKind::Config, at, |_| Ok(Value::Null));
        };
        if let Some(values) = recorder.values_in(&place) {
            return Ok(values);
        }
        let mut lookup = recorder.find(&place, at);
        if matches!(lookup, Lookup::Found(node) if node.kind == Kind::Directory) {
            let inside = CONFIG_FILES.iter().find_map(|name| recorder.listed(&place, name));
            place = inside.unwrap_or_else(|| place.child("terragrunt.hcl"));
            lookup = recorder.find(&place, at);
        }
        match lookup {
            Lookup::Found(file) => {
                recorder.record(&file.path, ReadKind::Config, at);
                self.loader.read_config(&place, file, at, || self.is_guarded(at))
            }
            Lookup::Outside => Ok(self.files(self.place.unit).outside(at)),
            Lookup::Missing(_) => default.inspect(|_| recorder.assume_absence()).cloned().ok_or_else(|| {
                Diagnostic::error(format!("there is no file {}", recorder.shown(&place))).at(at.clone())
            }),
        }
    }

    fn mark_glob(&self, pattern: &Value, at: &Span) -> Result<Value> {
        let (recorder, unit) = (self.loader.recorder, self.place.unit);
        let Some(text) = pattern.as_str() else {
            return self.files(unit).with_file(pattern, ReadKind::Data, at, |_| Ok(Value::Null));
        };
        // Here `**` crosses slashes wherever it stands, as in `**.yaml`.
        let text = text.replace("**.", "**/*.");
        Ok(match recorder.glob(unit, &text, at)? {
            Some(files) => Value::list(files.iter().map(|file| recorder.absolute(file).into())),
            None => Cause::new("a file outside the repository", at.clone()).any(),
        })
    }
}
