//! Compares the states and the parameters that a plan really used with the edges that the pipeline was made from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Run;
use crate::diagnostic::{Diagnostic, Result, printable};
use crate::engine::{Backend, Terragrunt};
use crate::path::RepoPath;
use crate::plan::{Parameter, Reads, StateRead};
use crate::project::graph::{Role, StackId};
use crate::project::{ActualHandoff, EdgeFinder, MissingEdge, Project};
use crate::repo::remote::Fetcher;
use crate::repo::tree::{Disk, Index};
use crate::schedule::Step;
use crate::stack::reads::Revision;
use crate::stack::terraform::Likeness;

/// The most possible owners of one read that a message names.
const MAX_OWNERS_NAMED: usize = 5;

impl Run<'_> {
    /// Fails if the plan read something of another stack's, or writes what another stack reads, and nothing makes
    /// the reader follow the writer. `step` has the known edges, and `shown` takes the secrets out of an address.
    pub(super) fn require_edges(
        &self,
        terragrunt: &Terragrunt,
        step: &Step,
        (used, backend): (&Reads, &Backend),
        shown: &dyn Fn(&str) -> String,
    ) -> Result<()> {
        let backend = (&*backend.kind, &backend.config, backend.workspace.as_deref());
        let own = ActualHandoff::of_state(&terragrunt.files, self.step.path(), "", backend);
        let own_state = own.as_ref().and_then(ActualHandoff::state);
        let is_unseen = |read: &ActualHandoff| {
            let is_own =
                read.state().zip(own_state).is_some_and(|(read, own)| read.likeness(own) == Likeness::Same);
            !is_own && !step.known_reads.contains(&read.key())
        };
        let parameter = |it: &Parameter| ActualHandoff::of_parameter(&it.address, &it.name, &it.arn);
        let states = used.states.iter().filter_map(|read| self.actual(terragrunt, read));
        let reads = Vec::from_iter(states.chain(used.parameters.iter().map(parameter)).filter(is_unseen));
        let parameters = Vec::from_iter(used.written_parameters.iter().map(parameter));
        let writes = Vec::from_iter(own.iter().filter(|_| step.hides_backend).chain(&parameters));
        if reads.is_empty() && writes.is_empty() || self.step.destroys() {
            return Ok(());
        }
        let project = self.project()?;
        let Some(id) = project.id(self.step.path()) else { return Ok(()) };
        let finder = EdgeFinder::new(&project, id);
        let for_reads =
            reads.iter().filter_map(|it| Some((it, finder.for_read(it, own_state, &step.edges)?)));
        let for_writes =
            writes.iter().flat_map(|it| finder.for_write(it).into_iter().map(|edge| (*it, edge)));
        let missing = Vec::from_iter(for_reads.chain(for_writes));
        let Some((first, edge)) = missing.first() else { return Ok(()) };
        let kind = if first.state().is_some() { "the state" } else { "a parameter" };
        let reader =
            if edge.reader == id { "the plan".to_owned() } else { project.path(edge.reader).to_string() };
        let owners = edge.owners.iter().take(MAX_OWNERS_NAMED).map(|owner| project.path(*owner).to_string());
        let (verb, owners) =
            (if edge.is_certain { "reads" } else { "may read" }, Vec::from_iter(owners).join(" or "));
        let mut message =
            printable(&format!("{reader} {verb} {kind} of {owners}, and tgpipe knew of no such dependency"));
        if !first.address.is_empty() {
            message += &format!(":\n  {}", printable(&shown(&first.address)));
        }
        Err(Diagnostic::error(message).help(self.advice(&project, missing.iter().map(|(_, edge)| edge))))
    }

    /// The stack whose state it is, if that can be told.
    pub(super) fn owner_of(&self, terragrunt: &Terragrunt, read: &StateRead) -> Option<RepoPath> {
        let (read, project) = (self.actual(terragrunt, read)?, self.project().ok()?);
        let (owners, _) = EdgeFinder::new(&project, project.id(self.step.path())?).owners(&read, None);
        if let [only] = owners[..] { Some(project.path(only).clone()) } else { None }
    }

    fn actual(&self, terragrunt: &Terragrunt, read: &StateRead) -> Option<ActualHandoff> {
        let StateRead { address, backend, config, workspace, .. } = read;
        ActualHandoff::of_state(
            &terragrunt.files,
            self.step.path(),
            address,
            (backend, config, workspace.as_deref()),
        )
    }

    /// The `stacks` entries that add these edges.
    fn advice<'e>(
        &self,
        project: &Project,
        missing: impl Iterator<Item = &'e MissingEdge> + Clone,
    ) -> String {
        let mut items = BTreeMap::<StackId, BTreeSet<String>>::new();
        for MissingEdge { reader, owners, .. } in missing.clone() {
            let items = items.entry(*reader).or_default();
            match owners.len() > MAX_OWNERS_NAMED {
                true => _ = items.insert("PATH".to_owned()),
                false => items.extend(owners.iter().map(|owner| self.item_for(project, *reader, *owner))),
            }
        }
        let entries = items.into_iter().map(|(reader, items)| {
            let setting = format!("depends_on: [{}]", Vec::from_iter(items).join(", "));
            self.settings.stack_entry(project.path(reader), &setting)
        });
        let mut advice =
            format!("so that the reader follows each change, {}", Vec::from_iter(entries).join(", and "));
        if missing.clone().any(|edge| edge.owners.len() > 1) {
            advice += ". If you know which stack owns it, name only that one";
        }
        if missing.clone().any(|edge| !edge.is_certain) {
            advice += ". If the reader gets it from somewhere else, put `# tgpipe: allow unresolved-state` above the \
                read, or give the reader an entry with `depends_on: []` if that code is not yours";
        }
        advice
    }

    /// An item of `depends_on`. A plain one must not close a cycle.
    fn item_for(&self, project: &Project, own: StackId, owner: StackId) -> String {
        let path = self.settings.spell(project.path(owner));
        match project.graph.route(owner, own, |edge| edge.role != Role::ClosesCycle) {
            Some(_) => format!("{{path: {path}, second_pass: true}}"),
            None => path,
        }
    }

    /// All stacks, as the job that generated the pipeline saw them. That job lacked this stack's own variables.
    fn project(&self) -> Result<Project> {
        let (root, settings) = (self.site.root, Arc::clone(self.settings));
        let environment = settings.without_job_variables(self.step.path(), self.site.environment);
        let fetcher =
            self.fetches.then(|| Fetcher::new(&settings.sources, root, &environment, |_| {}).into());
        let index = Index::new(Box::new(Disk::new(root)), &root.to_string_lossy());
        Project::load(Revision::new(index, &environment, &settings).fetching(fetcher))
    }
}
