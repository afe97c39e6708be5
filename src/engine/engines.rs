//! Puts a shim in front of each engine that Terragrunt may choose.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::channel::{CHANNEL_VARIABLE, shims_in};
use crate::diagnostic::{ErrorKind, Result, cannot};
use crate::environment::Environment;

/// Terragrunt finds these on `PATH` by itself, and prefers the first.
const USUAL_ENGINES: [&str; 2] = ["tofu", "terraform"];
/// The variable that names the engine: today's name, and the one before Terragrunt 0.73.
const ENGINE_VARIABLES: [&str; 2] = ["TG_TF_PATH", "TERRAGRUNT_TFPATH"];
/// A socket's path may have about 100 bytes.
const LONGEST_TEMPORARY_PATH: usize = 70;

pub struct Engines {
    /// Holds the shims and the socket. Only this user may enter it.
    channel: TempDir,
    /// The real engine behind each shim.
    by_name: BTreeMap<String, PathBuf>,
    /// What Terragrunt needs to find the shims.
    pub variables: BTreeMap<&'static str, OsString>,
}

impl Engines {
    /// A shim for each name on `PATH` leaves the choice to Terragrunt. Only an engine that is named by its path
    /// has to be replaced. `own` is the stack's `terraform_binary`, and `upstream` are those of its dependencies.
    pub fn place(
        environment: &Environment,
        own: Option<&str>,
        upstream: &[&str],
        stack: &Path,
    ) -> Result<Self> {
        let base = Some(env::temp_dir()).filter(|path| path.as_os_str().len() <= LONGEST_TEMPORARY_PATH);
        let channel = private_directory("tgpipe-", &base.unwrap_or("/tmp".into()))?;
        let mut engines = Self { channel, by_name: BTreeMap::new(), variables: BTreeMap::new() };
        let search_path = environment.get("PATH").unwrap_or_default();
        let find = |name: &str| which::which_in(name, Some(search_path), stack).ok();
        let chosen =
            ENGINE_VARIABLES.into_iter().filter_map(|name| Some((name, environment.non_empty(name)?)));
        let mut chosen: Vec<_> = chosen.collect();
        let named = own.iter().chain(upstream).copied();
        if chosen.is_empty() && named.clone().any(is_path) {
            // No name on `PATH` can stand for a path, so this stack's engine also reads its dependencies' outputs.
            let engine = own.or_else(|| USUAL_ENGINES.into_iter().find(|name| find(name).is_some()));
            chosen.extend(ENGINE_VARIABLES.into_iter().filter_map(|name| Some((name, engine?))));
        }
        for name in chosen.iter().map(|(_, engine)| *engine).chain(named).chain(USUAL_ENGINES) {
            if let Some(engine) = find(name).filter(|_| !is_path(name)) {
                engines.add(name, engine)?;
            }
        }
        for (variable, engine) in chosen {
            let name = if variable == ENGINE_VARIABLES[0] { "engine" } else { "old-engine" };
            let shim = if is_path(engine) { engines.add(name, engine.into())?.into() } else { engine.into() };
            engines.variables.insert(variable, shim);
        }
        if engines.by_name.is_empty() {
            return Err(ErrorKind::Io
                .error("neither OpenTofu nor Terraform is installed")
                .help("set `pipeline.job.image` to an image that has one, or name it in TG_TF_PATH"));
        }
        let shims = shims_in(engines.channel());
        let search_path = env::join_paths([shims].into_iter().chain(env::split_paths(search_path)));
        engines.variables.insert("PATH", search_path.map_err(cannot("put a temporary directory on PATH"))?);
        engines.variables.insert(CHANNEL_VARIABLE, engines.channel().into());
        Ok(engines)
    }

    fn add(&mut self, name: &str, engine: PathBuf) -> Result<PathBuf> {
        let shim = shims_in(self.channel()).join(name);
        if self.by_name.insert(name.to_owned(), engine).is_none() {
            std::fs::create_dir_all(shims_in(self.channel()))
                .and_then(|()| symlink(env::current_exe()?, &shim))
                .map_err(cannot("stand in for the engine"))?;
        }
        Ok(shim)
    }

    pub fn channel(&self) -> &Path {
        self.channel.path()
    }

    pub fn behind(&self, shim: &str) -> Option<&Path> {
        self.by_name.get(shim).map(PathBuf::as_path)
    }
}

fn is_path(engine: &str) -> bool {
    engine.contains('/')
}

/// A new directory that only this user may enter. It goes when the value is dropped.
pub fn private_directory(prefix: &str, parent: &Path) -> Result<TempDir> {
    let only_owner = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    std::fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(prefix).permissions(only_owner).tempdir_in(parent))
        .map_err(cannot(&format!("make a directory in {}", parent.display())))
}
