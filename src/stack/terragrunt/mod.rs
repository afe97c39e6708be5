//! Terragrunt's side of a stack: its configuration, evaluated and merged, and what that declares.

mod arguments;
mod autoinclude;
mod config;
mod decisions;
mod dependencies;
mod discovery;
mod exclusion;
mod execution;
mod experiment;
mod filter_files;
mod functions;
mod hook;
mod hooks;
mod includes;
mod iteration;
mod loader;
mod overwriting;
mod scope;
mod source;
mod stack_file;
mod validity;

pub use arguments::{Arguments, Layer};
pub use config::{Config, Section};
pub use dependencies::{Dependency, MockMerge, UnknownEdge};
pub use discovery::{Discovered, defines_stacks, discover, discover_through_links};
pub use exclusion::{Exclusion, TerragruntAction};
pub use execution::{Destination, Execution};
pub use experiment::{Experiment, uses_stack_dependencies};
pub use filter_files::FilterFiles;
pub use functions::unset_variable_in;
pub use hook::Hook;
pub use iteration::block_label;
pub use loader::{AUTOINCLUDE_FILE, Loader};
pub use overwriting::Overwrites;
pub use source::{LocatedSource, Source, UnpinnedSource};
pub use stack_file::{Expansion, GENERATED_DIRECTORY, Generated, STACK_FILE};
