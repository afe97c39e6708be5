//! Finds and parses the code of a module.

use std::sync::{Arc, OnceLock};

use super::StackCode;
use super::outline::Outline;
use crate::diagnostic::{Diagnostic, Result, Severity, Span};
use crate::hcl::eval::Value;
use crate::hcl::syntax::{self, Block, Expression, File, Form, HOLE, Part};
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup, Node};
use crate::stack::reads::{ReadKind, Recorder, is_file_function};
use crate::stack::terragrunt::{Config, Overwrites, Section};

pub type CodeCache = Memo<RepoPath, Result<Arc<Code>>>;

pub struct Code {
    /// Its name in the working copy.
    pub name: String,
    pub file: File,
    /// The blocks that may read something, found once for all the stacks that use the file.
    reading: Vec<usize>,
    outline: OnceLock<Outline>,
}

impl Code {
    fn new(name: &str, file: File) -> Arc<Self> {
        let reads = |block: &Block| {
            &*block.kind == "module"
                || [block].into_iter().chain(block.body.blocks("data")).any(super::handoffs::is_handoff)
                || block.body.expressions().any(|expression| expression.any(&names_a_file))
        };
        let reading =
            file.body.blocks.iter().enumerate().filter(|(_, block)| reads(block)).map(|(index, _)| index);
        Arc::new(Self { name: name.to_owned(), reading: reading.collect(), file, outline: OnceLock::new() })
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.name, &self.file))
    }

    /// Terraform lays such a file over the others.
    pub fn is_override(&self) -> bool {
        self.name.starts_with("override.") || self.name.contains("_override.")
    }

    pub fn reading_blocks(&self) -> impl Iterator<Item = &Block> {
        self.reading.iter().map(|index| &self.file.body.blocks[*index])
    }
}

pub fn names_a_file(expression: &Expression) -> bool {
    matches!(&expression.form, Form::Call(call) if is_file_function(&call.name)) || is_path_text(expression)
}

/// Text such as `"${path.module}/../lambda"` or `"../lambda"`, which a provider may read.
pub fn is_path_text(expression: &Expression) -> bool {
    let leads_up = |text: &str| text.contains("../") || text.ends_with("/..");
    match &expression.form {
        Form::String(text) => leads_up(text) || &**text == "..",
        Form::Template(parts) => {
            parts.iter().any(|part| matches!(part, Part::Literal(text) if leads_up(text)))
                || is_computed_path(parts)
        }
        Form::Call(call) => match (&*call.name, call.arguments.first().map(|first| &first.form)) {
            ("format", Some(Form::String(pattern))) => pattern.starts_with("%s/"),
            ("join", Some(Form::String(separator))) => &**separator == "/",
            _ => false,
        },
        _ => false,
    }
}

/// `"${local.root}/lambda"` or `"${path.module}/${var.code}"`: only the values tell where it leads.
fn is_computed_path(parts: &[Part]) -> bool {
    let uses = |part: &Part, roots: &[&str]| {
        let is_root =
            |inner: &Expression| matches!(&inner.form, Form::Variable(name) if roots.contains(&&**name));
        matches!(part, Part::Interpolation(expression) if expression.any(&is_root))
    };
    let [start, Part::Literal(next), ..] = parts else { return false };
    next.starts_with('/')
        && uses(start, &["local", "var", "path"])
        && parts.iter().any(|part| uses(part, &["local", "var", "each"]))
}

pub fn is_code_file(name: &str) -> bool {
    let stem = name.strip_suffix(".json").unwrap_or(name);
    (stem.ends_with(".tf") || stem.ends_with(".tofu")) && !name.starts_with('.')
}

/// The code in a directory, and whether all of it could be parsed.
pub fn module_code(
    recorder: &Recorder,
    cache: &CodeCache,
    directory: &Node,
    at: &Span,
) -> (Vec<Arc<Code>>, bool) {
    let (mut codes, mut complete) = (Vec::new(), true);
    for entry in recorder.children(directory).iter().filter(|entry| is_code_file(entry.path.name())) {
        let file = match entry.kind {
            Kind::File => entry,
            Kind::Directory => continue,
            Kind::Link => match recorder.seeing(true, || recorder.find(&entry.path, at)) {
                Lookup::Found(target) if target.kind == Kind::File => target,
                _ => {
                    complete = false;
                    continue;
                }
            },
        };
        recorder.seeing(true, || recorder.record(&file.path, ReadKind::Code, at));
        match cache.get(&entry.path, || Ok(Code::new(entry.path.name(), recorder.parse_once(file)?))) {
            Ok(code) => codes.push(code),
            Err(error) => {
                recorder.report(error);
                complete = false;
            }
        }
    }
    codes.sort_by_key(|code| code.is_override());
    (codes, complete)
}

