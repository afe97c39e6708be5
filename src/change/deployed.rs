//! Step 1, with environments: each stack's base is its own last deployment, so that a skipped apply comes back.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::carry::Carry;
use super::departures::Departures;
use super::first_lacking::Lacks;
use super::outstanding::Outstanding;
use super::records::{Record, Records};
use super::spread::{Seed, Spread};
use super::standing::Recorded;
use super::unfetched::{self, LostSource};
use super::{Base, Comparer, Findings, Past, Reason, RecordSource, Region, shared_states};
use crate::diagnostic::Result;
use crate::gitlab::DeploymentStatus;
use crate::path::RepoPath;
use crate::project::Owner;
use crate::project::graph::{Role, StackId, reachable};
use crate::repo::git::Commit;
use crate::settings::Globs;
use crate::stack::terraform::{ByKey, Handoff};

/// A region that is still growing after this many comparisons is replaced by the whole project.
const MAX_ROUNDS: usize = 8;

pub type Compare = fn(&Comparer, &Base, &Region) -> Result<(Findings, Past)>;

/// Compares each stack with its last deployment. `pushed` has the findings for this push alone, or selects
/// every stack if there was no push.
pub fn since_deployments(
    comparer: &Comparer,
    source: &RecordSource,
    pushed: Findings,
    compare: Compare,
) -> Result<Findings> {
    let Comparer { project, request, .. } = comparer;
    let may_run = Vec::from_iter(request.filter.left_out(project).iter().map(Option::is_none));
    let eligible = Vec::from_iter(project.ids().filter(|stack| may_run[*stack]));
    let search = Search::new(comparer, source, &eligible, &pushed, compare)?;
    let records = &search.records;
    let mut findings = Findings {
        description: "each compared with its last deployment".into(),
        diagnostics: records.warnings(eligible.iter().map(|stack| project.path(*stack))),
        seeds: eligible
            .iter()
            .filter_map(|stack| seed_by_record(*stack, records.of(project.path(*stack))))
            .collect(),
        edited: pushed.edited_stacks(),
        inherited: pushed.inherited.clone(),
        ..Findings::default()
    };

    let spread_since = |commit: &Commit, stack: StackId| {
        let (found, region) =
            search.compare_around(&Base::deployed(commit), &[project.path(stack).clone()])?;
        Ok((Spread::of(request, &region, found.seeds), region))
    };
    let carry = Carry::new(comparer, records, &may_run, &spread_since);
    let (mut outstanding, mut lacks, bases) =
        (Outstanding::new(comparer, records), Lacks::default(), search.bases());

    let mut lost_sources = Vec::new();
    for (done, (commit, directories)) in bases.iter().enumerate() {
        (request.progress)(&format!("comparing with deployed commit {} of {}", done + 1, bases.len()));
        let (mut found, region) = search.compare_around(&Base::deployed(commit), directories)?;
        let mut spread = Spread::of(request, &region, std::mem::take(&mut found.seeds));
        carry.note(commit, &spread, &region);
        let stacks =
            Vec::from_iter(directories.iter().filter_map(|path| project.id(path)).filter(|it| may_run[*it]));
        stacks.iter().for_each(|stack| lacks.note(*stack, commit, &spread));
        findings.seeds.extend(stacks.into_iter().filter_map(|stack| spread.take_as_seed(stack, commit)));
        let is_its_base = |path: &RepoPath| records.deployed(path) == Some(commit);
        let spared = std::mem::take(&mut found.spared).into_iter();
        findings.spared.extend(spared.filter(|(stack, _)| is_its_base(project.path(*stack))));
        for (path, error) in found.unfetched.drain(..) {
            let below = directories.iter().filter(|it| it.is_within(&path) && is_its_base(it));
            lost_sources.push(LostSource { stacks: below.collect(), commit, path, error });
        }
        findings.inherited.append(&mut found.inherited);
        outstanding.add(commit, found, &region);
    }

    findings.unfetched = unfetched::unanswered(comparer, records, &lost_sources);
    let is_new = |stack: &StackId| !records.has(project.path(*stack));
    findings.shared_states =
        shared_states::with_other_projects(comparer, eligible.iter().copied().filter(is_new));

    let selected =
        BTreeSet::from_iter(findings.seeds.iter().filter(|seed| !seed.settles).map(|seed| seed.stack));
    for stack in eligible.iter().filter(|stack| !selected.contains(stack)) {
        findings.seeds.extend(carry.seed(*stack)?);
    }
    search.add_reverts(&mut findings, &pushed, &eligible);
    findings.seeds.extend(beyond_comparison(comparer, &findings.seeds));
    outstanding.decide(&mut findings, pushed, compare)?;

    let paths = project.stacks.iter().map(|stack| &stack.path).chain(search.gone.keys());
    let summed_up = paths
        .filter_map(|path| Some((path.clone(), records.of(path).filter(|it| it.is_of_a_stack())?.clone())));
    findings.recorded = Some(Recorded {
        records: summed_up.collect(),
        lacks: lacks.first_commits(comparer, &records.ancestry)?,
    });
    Ok(findings)
}

