//! Tells whether the apply needs a file that a hook wrote for the plan.
//!
//! A hook may build a package, which has to travel, or write a key or a login, which must not. Terragrunt does
//! not say which hook wrote a file, so this goes by what the plan, the code and the hooks mention.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD, Engine};
use rayon::prelude::*;
use regex::Regex;
use rustc_hash::FxHashSet;
use sha2::Digest;

use super::watch::Listing;
use crate::engine::code::WorkingCode;
use crate::engine::{MadePlan, Terragrunt};
use crate::stack::terragrunt::Hook;

const LARGEST_SCRIPT: u64 = 256 << 10;
/// A digest is recognised by this many of its first characters, since code often shortens one.
const DIGEST_START: usize = 12;
/// The usual ways in which a command line says where to write.
static WRITING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let ways = [
        r">",
        r"\btee(?: -a)? ",
        r"\s-o ",
        r"\s--?(?:out[\w-]*|kubeconfig)[ =]",
        r"\bKUBECONFIG=",
        r"\b(?:cp|mv)(?: -\S+)* \S+ ",
    ];
    Regex::new(&format!(r"(?:{})\s*(\S+)", ways.join("|"))).ok()
});

/// The names that some texts mention.
#[derive(Default)]
pub struct Names(FxHashSet<String>);

impl Names {
    fn add(&mut self, text: &str) {
        for word in words(text) {
            if !self.0.contains(word) {
                self.0.insert(word.to_owned());
            }
        }
    }

    fn has(&self, name: &str) -> bool {
        words(name).next().is_some() && words(name).all(|word| self.0.contains(word))
    }

    /// Whether they name a file, or one of the directories that lead to it from `start`.
    pub fn lead_to(&self, file: &Path, start: &Path) -> bool {
        let own = file.ancestors().take_while(|path| !start.starts_with(path));
        own.filter_map(Path::file_name).any(|name| self.has(&name.to_string_lossy()))
    }

    /// What the plan and the code mention, and the scripts beside the code, which provisioners may run.
    pub fn in_plan(plan: &MadePlan, code: &WorkingCode, untouched: &Listing, hooks: &HookTexts) -> Self {
        let mut names = Self::default();
        names.add(plan.json.text());
        code.files().for_each(|file| names.add(&file.text));
        let is_script = |path: &&PathBuf| {
            path.strip_prefix(&plan.engine.places.directory).is_ok_and(|rest| !rest.starts_with(".terraform"))
                && path.extension().is_none_or(|ending| ending != "hcl" && ending != "md")
                && !hooks.scripts.iter().any(|script| script.file_name() == path.file_name())
        };
        untouched.keys().filter(is_script).filter_map(|path| script(path)).for_each(|text| names.add(&text));
        names
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|next: char| !next.is_alphanumeric() && !"._-".contains(next)).filter(|word| !word.is_empty())
}

fn script(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= LARGEST_SCRIPT)?;
    fs::read_to_string(path).ok()
}

/// What some hooks mention, on their command lines and in the scripts that those name.
#[derive(Default)]
pub struct HookTexts {
    names: Names,
    /// The files that they surely write to.
    targets: Names,
    scripts: Vec<PathBuf>,
}

impl HookTexts {
    pub fn of(terragrunt: &Terragrunt, directory: &Path, is_wanted: impl Fn(&Hook) -> bool) -> Self {
        let mut texts = Self::default();
        for hook in terragrunt.execution.hooks.iter().filter(|hook| is_wanted(hook)) {
            texts.add(&hook.command_line);
            for (path, text) in
                hook.words().map(|it| directory.join(it)).filter_map(|it| Some((it.clone(), script(&it)?)))
            {
                texts.add(&text);
                texts.scripts.push(path);
            }
        }
        texts
    }

    fn add(&mut self, commands: &str) {
        self.names.add(commands);
        let targets = WRITING.iter().flat_map(|pattern| pattern.captures_iter(commands));
        targets.for_each(|found| self.targets.add(&found[1]));
    }

    pub fn write(&self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| self.targets.has(&name.to_string_lossy()))
    }

    pub fn name(&self, file: &Path) -> bool {
        file.file_name().is_some_and(|name| self.names.has(&name.to_string_lossy()))
    }

    /// Whether one of them can tell a plan from an apply.
    pub fn ask_for_the_command(&self) -> bool {
        self.names.has("TG_CTX_COMMAND")
    }
}

/// Those of the files whose content, or a digest of it, is part of what the plan changes.
pub fn in_changes<'f>(plan: &MadePlan, files: &[&'f PathBuf]) -> FxHashSet<&'f PathBuf> {
    let new_values = if files.is_empty() { Vec::new() } else { plan.json.new_texts().unwrap_or_default() };
    let files = if new_values.is_empty() { &[] } else { files };
    let whole: FxHashSet<_> = new_values.iter().map(|text| text.as_bytes().trim_ascii()).collect();
    let signs_of = |path: &PathBuf| {
        let content = fs::read(path).ok().filter(|content| !content.trim_ascii().is_empty())?;
        let digests = [
            md5::Md5::digest(&content).to_vec(),
            sha1::Sha1::digest(&content).to_vec(),
            sha2::Sha256::digest(&content).to_vec(),
            sha2::Sha512::digest(&content).to_vec(),
        ];
        let spelled = digests.iter().flat_map(|digest| [hex::encode(digest), BASE64_STANDARD.encode(digest)]);
        let is_whole = whole.contains(content.trim_ascii())
            || whole.contains(BASE64_STANDARD.encode(&content).as_bytes());
        Some((is_whole, Vec::from_iter(spelled.map(|text| text[..DIGEST_START].to_owned()))))
    };
    let signs: Vec<_> = files.par_iter().filter_map(|path| Some((*path, signs_of(path)?))).collect();
    let mut found: FxHashSet<_> =
        signs.iter().filter(|(_, (is_whole, _))| *is_whole).map(|(path, _)| *path).collect();
    let digests: Vec<_> =
        signs.iter().flat_map(|(path, (_, digests))| digests.iter().map(|it| (*path, it))).collect();
    if let Ok(search) = AhoCorasick::new(digests.iter().map(|(_, digest)| digest)) {
        let matches = new_values.iter().flat_map(|text| search.find_overlapping_iter(text));
        found.extend(matches.map(|it| digests[it.pattern().as_usize()].0));
    }
    found
}
