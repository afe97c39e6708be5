//! Each comparison with a deployed commit finds its own removals and moves. This decides which still stand.

use std::collections::{BTreeMap, BTreeSet};

use super::deployed::Records;
use super::{Comparer, Findings};
use crate::change::{Removal, SuspectMove};
use crate::gitlab::names::lock_key;
use crate::path::RepoPath;
use crate::project::graph::{StackId, sort_unique};
use crate::repo::git::Commit;
use crate::stack::Stack;
use crate::stack::terraform::{Address, Likeness};

pub struct Outstanding<'a> {
    pub comparer: &'a Comparer<'a>,
    pub records: &'a Records,
    pub compared: &'a BTreeSet<Commit>,
    /// For each removed stack, the commits that may be the last to have it, newest first.
    pub last_seen: &'a BTreeMap<RepoPath, Vec<Commit>>,
    pub spared_states: &'a [Address],
}

impl Outstanding<'_> {
    /// What happened to a stack counts from its own last deployment. A destroy records one at a commit
    /// without the stack, so it is not offered again. With no usable record, this push decides.
    pub fn narrow(&self, findings: &mut Findings, pushed: Findings) {
        let mut sightings = BTreeMap::<_, Vec<_>>::new();
        for removal in findings.removals.drain(..) {
            sightings.entry(removal.stack.path.clone()).or_default().push(removal);
        }
        let mut in_push: BTreeMap<_, _> =
            pushed.removals.into_iter().map(|removal| (removal.stack.path.clone(), removal)).collect();
        let mut spared = BTreeSet::new();
        for path in sightings.keys().chain(in_push.keys()).cloned().collect::<BTreeSet<_>>() {
            let (seen, pushed) = (sightings.remove(&path).unwrap_or_default(), in_push.remove(&path));
            let standing = match self.deployed(&path) {
                Some(commit) => seen.iter().find(|removal| removal.commit == *commit),
                None => pushed.as_ref(),
            };
            match standing {
                Some(removal) if self.is_spared(&removal.stack) => _ = spared.insert(path),
                Some(removal) => {
                    let mut removal = self.latest(removal, &seen, pushed.as_ref()).clone();
                    seen.iter().for_each(|other| self.add_dependents(&mut removal, other));
                    findings.removals.push(removal);
                }
                None => {}
            }
        }
        let removed: BTreeSet<_> = findings.removals.iter().map(|removal| &removal.stack.path).collect();
        let is_news =
            |suspect: &SuspectMove| self.deployed(&suspect.from).is_none() || removed.contains(&suspect.from);
        findings.suspect_moves.retain(|suspect| self.is_unanswered(suspect));
        findings.suspect_moves.extend(pushed.suspect_moves.into_iter().filter(is_news));
        findings.suspect_moves.retain(|suspect| !spared.contains(&suspect.from));
    }

    fn deployed(&self, path: &RepoPath) -> Option<&Commit> {
        let record = self.records.get(&lock_key(path)).filter(|record| record.same_ref)?;
        Some(&record.commit).filter(|commit| self.compared.contains(commit))
    }

    /// A path that a stack moved from keeps its record, while the settings and later records speak of the new one.
    fn is_spared(&self, stack: &Stack) -> bool {
        let settings = self.comparer.settings;
        let is_its =
            |spared| stack.code.state.as_ref().is_some_and(|state| state.likeness(spared) == Likeness::Same);
        let lived_on = |later: &RepoPath| *later != stack.path && self.deployed(later).is_some();
        !settings.covers(&settings.destroy, &stack.path)
            && (self.spared_states.iter().any(is_its)
                || settings.later_paths(&stack.path).iter().any(lived_on))
    }

    /// The stack as it last stood, since `prevent_destroy` and `exclude` hold without being applied.
    fn latest<'r>(
        &self,
        deployed: &'r Removal,
        seen: &'r [Removal],
        pushed: Option<&'r Removal>,
    ) -> &'r Removal {
        let mut commits = self.last_seen.get(&deployed.stack.path).into_iter().flatten();
        let last =
            commits.find_map(|commit| seen.iter().find(|removal| removal.commit == *commit)).or(pushed);
        let has_its_state = |last: &&Removal| last.stack.code.state == deployed.stack.code.state;
        last.filter(has_its_state).unwrap_or(deployed)
    }

    /// A dependent holds on to what it used at its own last deployment.
    fn add_dependents(&self, removal: &mut Removal, seen: &Removal) {
        let is_as_deployed = |path: &&RepoPath| self.deployed(path) == Some(&seen.commit);
        let holds_on = |stack: &&StackId| is_as_deployed(&self.comparer.project.path(**stack));
        removal.former_dependents.extend(seen.former_dependents.iter().filter(holds_on));
        removal.former_direct_dependents.extend(seen.former_direct_dependents.iter().filter(holds_on));
        removal.removed_dependents.extend(seen.removed_dependents.iter().filter(is_as_deployed).cloned());
        sort_unique(&mut removal.removed_dependents);
    }

    /// A stack that has been applied at its own path is no rename that waits for an answer.
    fn is_unanswered(&self, suspect: &SuspectMove) -> bool {
        let to = suspect.to.map(|to| self.comparer.project.path(to));
        self.deployed(&suspect.from) == Some(&suspect.commit)
            && to.is_none_or(|to| *to == suspect.from || self.deployed(to).is_none())
    }
}
