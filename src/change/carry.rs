//! Finds the stacks that are pending because an upstream stack was applied after them, although no file
//! differs.
//!
//! That happens when an upstream stack is changed and changed back, or run by hand. A deployment does not say
//! whether it changed anything, so this assumes that it did. The rules here must agree with `spread.rs`: a
//! dependent that a run rightly left out must not be pending after that run.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::diff::ChangedFiles;
use super::records::Records;
use super::spread::{Seed, Spread};
use super::{Comparer, Reason, Region, touched};
use crate::diagnostic::Result;
use crate::gitlab::names::lock_key;
use crate::gitlab::{Deployment, DeploymentKind, DeploymentStatus, Deployments};
use crate::project::graph::{Edge, Role, StackId, reachable};
use crate::repo::git::Commit;
use crate::settings::Dependents;

/// A function that compares a stack and its upstream stacks with a commit.
type SpreadSince<'a> = dyn Fn(&Commit, StackId) -> Result<(Spread, Region)> + 'a;

pub struct Carry<'a> {
    comparer: &'a Comparer<'a>,
    records: &'a Records<'a>,
    spread_since: &'a SpreadSince<'a>,
    /// For each stack that may get no job, the nearest ones upstream that may. A change passes through it.
    beyond: Vec<Rc<[StackId]>>,
    may_run: &'a [bool],
    /// For a commit and a stack, the upstream stacks from which a change since that commit reaches it.
    reached: RefCell<FxHashMap<(Commit, StackId), Vec<StackId>>>,
}

/// What some applies of a stack may have changed.
enum Effect {
    /// No more than the differences between these commits.
    Between(BTreeSet<Commit>),
    Anything,
}

/// The environments whose earlier deployments [`Carry`] may ask for. If a stack may have been applied after a
/// wanted dependent, it needs the stack's deployment before that, and those of the stacks further upstream.
pub fn histories_needed(
    comparer: &Comparer,
    deployments: &Deployments,
    wanted: &BTreeSet<String>,
) -> BTreeSet<String> {
    let Comparer { project, request, .. } = comparer;
    if !needs_comparisons(request.question.dependents) {
        return BTreeSet::new();
    }
    let name = |stack| lock_key(project.path(stack));
    let (mut newer, mut needed) = (Vec::new(), BTreeSet::new());
    let readers = project.ids().filter(|stack| wanted.contains(&name(*stack)));
    for edge in readers.flat_map(|stack| project.graph.upstream(stack)) {
        let own = deployments.of(&name(edge.from)).iter().find(|it| it.is_done());
        let may_be_later =
            |it: Option<&Deployment>| own.is_none_or(|own| it.is_some_and(|it| it.is_after(own)));
        let theirs = deployments.of(&name(edge.to));
        newer.extend(may_be_later(theirs.first()).then_some(edge.to));
        needed.extend(may_be_later(theirs.last()).then_some(edge.to));
    }
    needed.extend(reachable(&newer, |stack| project.graph.upstream(stack).map(|edge| edge.to)));
    needed.into_iter().map(name).collect()
}

/// Whether it depends on what an apply changed that it carries to a dependent.
fn needs_comparisons(dependents: Dependents) -> bool {
    matches!(dependents, Dependents::Outputs | Dependents::Direct)
}

impl<'a> Carry<'a> {
    pub fn new(
        comparer: &'a Comparer,
        records: &'a Records,
        may_run: &'a [bool],
        spread_since: &'a SpreadSince,
    ) -> Self {
        let beyond = comparer.project.graph.nearest(|stack| may_run[stack]);
        Self { comparer, records, spread_since, beyond, may_run, reached: RefCell::default() }
    }

    /// Keeps what a comparison has found, so that it is not made again.
    pub fn note(&self, commit: &Commit, spread: &Spread, region: &Region) {
        if needs_comparisons(self.dependents()) {
            let upstream = |stack| {
                Vec::from_iter(
                    spread.get(stack).iter().flat_map(|it| &it.reasons).filter_map(Reason::upstream),
                )
            };
            let stacks = region.stacks(self.comparer.project).into_iter();
            self.reached.borrow_mut().extend(stacks.map(|stack| ((commit.clone(), stack), upstream(stack))));
        }
    }

