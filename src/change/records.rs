//! What GitLab's deployments say of each stack, present or gone.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::Comparer;
use super::ancestry::{Ancestry, Place};
use super::carry;
use super::departures::Departures;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, counted, printable};
use crate::environment::Environment;
use crate::gitlab::http::{HttpError, Patience};
use crate::gitlab::names::{lock_key, may_be_altered};
use crate::gitlab::{
    Api, Ci, Deployment, DeploymentKind, DeploymentStatus, Deployments, EnvironmentRow, TOKEN_VARIABLE,
    Wanted,
};
use crate::path::RepoPath;
use crate::repo::git::{Commit, Repository};
use crate::stack::terragrunt::STACK_FILE;

/// Where the deployments are read, and from which branch they count.
pub struct RecordSource {
    pub api: Api,
    pub branch: Option<String>,
}

/// One stack's deployments, summed up.
#[derive(Clone, Default)]
pub struct Record {
    /// Its last successful apply, unless it was destroyed after that.
    pub applied: Option<Deployment>,
    /// The newest apply or destroy after its last success that failed, or is still running.
    pub unfinished: Option<Deployment>,
    /// The newest later success that came from another branch, or from a commit that this branch does not
    /// have.
    pub elsewhere: Option<Deployment>,
    /// The commit to compare it with. `None` if nothing is deployed, or the commit cannot be had.
    pub base: Option<Commit>,
    pub was_destroyed: bool,
}

pub struct Records<'a> {
    comparer: &'a Comparer<'a>,
    deployments: RefCell<Deployments>,
    pub ancestry: Ancestry<'a>,
    /// By the environment's name.
    by_name: BTreeMap<String, Record>,
    /// The environments of today's stacks.
    present: BTreeSet<String>,
}

impl Record {
    /// Whether a job of this branch has ever applied or destroyed it, or was there to destroy it.
    pub fn is_of_a_stack(&self) -> bool {
        self.applied.is_some() || self.unfinished.is_some() || self.base.is_some() || self.was_destroyed
    }
}

impl RecordSource {
    /// In a job, with the job's token. Elsewhere with an access token, from the host of the remote `origin`.
    pub fn of_default_branch(ci: &Ci, environment: &Environment, repository: &Repository) -> Result<Self> {
        if ci.is_job && ci.has_server {
            let api = Api::of_job(ci, environment, Patience::Long).map_err(Self::unreadable)?;
            return Ok(Self { api, branch: ci.default_branch.clone() });
        }
        let token = Api::access_token(environment).ok_or_else(|| {
            let error = ErrorKind::Usage
                .error(format!("{TOKEN_VARIABLE} is not set, and GitLab keeps the deployments"));
            error.help("make a personal access token with the scope `read_api`, and put it in that variable")
        })?;
        let unusable =
            |why: HttpError| ErrorKind::Usage.error(format!("cannot find the GitLab project: {why}"));
        let origin = repository.origin().ok_or("the repository has no remote `origin`".into());
        let api = origin.and_then(|origin| Api::of_remote(&origin, token, environment));
        let api =
            api.map_err(|why| unusable(why).help("point `origin` at the project, over HTTPS or SSH"))?;
        let help = format!(
            "check `origin`, and that {TOKEN_VARIABLE} has the scope `read_api` and may see the project"
        );
        Ok(Self { branch: api.default_branch().map_err(|why| unusable(why).help(help))?, api })
    }

    /// The error for a run that cannot do without the deployments.
    pub fn unreadable(error: HttpError) -> Diagnostic {
        let help = match error.status {
            Some(401 | 403 | 404) => {
                "let the token read this project's deployments and environments: turn Environments on in the \
                 project's features, and give a fine-grained job token `read_deployments` and `read_environments`"
            }
            _ => "retry the job once GitLab answers",
        };
        ErrorKind::Io
            .error(format!("cannot read the deployments, which say what is applied: {error}"))
            .help(format!("{help}. To do without them, set `pipeline.environments: false`"))
    }
}

