//! Terraform's side of a stack: the modules and files that its code uses, its state, and its hidden reads.

mod address;
mod archives;
mod aws;
mod backend;
mod by_key;
mod code;
mod handoffs;
mod instances;
mod module;
mod modules;
mod outline;
mod outputs;
mod paths;
mod saved;
mod scan;
mod types;
mod variables;

use std::cell::RefCell;
use std::sync::Arc;

pub use address::{Address, BackendSettings, Likeness, compare};
pub use archives::UnstableArchive;
pub use aws::AwsPlace;
pub use by_key::ByKey;
use code::WorkingCopy;
pub use code::{Code, CodeCache};
pub use handoffs::{Handoff, HiddenRead, ParameterWrite};
use module::Module;
pub use modules::{CalledModule, ChangedCode, ChangedPart, Modules};
pub use outline::MODULE_DIRECTORY;
pub use outputs::{Causes, Outputs};
pub use saved::{SavedSettings, SettingsOf};
pub use types::certainly_fits;
use variables::Variables;
pub use variables::value_in_var_file;

use crate::diagnostic::Span;
use crate::hcl::eval::Value;
use crate::path::RepoPath;
use crate::stack::reads::Recorder;
use crate::stack::terragrunt::{Arguments, Config, Layer, LocatedSource};

#[derive(Default)]
pub struct StackCode {
    /// The state's address; `None` if the backend is unknown.
    pub state: Option<Address>,
    /// If the workspace is unknown: the address that the state has in the default workspace.
    pub state_in_default_workspace: Option<Box<Address>>,
    pub hidden_reads: Vec<HiddenRead>,
    pub parameter_writes: Vec<ParameterWrite>,
    /// The backend and provider settings that a saved plan keeps. This is filled only if [`Recorder::supposed_job`]
    /// is set.
    pub saved_settings: Vec<SavedSettings>,
    pub unstable_archives: Vec<UnstableArchive>,
    /// The root module's files, generated ones too.
    pub root: Vec<Arc<Code>>,
    /// The files of the local modules that the stack calls, at any depth.
    pub called: Vec<Arc<Code>>,
    /// Whether some of the root module cannot be read, because it is remote, unknown or unparsable.
    pub incomplete: bool,
    /// Whether the stack calls a module whose code cannot be read, because it is remote, unknown or missing.
    pub has_unread_calls: bool,
    /// Each call of a local module. Only a traced evaluation keeps these, and the var-files and flags below.
    pub calls: Vec<CalledModule>,
    pub variable_layers: Vec<Layer>,
}

impl StackCode {
    /// The key of the stack's state, and the names of the parameters that it writes.
    pub fn provided_keys(&self) -> impl Iterator<Item = &str> {
        let parameters = self.parameter_writes.iter().map(|write| &*write.name);
        self.state.iter().map(|state| &*state.key).chain(parameters)
    }

    /// Every readable file of code: the root module's, then those of the called modules.
    pub fn files(&self) -> impl Iterator<Item = &Arc<Code>> {
        self.root.iter().chain(&self.called)
    }
}

/// The context that all modules of one stack share.
struct Run<'a> {
    recorder: &'a Recorder<'a>,
    cache: &'a CodeCache,
    /// The directories that make up the working copy: the stack's, then its source's.
    bases: &'a [RepoPath],
    copy: &'a WorkingCopy<'a>,
    variables: Variables<'a>,
    /// The role that Terragrunt assumes before it runs Terraform.
    iam_role: Option<&'a Value>,
    analysis: &'a RefCell<StackCode>,
}

impl Run<'_> {
    /// The directory where relative paths start if they leave the working copy.
    fn working_directory(&self) -> &RepoPath {
        &self.bases[self.bases.len() - 1]
    }
}

/// Analyses a stack's code for each source that it may have. The spans are where the stack and its source are
/// declared.
pub fn analyse(
    recorder: &Recorder,
    cache: &CodeCache,
    (stack, stack_span): (&RepoPath, &Span),
    config: &Config,
    (sources, at): (&[LocatedSource], &Span),
) -> StackCode {
    let analysis = RefCell::new(StackCode::default());
    let mut addresses = Vec::new();
    for source in sources.iter().map(Some).chain(sources.is_empty().then_some(None)) {
        let mut bases = vec![stack.clone()];
        match source.map(|source| &source.directory) {
            Some(Some(directory)) if directory.path != *stack => bases.push(directory.path.clone()),
            Some(None) => analysis.borrow_mut().incomplete = true,
            _ => {}
        }
        // Terraform starts a relative path in the source's directory.
        if let (Some(source), Some(inputs)) = (bases.get(1), config.attribute("inputs")) {
            recorder.paths_in(&inputs.value, source, &inputs.span);
        }
        let arguments = Arguments::collect(config, &bases, recorder);
        let copy =
            code::working_copy(recorder, cache, &bases, config, [stack_span, at], &mut analysis.borrow_mut());
        let variables = Variables::new(recorder, config, &arguments, &copy.directories);
        variables.record_paths(&bases, analysis.borrow().incomplete, at);
        if analysis.borrow().incomplete {
            recorder.variables_go_to_unread_code();
        }
        let iam_role = config.attribute("iam_role").map(|role| &role.value);
        let run =
            Run { recorder, cache, bases: &bases, copy: &copy, variables, iam_role, analysis: &analysis };
        let module = Module::root(&run, &copy.root);
        module.scan();
        let workspace = run.variables.workspace();
        addresses.push(backend::address(&module, config, &arguments, &workspace));
        if !workspace.is_known() {
            let address = backend::address(&module, config, &arguments, &"default".into());
            analysis.borrow_mut().state_in_default_workspace = address.map(Box::new);
        }
        if recorder.supposed_job.is_some() {
            let settings = backend::saved_settings(&module, config, &arguments);
            analysis.borrow_mut().saved_settings.splice(0..0, settings);
        }
        analysis.borrow_mut().root.extend(copy.root.iter().cloned());
        if recorder.trace.is_some() {
            analysis.borrow_mut().variable_layers.extend(run.variables.layers().cloned());
        }
    }
    addresses.dedup();
    let state = if addresses.len() == 1 { addresses.pop().flatten() } else { None };
    StackCode { state, ..analysis.into_inner() }
}