    /// `None` unless an upstream stack was applied after this one in a way that `changes.dependents` carries to it.
    pub fn seed(&self, stack: StackId) -> Result<Option<Seed>> {
        let project = self.comparer.project;
        let Some(own) = self.records.of(project.path(stack)).and_then(|record| record.applied.as_ref())
        else {
            return Ok(None);
        };
        let mut edges = Vec::from_iter(project.graph.upstream(stack));
        edges.sort_by_key(|edge| edge.role == Role::ClosesCycle);
        for edge in edges {
            for upstream in self.sources_of(edge) {
                if let Some(commit) = self.carried(edge, upstream, own)? {
                    let seed = Seed::new(stack, vec![Reason::AppliedSince { upstream, commit }]);
                    return Ok(Some(Seed { settles: edge.role == Role::ClosesCycle, ..seed }));
                }
            }
        }
        Ok(None)
    }

    fn dependents(&self) -> Dependents {
        self.comparer.request.question.dependents
    }

    fn is_transitive(&self) -> bool {
        matches!(self.dependents(), Dependents::All | Dependents::Outputs)
    }

    /// The stacks whose applies can come across an edge.
    fn sources_of(&self, edge: &Edge) -> impl Iterator<Item = StackId> {
        let passes_through = !self.may_run[edge.to] && self.is_transitive();
        let beyond =
            self.beyond[edge.to].iter().copied().filter(move |stack| passes_through && *stack != edge.from);
        [edge.to].into_iter().chain(beyond)
    }

    /// The commit of the first apply of `upstream` after `own`, if those applies matter across an edge.
    fn carried(&self, edge: &Edge, upstream: StackId, own: &Deployment) -> Result<Option<Commit>> {
        let (later, before) = self.records.since(
            self.comparer.project.path(upstream),
            own,
            needs_comparisons(self.dependents()),
        )?;
        // There is no third pass.
        let is_settled = |it: &Deployment| own.kind == DeploymentKind::Reapply && it.commit == own.commit;
        let (second, first): (Vec<_>, Vec<_>) =
            later.iter().partition(|it| it.kind == DeploymentKind::Reapply);
        for reapply in second.into_iter().filter(|it| self.is_transitive() && !is_settled(it)) {
            if self.passes_on(upstream, reapply, own)? {
                return Ok(Some(reapply.commit.clone()));
            }
        }
        let Some(oldest) = first.last() else { return Ok(None) };
        // A stack whose read closes a cycle still needs its second pass, whichever dependents are selected.
        let lacks_second_pass = edge.role == Role::ClosesCycle
            && own.kind == DeploymentKind::Apply
            && oldest.commit == own.commit;
        let carries = match self.dependents() {
            _ if lacks_second_pass => true,
            Dependents::All => true,
            Dependents::None => false,
            _ => match self.effect(upstream, &later, before, &mut FxHashSet::default())? {
                Effect::Anything => true,
                Effect::Between(commits) => self.crosses(edge, &commits)?,
            },
        };
        Ok(carries.then(|| oldest.commit.clone()))
    }

    /// Whether a stack's second pass can have changed its outputs. What led to it came after `earlier`.
    fn passes_on(&self, stack: StackId, reapply: &Deployment, earlier: &Deployment) -> Result<bool> {
        let project = self.comparer.project;
        let (mut pending, mut seen) = (vec![stack], FxHashSet::default());
        while let Some(stack) = pending.pop() {
            let closing =
                Vec::from_iter(project.graph.upstream(stack).filter(|edge| edge.role == Role::ClosesCycle));
            let (own, before) = self.records.since(project.path(stack), earlier, false)?;
            let last_settled = own
                .iter()
                .chain(&before)
                .find(|it| reapply.is_after(it) && it.kind == DeploymentKind::Reapply);
            for edge in closing.iter().filter(|edge| self.reaches_outputs(edge)) {
                let is_news = |last| {
                    self.records.since(project.path(edge.to), last, false).map(|(later, _)| !later.is_empty())
                };
                if last_settled.map_or(Ok(true), is_news)? {
                    return Ok(true);
                }
            }
            // Without such a read of its own, it was in that pass because an upstream stack passed one on.
            if closing.is_empty() {
                return Ok(true);
            }
            for edge in
                project.graph.upstream(stack).filter(|edge| edge.role == Role::Orders && seen.insert(edge.to))
            {
                let (later, before) = self.records.since(project.path(edge.to), earlier, false)?;
                let is_same_pass =
                    |it: &Deployment| it.kind == DeploymentKind::Reapply && it.commit == reapply.commit;
                pending.extend(later.iter().chain(&before).any(is_same_pass).then_some(edge.to));
            }
        }
        Ok(false)
    }

