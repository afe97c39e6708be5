//! Compares each stack with the commit of its own last deployment, so that a skipped apply comes back.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::outstanding::Outstanding;
use super::{Comparer, Findings};
use crate::change::{History, Reason, Removal, Seed, Spread};
use crate::diagnostic::{Diagnostic, Result};
use crate::gitlab::names::lock_key;
use crate::gitlab::{Deployment, Deployments};
use crate::path::RepoPath;
use crate::project::Owner;
use crate::project::graph::{StackId, reachable};
use crate::repo::git::{Against, ChangeKind, Commit, FileChange};
use crate::settings::Dependents;
use crate::stack::terraform::Address;
use crate::stack::terragrunt::STACK_FILE;

/// How far back to look for the version of a stack file that still had a unit.
const STACK_FILE_VERSIONS: usize = 16;

pub(super) type Records = BTreeMap<String, Deployment>;
type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// `eligible` are the stacks that may get jobs. `pushed` is what this push alone changed, or everything.
pub fn since_deployments(
    comparer: &Comparer,
    eligible: &[StackId],
    dependents: Dependents,
    pushed: Findings,
    progress: Progress,
) -> Result<Findings> {
    let mut search = Search {
        comparer,
        dependents,
        progress,
        records: Records::new(),
        compared: BTreeSet::new(),
        spared_states: Vec::new(),
        findings: Findings::default(),
    };
    let keys: Vec<_> = eligible.iter().map(|stack| lock_key(comparer.project.path(*stack))).collect();
    if let Err(why) = search.ask(&keys) {
        return Ok(without_records(comparer, pushed, &why));
    }
    let mut applied_at = BTreeMap::<Commit, Vec<StackId>>::new();
    let present = search.obtain();
    for (&stack, key) in eligible.iter().zip(&keys) {
        match search.records.get(key).filter(|record| record.same_ref && present.contains(&record.commit)) {
            Some(record) => applied_at.entry(record.commit.clone()).or_default().push(stack),
            None => search.findings.seeds.push(Seed::new(stack, vec![Reason::NoRecord])),
        }
    }
    search.compare_with(present, &applied_at)?;
    search.add_reverts(&pushed, &applied_at)?;
    // Stacks that turn out to be gone have records too, which say whether they were ever destroyed.
    let removals = search.findings.removals.iter().chain(&pushed.removals);
    let gone = removals.flat_map(|Removal { stack, .. }| {
        comparer.settings.later_paths(&stack.path).into_iter().chain([stack.path.clone()])
    });
    let unasked: BTreeSet<_> =
        gone.map(|path| lock_key(&path)).filter(|key| !search.records.contains_key(key)).collect();
    if !unasked.is_empty() {
        if let Err(why) = search.ask(&Vec::from_iter(unasked)) {
            return Ok(without_records(comparer, pushed, &why));
        }
        search.compare_with(search.obtain(), &applied_at)?;
    }
    let last_seen = search.last_seen()?;
    let uncompared = last_seen.values().flatten().filter(|commit| !search.compared.contains(commit));
    search.compare_with(uncompared.cloned().collect(), &applied_at)?;
    let Search { records, compared, spared_states, mut findings, .. } = search;
    Outstanding {
        comparer,
        records: &records,
        compared: &compared,
        last_seen: &last_seen,
        spared_states: &spared_states,
    }
    .narrow(&mut findings, pushed);
    Ok(Findings { description: "each compared with its last deployment".into(), ..findings })
}

struct Search<'a> {
    comparer: &'a Comparer<'a>,
    dependents: Dependents,
    progress: Progress<'a>,
    records: Records,
    compared: BTreeSet<Commit>,
    spared_states: Vec<Address>,
    findings: Findings,
}

