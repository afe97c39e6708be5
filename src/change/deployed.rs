//! Step 1, with environments: each stack's base is its own last deployment, so that a skipped apply comes back.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::departures::Departures;
use super::outstanding::Outstanding;
use super::records::Records;
use super::spread::{Seed, Spread};
use super::{Base, Comparer, Findings, Past, Reason, Region};
use crate::diagnostic::{Diagnostic, Result};
use crate::path::RepoPath;
use crate::project::Owner;
use crate::project::graph::StackId;
use crate::repo::git::Commit;
use crate::settings::Globs;
use crate::stack::terraform::{ByKey, Handoff};

/// A region that is still growing after this many comparisons is replaced by the whole project.
const MAX_ROUNDS: usize = 8;

pub type Compare = fn(&Comparer, &Base, &Region) -> Result<(Findings, Past)>;

/// `pushed` is what this push alone changed, or everything.
pub fn since_deployments(comparer: &Comparer, pushed: Findings, compare: Compare) -> Result<Findings> {
    let Comparer { project, request, .. } = comparer;
    let left_out = request.filter.left_out(project);
    let eligible: Vec<_> = project.ids().filter(|stack| left_out[*stack].is_none()).collect();
    let search = match Search::new(comparer, &eligible, &pushed, compare)? {
        Ok(search) => search,
        Err(why) => return Ok(without_records(comparer, pushed, &why)),
    };
    let mut findings =
        Findings { description: "each compared with its last deployment".into(), ..Findings::default() };
    findings
        .diagnostics
        .extend(search.records.lost_commits(eligible.iter().map(|stack| project.path(*stack))));
    let unrecorded = eligible.iter().filter(|stack| search.records.deployed(project.path(**stack)).is_none());
    findings.seeds.extend(unrecorded.map(|stack| Seed::new(*stack, vec![Reason::NoRecord])));

    let mut outstanding = Outstanding::new(comparer, &search.records);
    let bases = search.bases();
    for (done, (commit, directories)) in bases.iter().enumerate() {
        (request.progress)(&format!("comparing with deployed commit {} of {}", done + 1, bases.len()));
        let (mut found, region) = search.compare_around(&Base::deployed(commit), directories)?;
        let mut spread = Spread::of(request, &region, std::mem::take(&mut found.seeds));
        let stacks =
            directories.iter().filter_map(|path| project.id(path)).filter(|stack| left_out[*stack].is_none());
        findings.seeds.extend(stacks.filter_map(|stack| spread.take_as_seed(stack, commit)));
        let is_its_base = |stack: &StackId| search.records.deployed(project.path(*stack)) == Some(commit);
        findings
            .spared
            .extend(std::mem::take(&mut found.spared).into_iter().filter(|(stack, _)| is_its_base(stack)));
        outstanding.add(commit, found, &region);
    }
    search.add_reverts(&mut findings, &pushed, &eligible)?;
    outstanding.decide(&mut findings, pushed, compare)?;
    Ok(findings)
}

struct Search<'a> {
    comparer: &'a Comparer<'a>,
    compare: Compare,
    records: Records,
    departures: Departures<'a>,
    /// Directories that may have held a stack, with the newest deployed commit that has them if that is known.
    gone: BTreeMap<RepoPath, Option<Commit>>,
    /// Today's stacks that have no deployment to compare with.
    undeployed: Vec<RepoPath>,
    former_providers: OnceCell<Result<ByKey<RepoPath>>>,
}

impl<'a> Search<'a> {
    /// The inner error says why GitLab gave no answer.
    fn new(
        comparer: &'a Comparer,
        eligible: &[StackId],
        pushed: &Findings,
        compare: Compare,
    ) -> Result<Result<Self, String>> {
        let Comparer { project, settings, .. } = comparer;
        let mut records = Records::default();
        if let Err(why) = records.ask(comparer, eligible.iter().map(|stack| project.path(*stack).clone())) {
            return Ok(Err(why));
        }
        let mut gone =
            BTreeMap::from_iter(pushed.removals.iter().map(|removal| (removal.stack.path.clone(), None)));
        // Stacks that turn out to be gone have records too, which say whether they were ever destroyed.
        let departures = loop {
            let departures = Departures::new(comparer, records.commits.clone())?;
            gone.extend(departures.directories()?.into_iter().map(|(path, commit)| (path, Some(commit))));
            match records.ask(
                comparer,
                gone.keys().flat_map(|path| settings.later_paths(path).into_iter().chain([path.clone()])),
            ) {
                Ok(true) => {}
                Ok(false) => break departures,
                Err(why) => return Ok(Err(why)),
            }
        };
        let recorded = records.directories().filter(|path| path.is_within(&settings.directory));
        recorded.filter(|path| project.id(path).is_none()).for_each(|path| _ = gone.entry(path).or_default());
        let paths = project.stacks.iter().map(|stack| &stack.path);
        let undeployed = paths.filter(|path| records.deployed(path).is_none()).cloned().collect();
        Ok(Ok(Self {
            comparer,
            compare,
            records,
            departures,
            gone,
            undeployed,
            former_providers: OnceCell::new(),
        }))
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

    /// The directories that a comparison also has to see, to be right about its own.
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
        // Who provided what was read then and is not read now, or what may lack a provider now.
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

    /// A revert restores what was last deployed, but the apply between them may have failed half-way.
    fn add_reverts(&self, findings: &mut Findings, pushed: &Findings, eligible: &[StackId]) -> Result<()> {
        let Comparer { project, repository, request, .. } = self.comparer;
        // On other branches the base lies before earlier pushes too, and their changes are not news.
        if pushed.base.is_none() || pushed.base != request.ci.before.commit {
            return Ok(());
        }
        let head = repository.head()?;
        let is_earlier = |stack: &&StackId| {
            self.records.deployed(project.path(**stack)).is_some_and(|commit| *commit != head)
        };
        let mut unselected: BTreeSet<_> = eligible.iter().filter(is_earlier).collect();
        findings
            .seeds
            .iter()
            .filter(|seed| !seed.settles)
            .for_each(|seed| _ = unselected.remove(&seed.stack));
        findings.seeds.extend(pushed.seeds.iter().filter(|seed| unselected.contains(&seed.stack)).cloned());
        Ok(())
    }
}

fn without_records(comparer: &Comparer, pushed: Findings, why: &str) -> Findings {
    let warning = Diagnostic::warning(format!(
        "every stack is selected, because the last deployments are unknown: {why}"
    ))
    .help("check that the job token may read this project's deployments; the next pipeline asks again");
    Findings {
        diagnostics: vec![warning],
        removals: pushed.removals,
        suspect_moves: pushed.suspect_moves,
        ..Findings::everything(comparer.project, "the last deployments are unknown")
    }
}