    /// Whether what a stack reads across an edge can become part of its own outputs.
    fn reaches_outputs(&self, edge: &Edge) -> bool {
        let code = &self.comparer.project.stacks[edge.from].code;
        edge.read.is_none_or(|read| code.passes_on(&code.hidden_reads[read]))
    }

    /// What the `later` deployments of a stack, newest first, may have changed since the one `before` them.
    fn effect(
        &self,
        stack: StackId,
        later: &[Deployment],
        before: Option<Deployment>,
        visited: &mut FxHashSet<StackId>,
    ) -> Result<Effect> {
        let (project, Some(before)) = (self.comparer.project, before) else { return Ok(Effect::Anything) };
        let all = Vec::from_iter(later.iter().chain([&before]));
        if all.iter().any(|it| {
            it.status != DeploymentStatus::Succeeded || !it.same_ref || it.kind == DeploymentKind::Destroy
        }) {
            return Ok(Effect::Anything);
        }
        let mut commits = BTreeSet::from_iter(all.iter().map(|it| it.commit.clone()));
        let mut causes = Vec::new();
        let sources =
            project.graph.upstream(stack).flat_map(|edge| self.sources_of(edge).map(move |it| (edge, it)));
        for (edge, upstream) in sources {
            let (mut theirs, their_before) = self.records.since(project.path(upstream), &before, true)?;
            theirs.retain(|it| all[0].is_after(it));
            let matters =
                self.is_transitive() && (edge.role != Role::ClosesCycle || self.reaches_outputs(edge));
            if matters && !theirs.is_empty() && visited.insert(upstream) {
                match self.effect(upstream, &theirs, their_before, visited)? {
                    Effect::Anything => return Ok(Effect::Anything),
                    Effect::Between(more) => commits.extend(more),
                }
            }
            causes.extend(theirs);
        }
        // An apply that follows neither a change of its own nor an upstream apply was run by hand.
        for pair in all.windows(2).filter(|pair| pair[0].kind == DeploymentKind::Apply) {
            let follows_upstream = causes.iter().any(|it| pair[0].is_after(it) && it.is_after(pair[1]));
            if !follows_upstream && !self.is_touched(stack, &pair[1].commit, &pair[0].commit)? {
                return Ok(Effect::Anything);
            }
        }
        Ok(Effect::Between(commits))
    }

    /// Whether a file that a stack reads, or the settings file, differs between two commits.
    fn is_touched(&self, stack: StackId, old: &Commit, new: &Commit) -> Result<bool> {
        let Comparer { project, settings, boundaries, repository, .. } = self.comparer;
        if old == new || repository.obtain(&[old.clone(), new.clone()], &|_| {}).len() < 2 {
            return Ok(false);
        }
        let paths =
            Vec::from_iter(repository.changes_between(old, new)?.into_iter().map(|change| change.path));
        let files = ChangedFiles::supposed(project, &paths);
        Ok(paths.contains(&settings.file())
            || !touched::among(project, settings, boundaries, &files, vec![stack]).is_empty())
    }

    /// Whether what differs between any of the commits and today crosses an edge.
    fn crosses(&self, edge: &Edge, commits: &BTreeSet<Commit>) -> Result<bool> {
        for commit in commits.iter().filter(|commit| self.records.ancestry.age(commit) != Some(0)) {
            let key = (commit.clone(), edge.from);
            if !self.reached.borrow().contains_key(&key) {
                if self.comparer.repository.obtain(std::slice::from_ref(commit), &|_| {}).is_empty() {
                    return Ok(true);
                }
                let (spread, region) = (self.spread_since)(commit, edge.from)?;
                self.note(commit, &spread, &region);
            }
            if self.reached.borrow().get(&key).is_none_or(|upstream| upstream.contains(&edge.to)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