impl Search<'_> {
    fn ask(&mut self, keys: &[String]) -> Result<(), String> {
        for (key, record) in
            Deployments::new(self.comparer.ci, self.comparer.environment)?.last(keys, self.progress)?
        {
            self.records.entry(key).or_insert(record);
        }
        Ok(())
    }

    /// The recorded commits that can be had and have not been compared with yet.
    fn obtain(&self) -> BTreeSet<Commit> {
        let commits: BTreeSet<_> = self.records.values().map(|record| record.commit.clone()).collect();
        self.comparer
            .repository
            .obtain(&Vec::from_iter(commits.difference(&self.compared).cloned()), self.progress)
    }

    /// Also with commits that no current stack was applied at: a removed stack may have been.
    fn compare_with(
        &mut self,
        commits: BTreeSet<Commit>,
        applied_at: &BTreeMap<Commit, Vec<StackId>>,
    ) -> Result<()> {
        for (done, commit) in commits.iter().enumerate() {
            (self.progress)(&format!("comparing with deployed commit {} of {}", done + 1, commits.len()));
            let stacks = applied_at.get(commit).map_or(&[][..], Vec::as_slice);
            let mut history =
                compare(self.comparer, commit, stacks, self.dependents, &mut self.findings.seeds)?;
            self.spared_states.append(&mut history.spared_states);
            self.findings.add(history);
        }
        self.compared.extend(commits);
        Ok(())
    }

    /// A revert restores what was last deployed, but the apply between them may have failed half-way.
    fn add_reverts(&mut self, pushed: &Findings, applied_at: &BTreeMap<Commit, Vec<StackId>>) -> Result<()> {
        // On other branches the base lies before earlier pushes too, and their changes are not news.
        let before = self.comparer.ci.before.commit.clone();
        if before.is_none() || pushed.base != before {
            return Ok(());
        }
        let head = self.comparer.repository.head()?;
        let earlier = applied_at.iter().filter(|(commit, _)| **commit != head);
        let mut unselected: BTreeSet<_> = earlier.flat_map(|(_, stacks)| stacks).collect();
        let seeds = &mut self.findings.seeds;
        seeds.iter().filter(|seed| !seed.settles).for_each(|seed| _ = unselected.remove(&seed.stack));
        let reverted = pushed.seeds.iter().filter(|seed| unselected.contains(&seed.stack));
        seeds.extend(reverted.map(|seed| Seed::new(seed.stack, seed.reasons.clone())));
        Ok(())
    }

    /// For each stack that is gone since its own deployment, the commits that may be the last to have it.
    fn last_seen(&self) -> Result<BTreeMap<RepoPath, Vec<Commit>>> {
        let Comparer { project, repository, .. } = self.comparer;
        let is_outstanding = |Removal { stack, commit, .. }: &&Removal| {
            project.id(&stack.path).is_none()
                && self.records.get(&lock_key(&stack.path)).is_some_and(|record| record.commit == *commit)
        };
        let (head, branch) = (repository.head()?, OnceCell::new());
        let candidates =
            self.findings.removals.iter().filter(is_outstanding).map(|Removal { stack, commit, .. }| {
                let branch = branch.get_or_init(|| repository.first_parents(head.clone()));
                let since = branch.split_inclusive(|earlier| earlier == commit).next().unwrap_or_default();
                let (file, count) = match &stack.generated_in {
                    Some(origin) => (origin.child(STACK_FILE), STACK_FILE_VERSIONS),
                    None => (stack.config.clone(), 1),
                };
                (stack.path.clone(), repository.earlier_versions(&file, since).take(count).cloned().collect())
            });
        Ok(candidates.collect())
    }
}

fn without_records(comparer: &Comparer, pushed: Findings, why: &str) -> Findings {
    let warning = Diagnostic::warning(format!(
        "every stack is selected, because the last deployments are unknown: {why}"
    ))
    .help("check that the job token may read this project's deployments; the next pipeline asks again");
    let everything = Findings::everything(comparer.project, "because the last deployments are unknown");
    Findings {
        diagnostics: vec![warning],
        removals: pushed.removals,
        suspect_moves: pushed.suspect_moves,
        ..everything
    }
}

/// Seeds those of `stacks` that a change since `commit` affects, directly or from upstream.
fn compare(
    comparer: &Comparer,
    commit: &Commit,
    stacks: &[StackId],
    dependents: Dependents,
    seeds: &mut Vec<Seed>,
) -> Result<History> {
    let Comparer { project, settings, repository, .. } = comparer;
    let difference =
        comparer.difference(commit, Against::Head, repository.changes(commit, Against::Head)?)?;
    let mut relevant = reachable(stacks, |stack| project.graph.upstream(stack).map(|edge| edge.to));
    relevant.extend(stacks);
    // Other stacks matter only if one is gone, or may have stopped providing what these read.
    let has_unowned_read = |stack: StackId| {
        relevant.contains(&stack)
            && project.owners[stack].iter().any(|owner| !matches!(owner, Owner::Stacks(_)))
    };
    let is_structural =
        |change: &FileChange| change.kind == ChangeKind::Deleted || change.path.name() == STACK_FILE;
    let is_wide = difference.listed.iter().any(is_structural)
        || project.ids().any(has_unowned_read)
        || !project.expansion.units.is_empty();
    let among: Vec<_> = project.ids().filter(|stack| is_wide || relevant.contains(stack)).collect();
    let touched = difference.changes.touched(project, settings, &among);
    let mut history = comparer.history(difference, &Vec::from_iter(touched.iter().map(|(id, _)| *id)))?;
    let own = touched
        .into_iter()
        .map(|(id, reasons)| Seed::new(id, reasons))
        .chain(std::mem::take(&mut history.orphans));
    let mut spread = Spread::spread(project, own.collect(), dependents);
    for &stack in stacks {
        let restate = |reason| match reason {
            Reason::Upstream(edge) => Reason::Behind { upstream: edge.to, applied: commit.clone() },
            own => own,
        };
        let reasons: Vec<_> = std::mem::take(&mut spread.reasons[stack]).into_iter().map(restate).collect();
        seeds.extend((!reasons.is_empty()).then(|| Seed {
            stack,
            reasons,
            settles: !spread.in_first_pass[stack],
        }));
    }
    Ok(history)
}
