//! Which paths differ between a commit and HEAD or the work tree.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::backend::Placeholder;
use super::objects::{Commit, FileMode, ObjectId, TreeEntry};
use super::repository::{Repository, failure, is_real};
use super::snapshot::Snapshot;
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::repo::tree::{Disk, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Against {
    Head,
    /// The work tree, with its staged, unstaged, and untracked but unignored files.
    WorkTree,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: RepoPath,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

pub type Suspects = BTreeMap<RepoPath, Option<Placeholder>>;
type KindsByPath = BTreeMap<RepoPath, ChangeKind>;

/// The entry that the work tree has at a path.
enum Current {
    Stored(TreeEntry),
    OnDisk(FileMode),
    /// A submodule that matches no commit.
    Dirty,
}

impl Repository {
    /// The changes since a base, sorted and with no renames. A changed submodule is one change, of its directory.
    pub fn changes(&self, base: &Commit, against: Against) -> Result<Vec<FileChange>> {
        let mut changes = self.committed_changes(base, &self.head()?, &|_| true).map_err(failure)?;
        if against == Against::WorkTree && self.pinned.is_none() {
            self.add_uncommitted(base, &mut changes).map_err(failure)?;
        }
        Ok(in_order(changes))
    }

    pub fn changes_between(&self, old: &Commit, new: &Commit) -> Result<Vec<FileChange>> {
        self.committed_changes(old, new, &|_| true).map(in_order).map_err(failure)
    }

    /// The changes up to HEAD that are at, under or on the way to one of these places.
    pub fn changes_at(&self, base: &Commit, places: &FxHashSet<RepoPath>) -> Result<Vec<FileChange>> {
        let on_the_way: FxHashSet<_> = places.iter().flat_map(RepoPath::ancestors).collect();
        let matters = |path: &RepoPath| {
            on_the_way.contains(path.as_str()) || path.ancestors().any(|above| places.contains(above))
        };
        self.committed_changes(base, &self.head()?, &matters).map(in_order).map_err(failure)
    }

    fn committed_changes(
        &self,
        base: &Commit,
        head: &Commit,
        matters: &dyn Fn(&RepoPath) -> bool,
    ) -> io::Result<KindsByPath> {
        let open = |id: Option<ObjectId>| id.map_or_else(|| Ok(Arc::default()), |id| self.directory(&id));
        let subtree = |entry: Option<&TreeEntry>| {
            entry.filter(|it| it.mode == FileMode::Directory).map(|it| it.id.clone())
        };
        let mut changes = KindsByPath::new();
        let mut pending = vec![(RepoPath::root(), Some(self.root_id(base)?), Some(self.root_id(head)?))];
        while let Some((directory, old, new)) = pending.pop() {
            let (old, new) = (open(old)?, open(new)?);
            let kept = old.entries().map(|(name, entry)| (name, Some(entry), new.get(name)));
            let added = new.entries().filter(|(name, _)| old.get(name).is_none());
            let pairs = kept.chain(added.map(|(name, entry)| (name, None, Some(entry))));
            for (name, old, new) in pairs.filter(|(_, old, new)| old != new) {
                let Some(path) = Some(directory.child(name)).filter(matters) else { continue };
                changes.extend(
                    kind(old.is_some_and(is_leaf), new.is_some_and(is_leaf)).map(|it| (path.clone(), it)),
                );
                if let subtrees @ ((Some(_), _) | (_, Some(_))) = (subtree(old), subtree(new)) {
                    pending.push((path, subtrees.0, subtrees.1));
                }
            }
        }
        Ok(changes)
    }

    /// Compares each path that may differ from HEAD with the base: an edit can also undo a commit.
    fn add_uncommitted(&self, base: &Commit, changes: &mut KindsByPath) -> io::Result<()> {
        let base = Snapshot::new(self, base)?;
        let scanned = self.scan_work_tree().clone();
        for (path, placeholder) in scanned.map_err(|error| io::Error::new(error.kind(), error))? {
            let old = base.descend(&path)?.filter(|(entry, rest)| rest.is_empty() && is_leaf(entry));
            let (old, new) = (old.map(|(entry, _)| entry), self.current(&path, placeholder)?);
            let is_same =
                old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| self.is_same(&path, old, new));
            match kind(old.is_some(), new.is_some()).filter(|_| !is_same) {
                Some(kind) => changes.insert(path, kind),
                None => changes.remove(&path),
            };
        }
        Ok(())
    }

    /// Looks for uncommitted changes once. It is slow, so a caller may start it early.
    pub fn scan_work_tree(&self) -> &Result<Suspects, Arc<io::Error>> {
        self.uncommitted.get_or_init(|| self.suspects().map_err(Arc::new))
    }

    /// The touched paths and all submodules, which git's own settings can hide.
    fn suspects(&self) -> io::Result<Suspects> {
        self.checkout(|checkout| {
            let mut suspects: BTreeMap<_, _> =
                checkout.touched()?.into_iter().map(|path| (path, None)).collect();
            for placeholder in checkout.placeholders()? {
                if placeholder.entry.mode == FileMode::Submodule || suspects.contains_key(&placeholder.path) {
                    suspects.insert(placeholder.path.clone(), Some(placeholder));
                }
            }
            Ok(suspects)
        })
    }

    fn current(&self, path: &RepoPath, placeholder: Option<Placeholder>) -> io::Result<Option<Current>> {
        let file = self.root.join(path.as_str());
        let Some(metadata) = file.symlink_metadata().ok().filter(|_| file.parent().is_some_and(is_real))
        else {
            return Ok(placeholder.filter(|it| it.is_omitted).map(|it| Current::Stored(it.entry)));
        };
        if !metadata.is_dir() {
            let is_special = !metadata.is_file() && !metadata.is_symlink();
            return Ok((!is_special).then(|| Current::OnDisk(FileMode::from_bits(metadata.mode()))));
        }
        let Some(submodule) = self.submodule(path)? else {
            return Ok(placeholder
                .filter(|it| it.entry.mode == FileMode::Submodule)
                .map(|it| Current::Stored(it.entry)));
        };
        let Some(head) = submodule.backend.resolve("HEAD")? else { return Ok(Some(Current::Dirty)) };
        let mut edits = KindsByPath::new();
        submodule.add_uncommitted(&head, &mut edits)?;
        let entry = TreeEntry { mode: FileMode::Submodule, id: head.0 };
        Ok(Some(if edits.is_empty() { Current::Stored(entry) } else { Current::Dirty }))
    }

    /// Whether an entry is unchanged. One that cannot be read counts as changed.
    fn is_same(&self, path: &RepoPath, old: &TreeEntry, new: &Current) -> bool {
        let disk = Disk::new(&self.root);
        let content = match new {
            Current::Stored(new) => return old == new,
            Current::OnDisk(mode) if *mode != old.mode => return false,
            Current::OnDisk(FileMode::Link) => disk.link_target(path).map(String::into_bytes),
            Current::OnDisk(_) => disk.read(path),
            Current::Dirty => return false,
        };
        content.is_ok_and(|content| old.id.names_blob(&content))
    }
}

fn in_order(changes: KindsByPath) -> Vec<FileChange> {
    changes.into_iter().map(|(path, kind)| FileChange { path, kind }).collect()
}

fn is_leaf(entry: &TreeEntry) -> bool {
    entry.mode != FileMode::Directory
}

fn kind(existed: bool, exists: bool) -> Option<ChangeKind> {
    match (existed, exists) {
        (true, true) => Some(ChangeKind::Modified),
        (true, false) => Some(ChangeKind::Deleted),
        (false, true) => Some(ChangeKind::Added),
        (false, false) => None,
    }
}