/// Warns of a module that is not there, as in a submodule that was not checked out.
pub fn module_directory<'s>(recorder: &Recorder<'s>, path: &RepoPath, at: &Span) -> Option<&'s Node> {
    let directory = recorder.seeing(true, || recorder.directory(path, ReadKind::Directory, at));
    if directory.is_none_or(|directory| recorder.children(directory).is_empty()) {
        let warning = Diagnostic::warning(format!(
            "the module {} is missing or empty, so what it reads is unknown",
            recorder.shown(path)
        ));
        recorder.report(
            warning.at(at.clone()).help("correct the source, or check out the submodule that holds it"),
        );
        return None;
    }
    directory
}

/// The root module as Terragrunt assembles it, and the directories that it is made of.
pub fn working_copy<'s>(
    recorder: &Recorder<'s>,
    cache: &CodeCache,
    bases: &[RepoPath],
    config: &Config,
    places: [&Span; 2],
    analysis: &mut StackCode,
) -> (Vec<Arc<Code>>, Vec<&'s Node>) {
    let (mut root, mut directories) = (Vec::<Arc<Code>>::new(), Vec::new());
    for (index, (base, at)) in bases.iter().zip(places).enumerate() {
        let directory = match index {
            0 => recorder.seeing(true, || recorder.directory(base, ReadKind::Directory, at)),
            _ => module_directory(recorder, base, at),
        };
        let (mut codes, complete) =
            directory.map(|found| module_code(recorder, cache, found, at)).unwrap_or_default();
        codes.retain(|code| root.iter().all(|over| over.name != code.name));
        root.extend(codes);
        directories.extend(directory);
        analysis.incomplete |= !complete;
    }
    for block in config.sections("generate").filter(|block| block.flag("disable") != Some(true)) {
        analysis.incomplete |= !generate(recorder, &bases[0], block, &mut root);
    }
    root.sort_by_key(|code| code.is_override());
    (root, directories)
}

/// Adds what a `generate` block writes, and tells whether all of that could be seen.
fn generate(recorder: &Recorder, stack: &RepoPath, block: &Section, root: &mut Vec<Arc<Code>>) -> bool {
    let Some(name) = block.value("path").and_then(Value::as_str) else { return false };
    let name = name.trim_start_matches("./");
    let overwrites = Overwrites::of(block);
    let kept = overwrites == Overwrites::No && root.iter().any(|code| code.name == name);
    let Some(contents) = block.value("contents").filter(|_| is_code_file(name) && !kept) else {
        return true;
    };
    root.retain(|code| code.name != name || overwrites == Overwrites::Perhaps);
    let mut complete = true;
    for text in contents.candidates().iter().filter_map(Value::with_holes) {
        // Unknown text at the start of a line may be whole blocks.
        complete &= !text.lines().any(|line| line.trim_start().starts_with(HOLE));
        for absolute in text.split('"').filter(|quoted| quoted.starts_with('/')) {
            recorder.mention(stack, absolute, &block.span);
        }
        let parsed = match name.contains('/') {
            true => Err(Diagnostic::error("it is written into another module")),
            false => syntax::parse_generated(name, &text, &block.span),
        };
        match parsed {
            Ok(file) => root.push(Code::new(name, file)),
            Err(error) => {
                complete &= name.contains('/');
                if ["terraform_remote_state", "aws_ssm_parameter", "module ", "file("]
                    .iter()
                    .any(|word| text.contains(word))
                {
                    let message = format!("what the generated {name} reads is unknown: {}", error.message);
                    let warning = Diagnostic::new(Severity::Warning, message).at(block.span.clone());
                    recorder.report(warning.help("correct its `contents`, or move the code into a file"));
                }
            }
        }
    }
    complete
}