/// The seed for a stack that is selected whatever its files say.
fn seed_by_record(stack: StackId, record: Option<&Record>) -> Option<Seed> {
    let reason = match record {
        Some(Record { unfinished: Some(last), .. }) => Reason::Unfinished {
            commit: last.commit.clone(),
            is_running: last.status == DeploymentStatus::Running,
        },
        Some(Record { elsewhere: Some(last), base: Some(_), .. }) => {
            Reason::AppliedElsewhere { commit: last.commit.clone() }
        }
        Some(Record { base: Some(_), .. }) => return None,
        _ => Reason::NoRecord,
    };
    Some(Seed::new(stack, vec![reason]))
}

/// With `dependents: outputs`, the dependents of the seeds that no changed file explains. The apply of such a
/// seed may change any output, which would leave all of its dependents pending.
fn beyond_comparison(comparer: &Comparer, seeds: &[Seed]) -> Vec<Seed> {
    let is_explained = |reason: &Reason| reason.file().is_some() || matches!(reason, Reason::Behind { .. });
    let unexplained =
        seeds.iter().filter(|seed| seed.is_revert || !seed.settles && !seed.reasons.iter().any(is_explained));
    let starts =
        Vec::from_iter(unexplained.map(|seed| seed.stack).filter(|_| comparer.request.follows_outputs()));
    let users = |stack| comparer.project.graph.downstream(stack).filter(|edge| edge.role == Role::Orders);
    let reached = BTreeSet::from_iter(
        reachable(&starts, |stack| users(stack).map(|edge| edge.from)).into_iter().chain(starts),
    );
    reached
        .into_iter()
        .flat_map(users)
        .map(|edge| Seed::new(edge.from, vec![Reason::Upstream(edge.clone())]))
        .collect()
}

struct Search<'a> {
    comparer: &'a Comparer<'a>,
    compare: Compare,
    records: Records<'a>,
    departures: Departures<'a>,
    /// Directories that may have held a stack, with the newest deployed commit that has them if that is known.
    gone: BTreeMap<RepoPath, Option<Commit>>,
    /// Today's stacks that have no deployment to compare with.
    undeployed: Vec<RepoPath>,
    former_providers: OnceCell<Result<ByKey<RepoPath>>>,
}

impl<'a> Search<'a> {
    fn new(
        comparer: &'a Comparer,
        source: &'a RecordSource,
        eligible: &[StackId],
        pushed: &Findings,
        compare: Compare,
    ) -> Result<Self> {
        let Comparer { project, settings, .. } = comparer;
        let upstream = reachable(eligible, |stack| project.graph.upstream(stack).map(|edge| edge.to));
        let wanted = Vec::from_iter(eligible.iter().chain(&upstream).map(|stack| project.path(*stack)));
        let mut records = Records::read(comparer, source, &wanted)?;
        let mut gone =
            BTreeMap::from_iter(pushed.removals.iter().map(|removal| (removal.stack.path.clone(), None)));
        gone.extend(
            records.absent().filter(|(_, record)| record.is_of_a_stack()).map(|(path, _)| (path, None)),
        );
        // Stacks that turn out to be gone have records too, which say whether they were ever destroyed.
        let departures = loop {
            let departures = Departures::new(comparer, records.commits())?;
            gone.extend(departures.directories()?.into_iter().map(|(path, commit)| (path, Some(commit))));
            if !records.add(
                gone.keys().flat_map(|path| settings.later_paths(path).into_iter().chain([path.clone()])),
            )? {
                break departures;
            }
        };
        gone.retain(|path, _| project.id(path).is_none());
        let paths = project.stacks.iter().map(|stack| &stack.path);
        let undeployed = paths.filter(|path| records.deployed(path).is_none()).cloned().collect();
        Ok(Self {
            comparer,
            compare,
            records,
            departures,
            gone,
            undeployed,
            former_providers: OnceCell::new(),
        })
    }

    /// Each deployed commit, and the directories to look at there.
    fn bases(&self) -> BTreeMap<&Commit, Vec<RepoPath>> {
        let mut bases = BTreeMap::<_, Vec<_>>::new();
        let all = self.comparer.project.stacks.iter().map(|stack| &stack.path).chain(self.gone.keys());
        let deployed = all.filter_map(|path| Some((path, self.records.deployed(path)?)));
        let last_seen = self.gone.iter().filter_map(|(path, commit)| Some((path, commit.as_ref()?)));
        deployed
            .chain(last_seen)
            .for_each(|(path, commit)| bases.entry(commit).or_default().push(path.clone()));
        bases
    }

