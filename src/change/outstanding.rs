//! Combines the removals and moves that the comparisons with each deployed commit found, and keeps those that
//! are still to be done.

use std::collections::{BTreeMap, BTreeSet};

use super::ancestry::Place;
use super::deployed::Compare;
use super::records::Records;
use super::{Base, Comparer, Findings, Region, Removal, SuspectMove, kept};
use crate::diagnostic::Result;
use crate::path::RepoPath;
use crate::project::graph::{StackId, sort_unique};
use crate::repo::git::Commit;
use crate::stack::Stack;
use crate::stack::terraform::{Address, ByKey, Likeness};
use crate::stack::terragrunt::STACK_FILE;

/// How far back to look for the version of a stack file that still had a unit. Past that, the unit is taken as
/// it was deployed.
const STACK_FILE_VERSIONS: usize = 16;

pub struct Outstanding<'a> {
    comparer: &'a Comparer<'a>,
    records: &'a Records<'a>,
    /// Each removed stack, as it was at each commit where it was seen.
    sightings: BTreeMap<RepoPath, BTreeMap<Commit, Removal>>,
    suspect_moves: BTreeMap<Commit, Vec<SuspectMove>>,
    kept_states: Vec<Address>,
    /// The commits at which the whole project was compared, so that every dependent was seen.
    whole: BTreeSet<Commit>,
}

impl<'a> Outstanding<'a> {
    pub fn new(comparer: &'a Comparer, records: &'a Records) -> Self {
        let (sightings, suspect_moves, kept_states, whole) = Default::default();
        Self { comparer, records, sightings, suspect_moves, kept_states, whole }
    }

    pub fn add(&mut self, commit: &Commit, mut found: Findings, region: &Region) {
        // A destroy runs the code of that commit with this branch's credentials.
        found.removals.retain(|_| self.records.ancestry.place(commit) == Place::Behind);
        if region.is_whole() {
            self.whole.insert(commit.clone());
            self.sightings.values_mut().for_each(|seen| _ = seen.remove(commit));
        }
        for removal in found.removals {
            self.sightings.entry(removal.stack.path.clone()).or_default().insert(commit.clone(), removal);
        }
        self.suspect_moves.insert(commit.clone(), found.suspect_moves);
        self.kept_states.extend(found.kept_states);
    }

    /// Adds the remaining removals and moves to the findings. Each stack is judged from its own last
    /// deployment, or from this push if it has no usable deployment.
    pub fn decide(mut self, findings: &mut Findings, pushed: Findings, compare: Compare) -> Result<()> {
        let in_push: BTreeMap<_, _> =
            pushed.removals.iter().map(|removal| (&removal.stack.path, removal)).collect();
        let last_seen = self.last_seen()?;
        self.compare_whole(last_seen.values().flatten().cloned().collect(), compare)?;
        // Use the stack's last committed version, because `prevent_destroy` and `exclude` take effect without
        // an apply.
        let latest = |this: &Self, deployed: &Removal| {
            let path = &deployed.stack.path;
            let mut commits = last_seen.get(path).into_iter().flatten();
            let last = commits
                .find_map(|commit| this.sightings.get(path)?.get(commit))
                .or(in_push.get(path).copied());
            last.filter(|last| last.stack.code.state == deployed.stack.code.state).cloned()
        };
        let only_as_deployed = self.as_deployed().filter(|removal| latest(&self, removal).is_none());
        self.compare_whole(only_as_deployed.map(|removal| removal.commit.clone()).collect(), compare)?;

        let kept_states =
            self.kept_states.iter().chain(&pushed.kept_states).map(|state| (&*state.key, state)).collect();
        let unrecorded = pushed.removals.iter().filter(|removal| !self.records.has(&removal.stack.path));
        let settings = self.comparer.settings;
        let may_be_kept = |removal: &Removal| !settings.covers(&settings.destroy, &removal.stack.path);
        let (mut kept, mut standing): (Vec<_>, Vec<_>) = self
            .as_deployed()
            .chain(unrecorded)
            .partition(|removal| may_be_kept(removal) && self.is_kept(&removal.stack, &kept_states));
        let in_doubt = standing.iter().filter(|it| may_be_kept(it) && self.records.has(&it.stack.path));
        let in_doubt = Vec::from_iter(in_doubt.map(|Removal { stack, commit, .. }| {
            let has_it = |commit: &&Commit| self.sightings[&stack.path].contains_key(*commit);
            (&**stack, last_seen.get(&stack.path).into_iter().flatten().find(has_it).unwrap_or(commit))
        }));
        let kept_earlier = kept::among(self.comparer, self.records, &in_doubt)?;
        kept.extend(standing.extract_if(.., |removal| kept_earlier.contains(&removal.stack.path)));
        for deployed in standing {
            let mut removal = latest(&self, deployed).unwrap_or_else(|| deployed.clone());
            // The variables that count are those that it was applied with.
            removal.objection_to_variables.clone_from(&deployed.objection_to_variables);
            for seen in self.sightings.get(&removal.stack.path).into_iter().flat_map(BTreeMap::values) {
                self.add_dependents(&mut removal, seen);
            }
            sort_unique(&mut removal.removed_dependents);
            findings.removals.push(removal);
        }

        kept::object_to_merged_entries(self.comparer, self.records, &mut findings.removals);

        let removed: BTreeSet<_> = findings.removals.iter().map(|removal| &removal.stack.path).collect();
        let kept: BTreeSet<_> = kept.iter().map(|removal| &removal.stack.path).collect();
        let is_news =
            |suspect: &&SuspectMove| !self.records.has(&suspect.from) || removed.contains(&suspect.from);
        let unanswered = self.suspect_moves.values().flatten().filter(|suspect| self.is_unanswered(suspect));
        let suspects = unanswered.chain(pushed.suspect_moves.iter().filter(is_news));
        findings.suspect_moves = suspects.filter(|suspect| !kept.contains(&suspect.from)).cloned().collect();
        Ok(())
    }

