//! The code that the engine is about to run, after Terragrunt and `init` have put it together.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::hcl::syntax::{self, Block, File};
use crate::path::RepoPath;
use crate::repo::tree;
use crate::stack::reads::is_code_file;

/// Every module of a stack, remote ones too, by the names of the calls that lead to it, such as `app.database`.
/// The root module's key is empty.
pub struct WorkingCode(pub BTreeMap<String, Module>);

pub struct Module {
    pub directory: PathBuf,
    pub files: Vec<CodeFile>,
}

pub struct CodeFile {
    pub path: PathBuf,
    pub text: String,
    /// `None` if tgpipe cannot parse it.
    pub tree: Option<File>,
}

/// The engine's list of the modules that it has installed.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Installed {
    modules: Vec<InstalledModule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct InstalledModule {
    key: String,
    dir: PathBuf,
}

impl WorkingCode {
    pub fn read(directory: &Path, data_directory: &Path) -> Self {
        let list = fs::read(data_directory.join("modules/modules.json")).unwrap_or_default();
        let installed =
            serde_json::from_slice::<Installed>(&list).map(|list| list.modules).unwrap_or_default();
        let called = installed.into_iter().filter(|module| !module.key.is_empty());
        let all = called
            .map(|module| (module.key, directory.join(module.dir)))
            .chain([(String::new(), directory.into())]);
        Self(all.map(|(key, directory)| (key, Module::read(&directory))).collect())
    }

    pub fn root(&self) -> Option<&Module> {
        self.0.get("")
    }

    pub fn files(&self) -> impl Iterator<Item = &CodeFile> {
        self.0.values().flat_map(|module| &module.files)
    }
}

impl Module {
    pub fn read(directory: &Path) -> Self {
        let files =
            files_in(directory, is_code_file).into_iter().map(|(path, text)| CodeFile::parse(path, text));
        Self { directory: directory.canonicalize().unwrap_or(directory.into()), files: files.collect() }
    }

    /// Every top-level block, with the file that it stands in.
    pub fn blocks(&self) -> impl Iterator<Item = (&CodeFile, &Block)> {
        self.files.iter().flat_map(|file| file.blocks().map(move |block| (file, block)))
    }
}

impl CodeFile {
    pub fn parse(path: PathBuf, text: String) -> Self {
        let name = RepoPath::root().child(&path.file_name().unwrap_or_default().to_string_lossy());
        Self { tree: syntax::parse(&name, &text).ok(), path, text }
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.tree.iter().flat_map(|tree| &tree.body.blocks)
    }

    pub fn is_json(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "json")
    }
}

/// The files of a directory whose names pass a test, sorted and with their texts.
pub fn files_in(directory: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    let mut files: Vec<_> =
        wanted.filter_map(|it| Some((it.path(), tree::decode(fs::read(it.path()).ok()?)))).collect();
    files.sort();
    files
}

/// Whether the engine loads a var-file of this name without being asked to.
pub fn is_automatic_var_file(name: &str) -> bool {
    let name = name.trim_end_matches(".json");
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}
