//! Pairs deleted files with added ones, as git does.

use git2::{Delta, DiffFindOptions, Index, IndexEntry, IndexTime, Odb};

use super::backend::repo_path;
use super::changes::{Against, ChangeKind, FileChange};
use super::objects::Commit;
use super::repository::Repository;
use crate::diagnostic::{ErrorKind, Result};
use crate::path::RepoPath;
use crate::repo::tree::Tree;

/// How many deleted files each added one is compared with.
const MAX_CANDIDATES: usize = 20_000;

type Files = Vec<(RepoPath, Vec<u8>)>;

impl Repository {
    /// Sorted pairs of an old path and a new one, among the changes since a base.
    pub fn renames(
        &self,
        base: &Commit,
        against: Against,
        changes: &[FileChange],
    ) -> Result<Vec<(RepoPath, RepoPath)>> {
        let files = |tree: Box<dyn Tree>, kind| -> Files {
            let paths = changes.iter().filter(|change| change.kind == kind).map(|change| &change.path);
            // Reading a link on disk would follow it, perhaps out of the repository.
            let content = |path| tree.link_target(path).map(String::into_bytes).or_else(|_| tree.read(path));
            paths.filter_map(|path| Some((path.clone(), content(path).ok()?))).collect()
        };
        let new = if against == Against::Head { self.tree(&self.head()?)? } else { self.work_tree()? };
        pair(&files(self.tree(base)?, ChangeKind::Deleted), &files(new, ChangeKind::Added)).map_err(|error| {
            ErrorKind::Git
                .error(format!("cannot look for renamed files: {}", error.message()))
                .help("add and remove the stacks in separate changes")
        })
    }
}

/// Finds the pairs in a repository in memory, which works for untracked files and for any kind of clone.
fn pair(deleted: &Files, added: &Files) -> Result<Vec<(RepoPath, RepoPath)>, git2::Error> {
    let objects = Odb::new()?;
    objects.add_new_mempack_backend(1)?;
    let scratch = git2::Repository::from_odb(objects)?;
    let mut diff = scratch.diff_index_to_index(&index(&scratch, deleted)?, &index(&scratch, added)?, None)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(MAX_CANDIDATES)))?;
    let path = |file: git2::DiffFile| repo_path(file.path_bytes()?);
    let renamed = diff.deltas().filter(|delta| delta.status() == Delta::Renamed);
    let mut pairs: Vec<_> =
        renamed.filter_map(|delta| path(delta.old_file()).zip(path(delta.new_file()))).collect();
    pairs.sort();
    Ok(pairs)
}

fn index(scratch: &git2::Repository, files: &Files) -> Result<Index, git2::Error> {
    let mut index = Index::new()?;
    for (path, content) in files {
        index.add(&IndexEntry {
            ctime: IndexTime::new(0, 0),
            mtime: IndexTime::new(0, 0),
            dev: 0,
            ino: 0,
            mode: 0o100_644,
            uid: 0,
            gid: 0,
            file_size: u32::try_from(content.len()).unwrap_or(u32::MAX),
            id: scratch.blob(content)?,
            flags: 0,
            flags_extended: 0,
            path: path.as_str().into(),
        })?;
    }
    Ok(index)
}