impl<'a> Records<'a> {
    /// Reads the deployments of the `wanted` stacks, and of every environment that may belong to a removed
    /// stack.
    pub fn read(comparer: &'a Comparer, source: &'a RecordSource, wanted: &[&RepoPath]) -> Result<Self> {
        let Comparer { project, request, repository, .. } = comparer;
        let present = BTreeSet::from_iter(project.stacks.iter().map(|stack| lock_key(&stack.path)));
        let may_be_gone = |name: &str| {
            let is_within = RepoPath::new(name).is_some_and(|it| it.is_within(request.filter.directory));
            !present.contains(name) && (is_within || may_be_altered(name))
        };
        // A project can have thousands of stopped review apps. The history rules those out by their first segment.
        let in_root = LazyCell::new(|| repository.names_in_root());
        let is_in_history = |name: &str| {
            let first = name.split_once('/').map_or(name, |(first, _)| first);
            let has_it = |names: &BTreeSet<String>| names.contains(first) || names.contains(STACK_FILE);
            may_be_altered(name) || in_root.as_ref().is_none_or(has_it)
        };
        let names = BTreeSet::from_iter(wanted.iter().map(|path| lock_key(path)));
        let wanted = Wanted {
            names: &names,
            may_be_gone: &|it: &EnvironmentRow| {
                may_be_gone(&it.name) && (!it.is_stopped() || is_in_history(&it.name))
            },
            follow_ups: &|deployments| carry::histories_needed(comparer, deployments, &names),
        };
        let mut deployments = Deployments::new(source.api.clone(), source.branch.clone());
        deployments.read(&wanted, request.progress).map_err(RecordSource::unreadable)?;
        let names =
            Vec::from_iter(deployments.names().filter(|it| names.contains(*it) || may_be_gone(it)).cloned());
        // The history says whether a removed stack was moved or forgotten.
        if names.iter().any(|name| !present.contains(name)) {
            repository.unshallow()?;
        }
        let ancestry = Ancestry::new(repository, source.branch.as_deref())?;
        let mut records =
            Self { comparer, deployments: deployments.into(), ancestry, by_name: BTreeMap::new(), present };
        records.sum_up(names).map(|()| records)
    }

    /// Reads the records of more stacks, and tells whether that brought a commit to compare with.
    pub fn add(&mut self, stacks: impl Iterator<Item = RepoPath>) -> Result<bool> {
        let names =
            Vec::from_iter(stacks.map(|it| lock_key(&it)).filter(|name| !self.by_name.contains_key(name)));
        self.deployments.get_mut().read_last(names.clone()).map_err(RecordSource::unreadable)?;
        self.sum_up(names.clone())?;
        Ok(names.iter().any(|name| self.by_name[name].base.is_some()))
    }

    fn sum_up(&mut self, names: Vec<String>) -> Result<()> {
        let deployments = self.deployments.get_mut();
        let last = names.iter().filter_map(|name| deployments.of(name).iter().find(|it| it.is_done()));
        let commits =
            Vec::from_iter(last.filter(|it| it.kind != DeploymentKind::Destroy).map(|it| it.commit.clone()));
        // One fetch for all that the clone lacks.
        let lost = &BTreeSet::from_iter(commits.clone())
            - &self.comparer.repository.obtain(&commits, self.comparer.request.progress);
        for name in &names {
            let mut record = self.record_of(name, &lost);
            if record.elsewhere.is_some() && record.applied.is_none() {
                self.read_history(name)?;
                record = self.record_of(name, &lost);
            }
            self.by_name.insert(name.clone(), record);
        }
        self.find_bases_in_history(&names)
    }

    /// A stack that was applied before deployments were kept may have only a destroy job that failed or never
    /// started. Its base is the last commit that has it.
    fn find_bases_in_history(&mut self, names: &[String]) -> Result<()> {
        let deployments = self.deployments.get_mut();
        let lacks_base = |name: &&String| {
            let Record { applied, base, was_destroyed, .. } = &self.by_name[*name];
            applied.is_none() && base.is_none() && !was_destroyed
        };
        let removed =
            names.iter().filter(|it| !self.present.contains(*it) && deployments.has_destroy_job(it));
        let settings = self.comparer.settings;
        let is_forgotten =
            |name: &String| RepoPath::new(name).is_some_and(|it| settings.covers(&settings.forget, &it));
        let names = BTreeSet::from_iter(removed.filter(lacks_base).filter(|it| !is_forgotten(it)).cloned());
        let line = if names.is_empty() { &[] } else { &self.ancestry.line[1..] };
        for (name, commit) in Departures::along(self.comparer, line).last_commits(names)? {
            self.by_name.entry(name).or_default().base = Some(commit);
        }
        Ok(())
    }

