//! Finds each `archive_file` that packs Terragrunt's own files.
//!
//! Terragrunt writes a manifest into every directory that it copies. The manifest lists absolute paths, so the
//! archive gets another hash in every checkout.

use globset::GlobBuilder;

use super::module::Module;
use crate::diagnostic::Span;
use crate::hcl::eval::{Evaluator, Value};
use crate::hcl::syntax::{Block, Expression, Form};
use crate::path::RepoPath;
use crate::repo::tree::{Kind, is_mounted};

const MANIFESTS: [&str; 2] = [".terragrunt-source-manifest", ".terragrunt-module-manifest"];

#[derive(PartialEq)]
pub struct UnstableArchive {
    /// The block's name.
    pub name: String,
    /// Whether the archive also packs the directory where the engine runs, with the engine's own files.
    pub holds_working_directory: bool,
    pub at: Span,
}

impl Module<'_> {
    pub(super) fn check_archive(&self, block: &Block, evaluator: &Evaluator) {
        let Some(written) = block.body.attribute("source_dir").filter(|_| block.label(0) == "archive_file")
        else {
            return;
        };
        let (value, excludes) =
            (evaluator.value(written), block.body.attribute("excludes").map(|list| evaluator.value(list)));
        let Some(directory) = value.as_str().and_then(|path| self.copied_directory(path, written)) else {
            return;
        };
        if excludes.is_some_and(|excludes| self.leaves_manifests_out(&excludes, &directory)) {
            return;
        }
        let archive = UnstableArchive {
            name: block.label(1).to_owned(),
            holds_working_directory: self.run.bases.iter().any(|base| base.is_within(&directory)),
            at: evaluator.span(block.position),
        };
        let archives = &mut self.run.analysis.borrow_mut().unstable_archives;
        archives.extend((!archives.contains(&archive)).then_some(archive));
    }

    /// The directory that a path names, if Terragrunt has written files into it when the engine runs.
    fn copied_directory(&self, path: &str, written: &Expression) -> Option<RepoPath> {
        let (recorder, bases) = (self.run.recorder, self.run.bases);
        let is_from_cwd = |inner: &Expression| match &inner.form {
            Form::Call(call) => &*call.name == "abspath",
            form => matches!(form, Form::Variable(name) if &**name == "path"),
        };
        let is_in_copy = !path.starts_with('/') || written.any(&is_from_cwd);
        // The engine downloads a called module itself, and writes no manifest.
        let is_downloaded = self.route.last().is_some_and(is_mounted) && !bases.iter().any(is_mounted);
        let places = bases.iter().enumerate().filter_map(|(nth, base)| {
            // A source may be copied with its neighbours. Terragrunt's cache is inside the stack's directory.
            recorder.place(base, path).filter(|place| {
                if is_in_copy { nth > 0 || place.is_within(base) } else { nth == 0 && base.is_within(place) }
            })
        });
        let mut real = places.filter(|_| !is_downloaded).filter_map(|place| recorder.real_path(&place));
        real.find(|place| recorder.entry(place).is_some_and(|node| node.kind == Kind::Directory))
    }

    /// Whether `excludes` may cover the manifests of a directory and of those in it.
    fn leaves_manifests_out(&self, excludes: &Value, directory: &RepoPath) -> bool {
        let recorder = self.run.recorder;
        let Some(patterns) = excludes.as_items().filter(|_| excludes.is_known()) else {
            return *excludes != Value::Null;
        };
        let globs = patterns
            .iter()
            .filter_map(|pattern| GlobBuilder::new(pattern.as_str()?).literal_separator(true).build().ok());
        let globs = Vec::from_iter(globs.map(|glob| glob.compile_matcher()));
        let is_covered = |path: &str| globs.iter().any(|glob| glob.is_match(path));
        let children = recorder.entry(directory).map(|node| recorder.children(node)).unwrap_or_default();
        let mut inner =
            children.iter().filter(|child| child.is_searched_directory()).map(|child| child.path.name());
        MANIFESTS.iter().any(|name| is_covered(name))
            && inner.all(|inner| {
                is_covered(inner) || MANIFESTS.iter().any(|name| is_covered(&format!("{inner}/{name}")))
            })
    }
}