    /// Compares these directories, and all that they used then or use now.
    fn compare_around(&self, base: &Base, directories: &[RepoPath]) -> Result<(Findings, Region)> {
        let (project, mut region) = (self.comparer.project, Region::empty());
        region.grow(project, directories.iter().cloned());
        for _ in 0..MAX_ROUNDS {
            let (found, past) = (self.compare)(self.comparer, base, &region)?;
            // A removed stack may have moved to another project, which no part of this one holds.
            if !found.removals.is_empty() && !self.comparer.settings.directory.is_root() && !region.is_whole()
            {
                break;
            }
            if region.is_whole() || !region.grow(project, self.beyond(&region, &found, &past)?) {
                return Ok((found, region));
            }
        }
        Ok(((self.compare)(self.comparer, base, &Region::Whole)?.0, Region::Whole))
    }

    /// The directories outside the region that a comparison must include to be correct.
    fn beyond(&self, region: &Region, found: &Findings, past: &Past) -> Result<Vec<RepoPath>> {
        let Comparer { project, settings, .. } = self.comparer;
        let stacks = region.stacks(project);
        let mut beyond: Vec<_> = past.upstream().collect();
        // What `depends_on` named.
        let settings = past.settings.as_deref().unwrap_or(settings);
        let paths =
            stacks.iter().map(|stack| project.path(*stack)).chain(past.stacks.iter().map(|old| &old.path));
        let named: BTreeSet<_> = paths
            .flat_map(|path| settings.rules_for(path))
            .flat_map(|rule| rule.dependencies())
            .map(|item| &item.path)
            .collect();
        if let Some(globs) = Globs::new(named.iter().copied()).ok().filter(|globs| !globs.is_empty()) {
            beyond.extend(named.iter().filter_map(|path| settings.directory.join(path)));
            beyond.extend(self.gone.keys().filter(|path| settings.covers(&globs, path)).cloned());
        }
        // Add the former owners of each read that is gone now, or that may have lost its owner.
        let reads: Vec<_> = stacks.iter().flat_map(|stack| self.reads(*stack)).collect();
        let unanswered = reads.iter().filter(|(_, is_answered)| !is_answered).map(|(read, _)| *read);
        let kept: BTreeSet<_> = reads.iter().map(|(read, _)| read.key()).collect();
        let old_reads = past.stacks.iter().flat_map(|old| &old.code.hidden_reads).map(|read| &read.of);
        for read in unanswered.chain(old_reads.filter(|read| !kept.contains(&read.key()))) {
            let former = self.former_providers.get_or_init(|| self.departures.providers());
            beyond.extend(former.as_ref().map_err(Clone::clone)?.matching(read).cloned());
        }
        // What a removed stack may have become.
        for removal in &found.removals {
            beyond.extend(
                self.comparer.survivors().with_state_of(&removal.stack).iter().map(|heir| heir.path.clone()),
            );
        }
        beyond.extend(self.undeployed.iter().take_while(|_| !found.removals.is_empty()).cloned());
        Ok(beyond)
    }

    /// A stack's hidden reads, and whether each surely has all the providers that it had.
    fn reads(&self, stack: StackId) -> impl Iterator<Item = (&Handoff, bool)> {
        let project = self.comparer.project;
        let reads = project.stacks[stack].code.hidden_reads.iter().zip(&project.owners[stack]);
        reads.map(|(read, owner)| {
            (&read.of, matches!(owner, Owner::Stacks(_)) && !matches!(read.of, Handoff::ParametersUnder(_)))
        })
    }

    /// Selects the stacks that this push changes back to what is deployed. Applying them makes the reverted
    /// commit's own pipeline outdated, so that it cannot be approved late.
    fn add_reverts(&self, findings: &mut Findings, pushed: &Findings, eligible: &[StackId]) {
        let Comparer { project, request, .. } = self.comparer;
        // On other branches the base is older than this push, so the findings include earlier pushes too.
        if pushed.base.is_none() || pushed.base != request.ci.before.commit {
            return;
        }
        let is_earlier = |stack: &&StackId| {
            self.records
                .deployed(project.path(**stack))
                .is_some_and(|commit| self.records.ancestry.age(commit) != Some(0))
        };
        let mut unselected: BTreeSet<_> = eligible.iter().filter(is_earlier).collect();
        findings
            .seeds
            .iter()
            .filter(|seed| !seed.settles)
            .for_each(|seed| _ = unselected.remove(&seed.stack));
        let reverted = pushed.seeds.iter().filter(|seed| unselected.contains(&seed.stack));
        findings.seeds.extend(
            reverted.map(|seed| Seed { is_revert: true, ..Seed::new(seed.stack, seed.reasons.clone()) }),
        );
    }
}
