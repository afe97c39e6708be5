//! Finds and parses the code of a module.

use std::sync::{Arc, OnceLock};

use super::outline::Outline;
use super::{StackCode, paths};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hcl::eval::Value;
use crate::hcl::syntax::{self, Block, File, HOLE};
use crate::memo::Memo;
use crate::path::RepoPath;
use crate::repo::tree::{Kind, Lookup, Node};
use crate::stack::reads::{ReadKind, Recorder, is_code_file};
use crate::stack::terragrunt::{Config, Overwrites, Section};

pub type CodeCache = Memo<RepoPath, Result<Arc<Code>>>;

pub struct Code {
    /// The file's name in the working copy.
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
                || block.body.expressions().any(|expression| expression.any(&paths::names_a_file))
                || paths::hands_over_arguments(block)
                    && block.body.bodies().flat_map(|body| &body.attributes).any(paths::has_path_name)
        };
        let reading =
            file.body.blocks.iter().enumerate().filter(|(_, block)| reads(block)).map(|(index, _)| index);
        Arc::new(Self { name: name.to_owned(), reading: reading.collect(), file, outline: OnceLock::new() })
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.name, &self.file))
    }

    /// Whether this is an override file, which Terraform merges over the others.
    pub fn is_override(&self) -> bool {
        self.name.starts_with("override.") || self.name.contains("_override.")
    }

    pub fn reading_blocks(&self) -> impl Iterator<Item = &Block> {
        self.reading.iter().map(|index| &self.file.body.blocks[*index])
    }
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

/// Records a module's directory and returns it. Warns if it is missing or empty, as in a submodule that was not
/// checked out.
pub fn module_directory<'s>(recorder: &Recorder<'s>, path: &RepoPath, at: &Span) -> Option<&'s Node> {
    let directory = recorder.seeing(true, || recorder.directory(path, ReadKind::Directory, at));
    if directory.is_none_or(|directory| recorder.children(directory).is_empty()) {
        let warning = Diagnostic::warning(format!(
            "the module {} is missing or empty, so any change selects this stack",
            recorder.shown(path)
        ));
        recorder.report_missing_code(
            warning.at(at.clone()).help("correct the source, or check out the submodule that holds it"),
        );
        return None;
    }
    directory
}

/// The code in the directory where Terragrunt runs the engine.
#[derive(Default)]
pub struct WorkingCopy<'s> {
    pub root: Vec<Arc<Code>>,
    /// The directories that are copied together to make the working copy.
    pub directories: Vec<&'s Node>,
    /// The files that `generate` blocks write into other modules, each with its directory relative to the root
    /// module.
    pub generated_elsewhere: Vec<(String, Overwrites, Arc<Code>)>,
}

impl WorkingCopy<'_> {
    /// Adds the files that are generated into a called module to those that it has in the repository.
    pub fn add_generated(&self, bases: &[RepoPath], module: &RepoPath, codes: &mut Vec<Arc<Code>>) {
        for (way, overwrites, code) in &self.generated_elsewhere {
            let is_here = bases.iter().any(|base| base.join(way).as_ref() == Some(module));
            if is_here && make_room(codes, &code.name, *overwrites) {
                codes.push(code.clone());
            }
        }
    }
}

/// Removes the file that a generated one replaces. Returns false if the generated one is not written.
fn make_room(codes: &mut Vec<Arc<Code>>, name: &str, overwrites: Overwrites) -> bool {
    codes.retain(|code| code.name != name || overwrites != Overwrites::Yes);
    overwrites != Overwrites::No || codes.iter().all(|code| code.name != name)
}

/// Assembles the working copy as Terragrunt does. `places` are where the stack and its source are declared.
pub fn working_copy<'s>(
    recorder: &Recorder<'s>,
    cache: &CodeCache,
    bases: &[RepoPath],
    config: &Config,
    places: [&Span; 2],
    analysis: &mut StackCode,
) -> WorkingCopy<'s> {
    let mut copy = WorkingCopy::default();
    for (index, (base, at)) in bases.iter().zip(places).enumerate() {
        let directory = match index {
            0 => recorder.seeing(true, || recorder.directory(base, ReadKind::Directory, at)),
            _ => module_directory(recorder, base, at),
        };
        let (mut codes, complete) =
            directory.map(|found| module_code(recorder, cache, found, at)).unwrap_or_default();
        codes.retain(|code| copy.root.iter().all(|over| over.name != code.name));
        copy.root.extend(codes);
        copy.directories.extend(directory);
        analysis.incomplete |= !complete;
    }
    for block in config.sections("generate").filter(|block| block.flag("disable") != Some(true)) {
        analysis.incomplete |= !generate(recorder, &bases[0], block, &mut copy);
    }
    copy.root.sort_by_key(|code| code.is_override());
    copy
}

/// Adds what a `generate` block writes. Returns false if that leaves some of the root module unknown.
fn generate(recorder: &Recorder, stack: &RepoPath, block: &Section, copy: &mut WorkingCopy) -> bool {
    let Some(path) = block.value("path").and_then(Value::as_str) else { return false };
    let path = path.trim_start_matches("./");
    let (way, name) = path.rsplit_once('/').map_or((None, path), |(way, name)| (Some(way), name));
    let overwrites = Overwrites::of(block);
    let Some(contents) = block.value("contents").filter(|_| is_code_file(name)) else { return true };
    if way.is_none() && !make_room(&mut copy.root, name, overwrites) {
        return true;
    }
    let mut complete = true;
    for text in contents.candidates().iter().filter_map(Value::with_holes) {
        // Unknown text at the start of a line may be whole blocks.
        complete &= !text.lines().any(|line| line.trim_start().starts_with(HOLE));
        let parsed = syntax::parse_generated(name, &text, &block.span);
        for (before, quoted) in text.split('"').zip(text.split('"').skip(1)) {
            // In code that parses, a `source` is followed when its block is read.
            let is_followed = parsed.is_ok() && before.trim_end_matches([' ', '=']).ends_with("source");
            if quoted.starts_with('/') && !is_followed {
                recorder.mention(stack, quoted, &block.span);
            }
        }
        match (parsed, way) {
            (Ok(file), None) => copy.root.push(Code::new(name, file)),
            (Ok(file), Some(way)) => {
                // Each possible content is kept, so none of them may replace another.
                let overwrites =
                    if contents.candidates().len() > 1 { Overwrites::Perhaps } else { overwrites };
                copy.generated_elsewhere.push((way.to_owned(), overwrites, Code::new(name, file)));
            }
            (Err(error), _) => {
                complete = false;
                let may_read = ["terraform_remote_state", "aws_ssm_parameter", "module ", "file("];
                if may_read.iter().any(|word| text.contains(word)) {
                    let message = format!(
                        "the generated {} cannot be parsed, so any change selects this stack: {}",
                        recorder.redact(path),
                        error.message
                    );
                    let warning = Diagnostic::warning(message).at(block.span.clone());
                    recorder.report_missing_code(
                        warning.help("correct its `contents`, or move the code into a file"),
                    );
                }
            }
        }
    }
    complete
}
