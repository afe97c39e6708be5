//! Finds the repository, the project and its settings from a directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{ErrorKind, Result};
use crate::path::RepoPath;
use crate::repo::tree::{self, Disk, Tree};
use crate::settings::{self, Globs, Settings};
use crate::stack::reads::CONFIG_FILES;

/// Where a command runs: the repository, the directory that was given, and the project's settings.
#[derive(Clone)]
pub struct Workspace {
    /// The repository's root; without git, the project's.
    pub root: PathBuf,
    pub has_git: bool,
    /// The directory that the command was given.
    pub directory: RepoPath,
    pub settings: Arc<Settings>,
}

impl Workspace {
    /// Finds the workspace around a directory. `note_root` is called with the root before the settings are
    /// read, so that an error in them can quote the file.
    pub fn find(directory: &Path, note_root: &dyn Fn(&Path)) -> Result<Self> {
        let directory = directory.canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(|| {
            ErrorKind::Usage
                .error(format!("{} is not a directory", directory.display()))
                .help("name a directory of your Terragrunt repository")
        })?;
        let holding =
            |name: &str| directory.ancestors().find(|path| path.join(name).symlink_metadata().is_ok());
        let git_root = holding(".git");
        let project =
            holding(settings::FILE_NAME).filter(|path| git_root.is_none_or(|root| path.starts_with(root)));
        let root = git_root.or(project).unwrap_or(&directory).to_owned();
        note_root(&root);
        let settings = match project.and_then(|project| repo_path(&root, project)) {
            Some(project) => read_settings(&root, &project)?,
            None => Settings::default(),
        };
        let directory_in_root = repo_path(&root, &directory).unwrap_or_default();
        Ok(Self {
            has_git: git_root.is_some(),
            directory: directory_in_root,
            settings: settings.into(),
            root,
        })
    }

    /// The same directory, with the settings that its checkout has now.
    pub fn reread(&self) -> Result<Self> {
        Self::find(&self.root.join(self.directory.as_str()), &|_| {})
    }

    /// Makes the given directory a project with these settings, as if they were in a file there.
    pub fn suppose_settings(&mut self, text: &str) -> Result<()> {
        self.settings = parse_settings(&self.root, &self.directory, text)?.into();
        Ok(())
    }

    /// Compiles globs from the command line. They may start at the root or at the project.
    pub fn globs(&self, written: &[String]) -> Result<Globs> {
        let mut globs = Globs::new(written).map_err(|why| {
            ErrorKind::Usage.error(why).help("put the glob in quotes, and check its brackets")
        })?;
        let project = self.root.join(self.settings.directory.as_str());
        globs.open_groups(|name| is_group(&self.root.join(name)) || is_group(&project.join(name)));
        Ok(globs)
    }

    /// Resolves a path from the command line. It may be relative to the current directory, the given
    /// directory or the root.
    pub fn resolve(&self, written: &Path) -> Result<RepoPath> {
        let given = self.root.join(self.directory.as_str());
        let starts = std::env::current_dir()
            .and_then(|current| current.canonicalize())
            .into_iter()
            .chain([self.root.clone(), given]);
        let root = RepoPath::new(&self.root.to_string_lossy()).unwrap_or_default();
        let inside = |start: PathBuf| {
            RepoPath::new(RepoPath::new(&start.join(written).to_string_lossy())?.below(&root)?)
        };
        let candidates: Vec<_> = starts.filter_map(inside).collect();
        let exists = |path: &RepoPath| self.root.join(path.as_str()).symlink_metadata().is_ok();
        let best = candidates
            .iter()
            .find(|path| exists(path))
            .or_else(|| candidates.iter().find(|path| exists(&path.directory())));
        best.or(candidates.first()).cloned().ok_or_else(|| {
            ErrorKind::Usage
                .error(format!("{} is outside the repository", written.display()))
                .help("give a path inside it")
        })
    }
}

fn repo_path(root: &Path, absolute: &Path) -> Option<RepoPath> {
    RepoPath::new(&absolute.strip_prefix(root).ok()?.to_string_lossy())
}

fn read_settings(root: &Path, project: &RepoPath) -> Result<Settings> {
    let file = project.child(settings::FILE_NAME);
    let unreadable = |reason: String| {
        ErrorKind::Settings
            .error(format!("cannot read {file}: {reason}"))
            .help("make it a readable file in the repository")
    };
    let real = root.join(file.as_str()).canonicalize().map_err(|error| unreadable(error.to_string()))?;
    let real = repo_path(root, &real).ok_or_else(|| unreadable("it links out of the repository".into()))?;
    let bytes = Disk::new(root).read(&real).map_err(|error| unreadable(error.to_string()))?;
    parse_settings(root, project, &tree::decode(bytes))
}

fn parse_settings(root: &Path, project: &RepoPath, text: &str) -> Result<Settings> {
    let mut settings = Settings::parse(project, text)?;
    let directory = root.join(project.as_str());
    settings.stack_globs().for_each(|globs| globs.open_groups(|name| is_group(&directory.join(name))));
    Ok(settings)
}

/// Whether a path is a directory that is not itself a stack, and so may contain stacks.
fn is_group(path: &Path) -> bool {
    path.is_dir() && !CONFIG_FILES.iter().any(|name| path.join(name).exists())
}
