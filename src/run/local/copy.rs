//! A copy of the work tree for previews, which edit code and run the team's hooks.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::LocalRun;
use crate::diagnostic::{Result, cannot};
use crate::engine::{Interrupt, private_directory};
use crate::path::RepoPath;
use crate::stack::reads::ReadKind;

/// The tools make these again.
const NEVER_COPIED: [&str; 5] = [".git", ".terraform", ".terragrunt-cache", ".tgpipe", ".gitlab-ci-local"];
/// For how many directories above the repository its neighbours are linked.
const MIRRORED_LEVELS: usize = 2;

/// It goes when it is dropped.
pub struct ScratchCopy {
    pub root: PathBuf,
    _directory: TempDir,
}

impl ScratchCopy {
    pub fn new(run: &LocalRun, scratch: &Path, interrupt: &Interrupt) -> Result<Self> {
        let (original, directory) = (&run.workspace.root, private_directory("copy-", scratch)?);
        let root = mirror(original, directory.path()).map_err(cannot("make a scratch copy"))?;
        run.repository.map(|repository| repository.share_with(&root)).transpose()?;
        let unread = unread_directories(run);
        let is_copied = |entry: &DirEntry| {
            let path = entry.path().strip_prefix(original).unwrap_or(entry.path()).to_string_lossy();
            !NEVER_COPIED.iter().any(|name| entry.file_name() == *name)
                && !unread.contains(&*path)
                && entry.path() != scratch
        };
        for entry in WalkDir::new(original).min_depth(1).into_iter().filter_entry(is_copied) {
            interrupt.check()?;
            let entry = entry.map_err(cannot("read the work tree"))?;
            let place = root.join(entry.path().strip_prefix(original).unwrap_or(entry.path()));
            copy(&entry, &place, (original, &root))
                .map_err(cannot(&format!("copy {}", entry.path().display())))?;
        }
        Ok(Self { root, _directory: directory })
    }
}

/// Makes a directory with the repository's name, and links its neighbours, so that `../` leads where it did.
fn mirror(original: &Path, directory: &Path) -> io::Result<PathBuf> {
    let (mut place, levels) =
        (directory.canonicalize()?, Vec::from_iter(original.ancestors().take(MIRRORED_LEVELS)));
    for (parent, name) in levels.into_iter().rev().filter_map(|level| level.parent().zip(level.file_name())) {
        let neighbours =
            fs::read_dir(parent).into_iter().flatten().flatten().filter(|it| it.file_name() != name);
        neighbours.for_each(|neighbour| _ = symlink(neighbour.path(), place.join(neighbour.file_name())));
        place.push(name);
        fs::create_dir(&place)?;
    }
    Ok(place)
}

/// The directories that git ignores and that no stack reads, such as another program's build output.
fn unread_directories(run: &LocalRun) -> BTreeSet<RepoPath> {
    let mut ignored =
        BTreeSet::from_iter(run.repository.map(|it| it.ignored_directories()).unwrap_or_default());
    let reads = run.project.stacks.iter().flat_map(|stack| stack.reads());
    let read = BTreeSet::from_iter(
        reads.filter(|read| !matches!(read.kind, ReadKind::Absent)).map(|read| read.path.as_str()),
    );
    let above = BTreeSet::from_iter(
        read.iter().flat_map(|path| path.match_indices('/').map(|(slash, _)| &path[..slash])),
    );
    ignored.retain(|directory| {
        !above.contains(directory.as_str()) && !directory.ancestors().any(|it| read.contains(it))
    });
    ignored
}

fn copy(entry: &DirEntry, place: &Path, (original, root): (&Path, &Path)) -> io::Result<()> {
    match entry.file_type() {
        kind if kind.is_dir() => fs::create_dir(place),
        kind if kind.is_file() => fs::copy(entry.path(), place).map(drop),
        kind if kind.is_symlink() => {
            // A link must not lead back into the work tree.
            let target = fs::read_link(entry.path())?;
            symlink(target.strip_prefix(original).map_or(target.clone(), |inside| root.join(inside)), place)
        }
        _ => Ok(()),
    }
}
