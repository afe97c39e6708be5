//! Previews a whole schedule on this machine: in dependency order, and independent stacks side by side.

mod copy;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use copy::ScratchCopy;

use super::{Outcome, Run, Store};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::engine::{Interrupt, Log, Session, Site, private_directory};
use crate::environment::Environment;
use crate::hcl::eval::Budget;
use crate::project::{Project, Workspace};
use crate::repo::git::{GitAccess, Repository};
use crate::schedule::{Schedule, Step};
use crate::stack::reads::{CHECKOUT_VARIABLE, substitute};

pub struct LocalRun<'a> {
    pub workspace: &'a Workspace,
    pub project: &'a Project,
    /// `None` without git.
    pub repository: Option<&'a Repository>,
    pub environment: &'a Environment,
    /// How many stacks are planned at once.
    pub jobs: usize,
    pub watcher: &'a dyn Watcher,
}

/// Follows the steps of a local run, by their numbers.
pub trait Watcher: Sync {
    /// Gives the log for a step that starts.
    fn start(&self, step: usize) -> &dyn Log;
    /// A step that was cancelled has no failure of its own.
    fn finish(&self, step: usize, failure: Option<&Diagnostic>);
}

/// Which steps can start.
struct Queue {
    ready: BTreeSet<usize>,
    /// For each step, how many of those that it waits for have not passed yet.
    unmet: Vec<usize>,
    running: usize,
}

impl LocalRun<'_> {
    /// Gives `report` the outcomes, before they are deleted. A step after one that failed is not run.
    pub fn preview<T>(&self, schedule: &Schedule, report: impl FnOnce(&Store) -> T) -> Result<T> {
        let interrupt = Interrupt::catch(None)?;
        let scratch = private_directory("tgpipe-plan-", &std::env::temp_dir())?;
        let results = scratch.path().join("results");
        let store =
            Store { incoming: results.clone(), outgoing: results, origin: Default::default(), log_url: None };
        let session =
            Session::new(interrupt, self.provider_cache().unwrap_or(scratch.path().join("providers")));
        let mut followers = vec![Vec::new(); schedule.steps.len()];
        schedule
            .steps
            .iter()
            .for_each(|step| step.after.iter().for_each(|before| followers[*before].push(step.number)));
        let unmet = Vec::from_iter(schedule.steps.iter().map(|step| step.after.len()));
        let ready = (0..unmet.len()).filter(|step| unmet[*step] == 0).collect();
        let (queue, changed) = (Mutex::new(Queue { ready, unmet, running: 0 }), Condvar::new());
        let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);

        let work = || {
            // Each thread has a copy of its own, since Terragrunt and a preview write to a stack's dependencies too.
            let mut copy = None;
            loop {
                let waited = changed.wait_while(lock(), |queue| queue.ready.is_empty() && queue.running > 0);
                let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
                let Some(number) = queue.ready.pop_first() else { return };
                queue.running += 1;
                drop(queue);
                let (step, log) = (&schedule.steps[number].step, self.watcher.start(number));
                let outcome = self.preview_step(step, &mut copy, scratch.path(), (&store, &session, log));
                self.watcher
                    .finish(number, outcome.as_ref().err().filter(|_| session.interrupt.check().is_ok()));
                let mut queue = lock();
                for follower in followers[number].iter().filter(|_| outcome.is_ok()) {
                    queue.unmet[*follower] -= 1;
                    let is_ready = queue.unmet[*follower] == 0;
                    queue.ready.extend(is_ready.then_some(*follower));
                }
                queue.ready.retain(|_| session.interrupt.check().is_ok());
                queue.running -= 1;
                changed.notify_all();
            }
        };
        thread::scope(|scope| {
            let start =
                || thread::Builder::new().stack_size(Budget::STACK_BYTES).spawn_scoped(scope, work).map(drop);
            (0..self.jobs.min(schedule.steps.len()))
                .try_for_each(|_| start())
                .map_err(cannot("start a thread"))
        })?;
        session.interrupt.check().map(|()| report(&store))
    }

    fn preview_step(
        &self,
        step: &Step,
        copy: &mut Option<ScratchCopy>,
        scratch: &Path,
        (store, session, log): (&Store, &Session, &dyn Log),
    ) -> Result<Outcome> {
        let own = copy.take().map_or_else(|| ScratchCopy::new(self, scratch, &session.interrupt), Ok)?;
        let environment = self.variables_of(step, &own.root);
        let run = Run {
            site: Site { root: &own.root, environment: &environment, log, session },
            settings: &self.workspace.settings,
            git: &GitAccess::read(&environment),
            on_plan: &|_| {},
            own_commit: Default::default(),
            fetches: self.project.sources.fetcher.is_some(),
            step,
            store,
        };
        let outcome = run.preview(false);
        // A removed stack's old commit has replaced the files.
        *copy = (!step.destroys()).then_some(own);
        outcome
    }

    /// This process's variables, and those that the settings give the stack's plan jobs. One that refers to a
    /// variable that is not set here is left out, but `$CI_PROJECT_DIR` is the scratch copy at `root`.
    fn variables_of(&self, step: &Step, root: &Path) -> Environment {
        let given = self.workspace.settings.job_variables(step.path()).plan;
        let value_of = |name: &str| {
            given
                .get(name)
                .map(|it| it.text.clone())
                .filter(|it| !it.contains('$'))
                .or((name == CHECKOUT_VARIABLE).then(|| root.to_string_lossy().into_owned()))
                .or(self.environment.get(name).map(str::to_owned))
        };
        let expanded = given.iter().map(|(name, it)| {
            (name.clone(), if it.expands { substitute(&it.text, value_of).concat() } else { it.text.clone() })
        });
        let own = self.environment.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        let stack = [
            ("STACK_PATH".to_owned(), step.path().to_string()),
            ("STACK_NAME".to_owned(), step.name.clone()),
        ];
        own.chain(stack)
            .chain(expanded.filter(|(_, text)| !text.contains(crate::hcl::syntax::HOLE)))
            .collect()
    }

    fn provider_cache(&self) -> Option<PathBuf> {
        let home = || Some(PathBuf::from(self.environment.non_empty("HOME")?).join(".cache"));
        let cache = self
            .environment
            .non_empty("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(home)?
            .join("tgpipe/providers");
        std::fs::create_dir_all(&cache).ok().map(|()| cache)
    }
}
