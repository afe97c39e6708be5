//! Compares the states and the parameters that a plan really read with the edges that the pipeline was made from.

use std::sync::Arc;

use super::Run;
use crate::diagnostic::{Diagnostic, Result, printable};
use crate::engine::Terragrunt;
use crate::path::RepoPath;
use crate::plan::{Reads, Secrets, StateRead};
use crate::project::graph::{Role, StackId};
use crate::project::{ActualRead, Project};
use crate::repo::remote::Fetcher;
use crate::repo::tree::{Disk, Index};
use crate::stack::reads::Revision;

impl Run<'_> {
    /// Fails if the plan read something of another stack's, and nothing makes this stack follow that one.
    pub(super) fn require_edges(
        &self,
        terragrunt: &Terragrunt,
        reads: &Reads,
        secrets: &Secrets,
    ) -> Result<()> {
        let states = reads.states.iter().filter_map(|read| self.actual(terragrunt, read));
        let parameters =
            reads.parameters.iter().map(|it| ActualRead::of_parameter(&it.address, &it.name, &it.arn));
        let unseen = Vec::from_iter(
            states.chain(parameters).filter(|read| !self.step.known_reads.contains(&read.key())),
        );
        let kinds = Vec::from_iter(
            unseen.iter().map(|read| if read.is_of_state() { "the state" } else { "a parameter" }),
        );
        if unseen.is_empty() || self.step.destroys() {
            return Ok(());
        }
        let project = self.project()?;
        let Some(own) = project.id(self.step.path()) else { return Ok(()) };
        let mut missing = project.owners_of(own, unseen).into_iter().zip(kinds).filter(|((_, owners), _)| {
            !owners.is_empty() && !owners.iter().any(|owner| self.step.edges.contains(project.path(*owner)))
        });
        let Some(((address, owners), kind)) = missing.next() else { return Ok(()) };
        let mut all = Vec::from_iter(missing.map(|((_, owners), _)| owners[0]).chain([owners[0]]));
        crate::project::graph::sort_unique(&mut all);
        let items = Vec::from_iter(all.iter().map(|owner| self.item_for(&project, own, *owner))).join(", ");
        let names =
            Vec::from_iter(owners.iter().take(5).map(|owner| project.path(*owner).to_string())).join(" or ");
        let message = format!("the plan reads {kind} of {names}, and tgpipe knew of no such dependency");
        let error = Diagnostic::error(format!(
            "{}:\n  {}",
            printable(&message),
            printable(&secrets.hide_in_address(&address))
        ));
        let entry = self.settings.stack_entry(self.step.path(), &format!("depends_on: [{items}]"));
        Err(error.help(format!("so that this stack follows each change there, {entry}")))
    }

    /// The stack whose state it is, if that can be told.
    pub(super) fn owner_of(&self, terragrunt: &Terragrunt, read: &StateRead) -> Option<RepoPath> {
        let (read, project) = (self.actual(terragrunt, read)?, self.project().ok()?);
        let (_, owners) = project.owners_of(project.id(self.step.path())?, vec![read]).pop()?;
        Some(project.path(*owners.first()?).clone())
    }

    fn actual(&self, terragrunt: &Terragrunt, read: &StateRead) -> Option<ActualRead> {
        let StateRead { address, backend, config, workspace, .. } = read;
        ActualRead::of_state(
            &terragrunt.files,
            self.step.path(),
            address,
            (backend, config, workspace.as_deref()),
        )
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
        let fetcher = settings
            .sources
            .fetch
            .then(|| Fetcher::new(&settings.sources, root, &environment, |_| {}).into());
        let index = Index::new(Box::new(Disk::new(root)), &root.to_string_lossy());
        Project::load(Revision::new(index, &environment, &settings).fetching(fetcher))
    }
}