    /// Sums up one environment's deployments. The destroy of a removed stack runs the deployed commit's code,
    /// so for such a stack only the branch's own commits count.
    fn record_of(&self, name: &str, lost: &BTreeSet<Commit>) -> Record {
        let (deployments, is_present) = (self.deployments.borrow(), self.present.contains(name));
        let place = |commit: &Commit| {
            let is_here = !lost.contains(commit)
                && !self.comparer.repository.obtain(std::slice::from_ref(commit), &|_| {}).is_empty();
            is_here.then(|| self.ancestry.place(commit))
        };
        let is_trusted = |it: &Deployment| {
            it.same_ref && (is_present || place(&it.commit).is_some_and(|it| it != Place::Apart))
        };
        let all = deployments.of(name);
        let (since, earlier) =
            all.split_at(all.iter().position(|it| it.is_done() && is_trusted(it)).unwrap_or(all.len()));
        let applied = earlier.first().filter(|last| last.kind != DeploymentKind::Destroy);
        let unfinished = since.iter().filter(|it| it.status != DeploymentStatus::Succeeded && is_trusted(it));
        let attempts =
            unfinished.clone().filter(|it| it.kind != DeploymentKind::Destroy).map(|it| &it.commit);
        let base = match (applied.map(|it| &it.commit), is_present) {
            (Some(commit), true) => Some(commit),
            // A failed apply may have written to another state, so a removed stack takes its newest attempt.
            // An attempt at an older commit was only refused.
            (commit, _) => attempts.rev().fold(commit, |newest, commit| {
                newest.filter(|newest| !self.ancestry.precedes(newest, commit)).or(Some(commit))
            }),
        };
        let is_usable =
            |commit: &&Commit| place(commit).is_some_and(|place| is_present || place == Place::Behind);
        let off_branch = applied.filter(|it| place(&it.commit) == Some(Place::Apart));
        let last_success = since.iter().find(|it| it.status == DeploymentStatus::Succeeded);
        Record {
            applied: applied.cloned(),
            unfinished: unfinished.clone().next().cloned(),
            elsewhere: since.iter().find(|it| it.is_done()).or(last_success).or(off_branch).cloned(),
            base: base.filter(is_usable).cloned(),
            was_destroyed: applied.is_none() && !earlier.is_empty(),
        }
    }

    fn read_history(&self, name: &str) -> Result<()> {
        self.deployments.borrow_mut().read_by_name(vec![name.to_owned()]).map_err(RecordSource::unreadable)
    }

    pub fn of(&self, stack: &RepoPath) -> Option<&Record> {
        self.by_name.get(&lock_key(stack))
    }

    /// The commit that a stack is compared with.
    pub fn deployed(&self, stack: &RepoPath) -> Option<&Commit> {
        self.of(stack)?.base.as_ref()
    }

    /// Whether the deployments tell what became of a stack.
    pub fn has(&self, stack: &RepoPath) -> bool {
        self.of(stack).is_some_and(|record| record.base.is_some() || record.was_destroyed)
    }

    /// A stack's deployments after another deployment, newest first, and then the one before those.
    /// Without `all`, only those back to its last success are sure to be there.
    pub fn since(
        &self,
        stack: &RepoPath,
        earlier: &Deployment,
        all: bool,
    ) -> Result<(Vec<Deployment>, Option<Deployment>)> {
        let name = lock_key(stack);
        let split = || {
            let deployments = self.deployments.borrow();
            let (later, rest) = deployments
                .of(&name)
                .split_at(deployments.of(&name).partition_point(|it| it.is_after(earlier)));
            (later.to_vec(), rest.first().cloned())
        };
        match split() {
            (later, None) if all && !later.is_empty() => self.read_history(&name).map(|()| split()),
            found => Ok(found),
        }
    }

    pub fn commits(&self) -> BTreeSet<Commit> {
        self.by_name.values().filter_map(|record| record.base.clone()).collect()
    }

    /// The environments that no stack has today, as the directories that they are named after.
    pub fn absent(&self) -> impl Iterator<Item = (RepoPath, &Record)> {
        let absent = self.by_name.iter().filter(|(name, _)| !self.present.contains(*name));
        absent.filter_map(|(name, record)| Some((RepoPath::new(name)?, record)))
    }

    /// The warnings about deployments that cannot be compared with.
    pub fn warnings<'s>(&self, stacks: impl Iterator<Item = &'s RepoPath>) -> Vec<Diagnostic> {
        let lost = stacks.filter_map(|stack| {
            Some((stack, self.of(stack).filter(|it| it.base.is_none())?.applied.as_ref()?))
        });
        let lost = Vec::from_iter(lost);
        let about_lost = lost.first().map(|(_, first)| {
            let (stacks, commit) = (counted(lost.len(), "stack"), first.commit.short());
            let warning = Diagnostic::warning(format!(
                "the last deployment of {stacks} is at a commit that could not be fetched, such as {commit}"
            ));
            let warning =
                warning.help("such a stack is selected, whatever changed; a force push can lose a commit");
            lost.iter().fold(warning, |warning, (stack, _)| warning.about(stack))
        });
        let foreign = self.absent().filter(|(path, _)| {
            !self.has(path) && !self.comparer.settings.covers(&self.comparer.settings.forget, path)
        });
        let about_foreign = foreign.filter_map(|(path, record)| {
            let last = record.elsewhere.as_ref().filter(|it| it.same_ref && it.kind != DeploymentKind::Destroy)?;
            let (name, commit) = (printable(path.as_str()), last.commit.short());
            let message = format!("{name} is no stack, and was deployed at {commit}, which is not in this branch's history");
            Some(Diagnostic::warning(message).help("it gets no destroy job; if it has resources, destroy them by hand, and then list it under `forget`"))
        });
        about_lost.into_iter().chain(about_foreign).collect()
    }
}
