//! A stack's code as modules, and the parts in which two versions of it differ.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Code;
use crate::hcl::eval::Digest;
use crate::hcl::syntax::Name;
use crate::path::RepoPath;

pub struct Modules {
    pub root: Vec<Arc<Code>>,
    pub calls: Vec<CalledModule>,
    /// Whether some of the root module cannot be read.
    pub incomplete: bool,
}

pub struct CalledModule {
    /// The calling module's directory; `None` for the root module.
    pub caller: Option<RepoPath>,
    pub label: Name,
    pub directory: RepoPath,
    pub codes: Vec<Arc<Code>>,
}

/// The parts that were added, removed or edited, by their module's directory; `None` is the root module.
pub type ChangedCode = BTreeMap<Option<RepoPath>, BTreeSet<ChangedPart>>;

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone)]
pub struct ChangedPart {
    pub address: String,
    pub argument: Option<Name>,
    pub reaches_all: bool,
}

impl Modules {
    pub fn files(&self) -> impl Iterator<Item = &Code> + Clone {
        self.root.iter().chain(self.calls.iter().flat_map(|call| &call.codes)).map(|code| &**code)
    }

    fn by_directory(&self) -> BTreeMap<Option<&RepoPath>, &[Arc<Code>]> {
        let called = self.calls.iter().map(|call| (Some(&call.directory), &*call.codes));
        called.chain([(None, &*self.root)]).collect()
    }

    pub fn changed_since(&self, old: &Self) -> ChangedCode {
        let (old, new) = (old.by_directory(), self.by_directory());
        let directories: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let changed = directories.into_iter().filter_map(|directory| {
            let [old, new] = [&old, &new].map(|side| side.get(directory).copied().unwrap_or_default());
            if old.iter().map(|code| code.outline().digest).eq(new.iter().map(|code| code.outline().digest)) {
                return None;
            }
            let [old, new] = [old, new].map(parts);
            let changed = old.keys().chain(new.keys()).filter(|part| old.get(part) != new.get(part));
            Some((directory.cloned(), BTreeSet::from_iter(changed.cloned())))
                .filter(|(_, parts)| !parts.is_empty())
        });
        changed.collect()
    }
}

/// Each part's definitions. Moving a block to another file is no difference, unless the file's name affects its
/// meaning.
fn parts(codes: &[Arc<Code>]) -> BTreeMap<ChangedPart, Vec<(&str, Digest)>> {
    // OpenTofu reads `main.tofu` in place of `main.tf`, and Terraform does not read it.
    let has_tofu_files = codes.iter().any(|code| code.name.contains(".tofu"));
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for code in codes {
        let file = if has_tofu_files || code.is_override() { &*code.name } else { "" };
        for part in &code.outline().parts {
            let key = ChangedPart {
                address: part.address.clone(),
                argument: part.argument.clone(),
                reaches_all: part.reaches_all,
            };
            parts.entry(key).or_default().push((file, part.digest));
        }
    }
    parts.values_mut().for_each(|definitions| definitions.sort());
    parts
}
