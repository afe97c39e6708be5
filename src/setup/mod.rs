//! What `init` finds in a repository, and the files that it makes of that.

mod ci_file;
mod settings_file;
mod survey;
mod variables;

pub use ci_file::{CI_FILE, ExistingCiFile, parent_pipeline};
pub use settings_file::Draft;
pub use survey::Survey;
