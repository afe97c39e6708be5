//! Absolute paths in a plan. They lead into the plan job's checkout, which the apply may not be in.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Result, printable};
use crate::digest::Digest;
use crate::engine::channel::EngineRun;
use crate::engine::places::Places;

#[derive(Serialize, Deserialize)]
pub struct PlannedPaths {
    pub places: Places,
    /// Whether the plan holds any path into the checkout.
    is_mentioned: bool,
    /// The files that it names, each with a digest of its content.
    files: BTreeMap<PathBuf, Digest>,
}

/// Links, and the directories that were made for them. They go when this is dropped.
#[derive(Default)]
pub struct Links(Vec<PathBuf>);

impl PlannedPaths {
    pub fn of(places: Places, plan_json: &[u8]) -> Self {
        let checkout = places.checkout.to_string_lossy();
        // The engine's JSON escapes more than ours would, so only its plain start is searched for.
        let plain = checkout
            .split(|next: char| !next.is_ascii() || "\"\\<>&".contains(next))
            .next()
            .unwrap_or_default();
        let opening = format!("\"{plain}");
        let text_at = |start: usize| {
            serde_json::Deserializer::from_slice(&plan_json[start..]).into_iter::<PathBuf>().next()?.ok()
        };
        let mut paths: Vec<_> = memchr::memmem::find_iter(plan_json, &opening).filter_map(text_at).collect();
        paths.retain(|path| path.starts_with(&places.checkout));
        crate::project::graph::sort_unique(&mut paths);
        let files = paths.into_iter().filter_map(|path| digest(&path).map(|digest| (path, digest))).collect();
        Self { is_mentioned: memchr::memmem::find(plan_json, plain.as_bytes()).is_some(), files, places }
    }

    /// Makes the old paths lead to today's files for as long as the links are kept, or finds that they need not.
    pub fn revive(&self, now: &Places, engine: &mut EngineRun) -> Result<Links> {
        let (then, mut links) = (&self.places, Links::default());
        if !self.is_mentioned {
            return Ok(links);
        }
        // A link that cannot be made matters only if the plan names a file, which is checked below.
        let _ = links.add(&then.checkout, &now.checkout);
        let old_copy = then.copy.as_ref().and_then(|copy| copy.strip_prefix(&then.checkout).ok());
        if let Some((old, new)) = old_copy.zip(now.copy.as_ref()) {
            let _ = links.add(&now.checkout.join(old), new);
        }
        let is_ours = |path: &Path, ours: &Path| fs::canonicalize(path).is_ok_and(|real| real == ours);
        if is_ours(&then.directory, &now.directory) {
            // `abspath` and `path.cwd` start from this, and have to give what they gave in the plan.
            engine.variables.insert("PWD".into(), Some(then.directory.to_string_lossy().into_owned()));
        }
        if is_ours(&then.checkout, &now.checkout) {
            return Ok(links);
        }
        let Some((path, _)) =
            self.files.iter().find(|(path, planned)| digest(path).as_ref() != Some(planned))
        else {
            return Ok(links);
        };
        let path = printable(&path.to_string_lossy());
        Err(Diagnostic::error(format!(
            "the plan names {path}, which is in another job's checkout and is not what was planned"
        ))
        .help("name the file by `path.module`, or give both jobs one directory with GIT_CLONE_PATH"))
    }
}

impl Links {
    /// Does nothing where something is already.
    fn add(&mut self, link: &Path, target: &Path) -> io::Result<()> {
        let missing: Vec<_> = link.ancestors().take_while(|path| path.symlink_metadata().is_err()).collect();
        for path in missing.into_iter().rev() {
            if path == link { symlink(target, path) } else { fs::create_dir(path) }?;
            self.0.push(path.to_owned());
        }
        Ok(())
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        for path in self.0.iter().rev() {
            let _ = if path.is_symlink() { fs::remove_file(path) } else { fs::remove_dir(path) };
        }
    }
}

fn digest(path: &Path) -> Option<Digest> {
    path.is_file().then(|| Digest::of_file(path))?.ok()
}