    fn deployed(&self, path: &RepoPath) -> Option<&Commit> {
        self.records.deployed(path)
    }

    /// The stacks that are gone since their own last deployment, as they were then.
    fn as_deployed(&self) -> impl Iterator<Item = &Removal> {
        self.sightings.iter().filter_map(|(path, seen)| seen.get(self.deployed(path)?))
    }

    /// For each removed stack, the commits that may be the last to have it, newest first.
    fn last_seen(&self) -> Result<BTreeMap<RepoPath, Vec<Commit>>> {
        let Comparer { project, repository, .. } = self.comparer;
        let gone: Vec<_> =
            self.as_deployed().filter(|removal| project.id(&removal.stack.path).is_none()).collect();
        let ancestry = &self.records.ancestry;
        let candidates = gone.into_iter().map(|Removal { stack, commit, .. }| {
            let since = ancestry.age(commit).map_or(&ancestry.line[..], |age| &ancestry.line[..=age]);
            let (file, count) = match &stack.generated_in {
                Some(origin) => (origin.child(STACK_FILE), STACK_FILE_VERSIONS),
                None => (stack.config.clone(), 1),
            };
            (stack.path.clone(), repository.earlier_versions(&file, since).take(count).cloned().collect())
        });
        Ok(candidates.collect())
    }

    fn compare_whole(&mut self, commits: BTreeSet<Commit>, compare: Compare) -> Result<()> {
        for commit in &commits - &self.whole {
            let (found, _) = compare(self.comparer, &Base::deployed(&commit), &Region::Whole)?;
            self.add(&commit, found, &Region::Whole);
        }
        Ok(())
    }

    /// Whether a removed stack's state lives on. The old path keeps its deployments after a move, while the
    /// settings and later deployments name the new path.
    fn is_kept(&self, stack: &Stack, kept_states: &ByKey<&Address>) -> bool {
        let settings = self.comparer.settings;
        let is_listed = |state: &Address| {
            kept_states.get(&state.key).iter().any(|kept| state.likeness(kept) == Likeness::Same)
        };
        let lived_on = |later: &RepoPath| *later != stack.path && self.records.has(later);
        stack.code.state.as_ref().is_some_and(is_listed)
            || settings.later_paths(&stack.path).iter().any(lived_on)
    }

    /// Adds a removal's dependents. A stack counts as one if it used the removed stack at its own last
    /// deployment.
    fn add_dependents(&self, removal: &mut Removal, seen: &Removal) {
        let is_as_deployed = |path: &&RepoPath| self.deployed(path) == Some(&seen.commit);
        let holds_on = |stack: &&StackId| is_as_deployed(&self.comparer.project.path(**stack));
        removal.former_dependents.extend(seen.former_dependents.iter().filter(holds_on));
        removal.former_direct_dependents.extend(seen.former_direct_dependents.iter().filter(holds_on));
        removal.removed_dependents.extend(seen.removed_dependents.iter().filter(is_as_deployed).cloned());
    }

    /// Whether a suspected move still needs an entry in the settings. It does not once the new stack has been
    /// applied.
    fn is_unanswered(&self, suspect: &SuspectMove) -> bool {
        let to = suspect.to.map(|to| self.comparer.project.path(to));
        self.deployed(&suspect.from) == Some(&suspect.commit)
            && to.is_none_or(|to| *to == suspect.from || !self.records.has(to))
    }
}
