//! Terragrunt's side of a stack: its configuration, evaluated and merged, and what that declares.

mod arguments;
mod config;
mod dependencies;
mod discovery;
mod exclusion;
mod experiment;
mod functions;
mod includes;
mod loader;
mod scope;
mod source;
mod stack_file;

pub use arguments::{Arguments, Layer};
pub use config::{Config, Section};
pub use dependencies::{Dependency, UnknownEdge};
pub use discovery::{Discovered, defines_stacks, discover};
pub use exclusion::{Exclusion, TerragruntAction};
pub use experiment::Experiment;
pub use loader::Loader;
pub use source::Source;
pub use stack_file::{Expansion, Generated, STACK_FILE};
