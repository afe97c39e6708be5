//! Step 5: links the stacks as they were at a base, to see what was removed, what moved and who lost an edge.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::diff::Diff;
use super::spread::Seed;
use super::touched::Touched;
use super::{Comparer, Findings, Past, Reason, Region};
use crate::diagnostic::Result;
use crate::project::graph::{Edge, Graph, StackId};
use crate::project::{self, Links, Project};
use crate::repo::git::Commit;
use crate::settings::Settings;
use crate::stack::Stack;

/// A stack's place in [`Then::stacks`].
pub type OldId = usize;

/// A region at the base: the old version of each touched stack, and the rest as they are today.
pub struct Then<'a> {
    pub comparer: &'a Comparer<'a>,
    pub now: &'a Project,
    pub settings: &'a Settings,
    pub commit: &'a Commit,
    pub stacks: Vec<Arc<Stack>>,
    pub graph: Graph,
    /// Today's stacks that were not there.
    pub added: Vec<StackId>,
    /// Today's stack for each old one whose state it took over.
    pub heirs: BTreeMap<OldId, StackId>,
}

impl<'a> Then<'a> {
    /// Links the old stacks. Returns `None` if every stack still exists with the same state and parameters,
    /// because there is then nothing to find.
    pub fn of(comparer: &'a Comparer, past: &'a Past, touched: &Touched, region: &Region) -> Option<Self> {
        let Comparer { project: now, settings, .. } = *comparer;
        past.stacks.iter().find(|old| !still_provides(now, old))?;
        let added = touched
            .keys()
            .copied()
            .filter(|id| project::find(&past.stacks, now.path(*id)).is_none())
            .collect();
        let untouched = region.stacks(now).into_iter().filter(|id| !touched.contains_key(id));
        let mut stacks: Vec<_> =
            past.stacks.iter().chain(untouched.map(|id| &now.stacks[id])).cloned().collect();
        stacks.sort_by(|a, b| a.path.cmp(&b.path));
        // A `depends_on` entry has to go with the stack that it names, so only the old file has that edge.
        let graph = Links::graph(&stacks, &past.expansion, past.settings.as_deref().unwrap_or(settings));
        Some(Self {
            comparer,
            now,
            settings,
            commit: &past.commit,
            stacks,
            graph,
            added,
            heirs: BTreeMap::new(),
        })
    }

    pub fn add_to(mut self, findings: &mut Findings, diff: &Diff) -> Result<()> {
        let (retired, suspect_moves) = self.moves(diff)?;
        findings.suspect_moves = suspect_moves;
        findings.removals = self.removals(&retired, diff);
        findings.kept_states = self.kept_states();
        findings.inherited = self.heirs.keys().map(|old| self.stacks[*old].path.clone()).collect();
        findings.seeds.extend(self.lost_edges());
        Ok(())
    }

    /// The same stack in today's project, wherever it moved.
    pub fn today(&self, old: OldId) -> Option<StackId> {
        self.heirs.get(&old).copied().or_else(|| self.now.id(&self.stacks[old].path))
    }

    /// The stacks that used something that its producer no longer provides.
    fn lost_edges(&self) -> Vec<Seed> {
        let mut seeds = Vec::new();
        for (old, reader) in (0..self.stacks.len()).filter_map(|old| Some((old, self.today(old)?))) {
            let upstream: FxHashSet<_> = self.now.graph.upstream(reader).map(|edge| edge.to).collect();
            let is_kept = |edge: &Edge| {
                self.today(edge.to).is_some_and(|producer| !edge.is_hidden() || upstream.contains(&producer))
            };
            seeds.extend(self.graph.upstream(old).filter(|edge| !is_kept(edge)).map(|edge| {
                let producer = self.stacks[edge.to].path.clone();
                Seed::new(reader, vec![Reason::LostEdge { producer, at: edge.span.clone() }])
            }));
        }
        seeds
    }
}

/// Whether a stack is still there, with the state and the parameters that it had.
pub fn still_provides(now: &Project, old: &Stack) -> bool {
    let new = now.id(&old.path).map(|id| &now.stacks[id].code);
    new.is_some_and(|new| old.code.state == new.state && old.code.parameter_writes == new.parameter_writes)
}
