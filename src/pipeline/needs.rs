//! Keeps each job's `needs` within GitLab's limit without losing any order.

use std::collections::BTreeMap;

use super::Generator;
use super::jobs::Job;
use crate::project::graph::reachable;

impl Generator<'_> {
    /// Drops the needs that others imply, then gathers the rest behind join jobs.
    pub(super) fn fit_needs(&self, jobs: &mut Vec<Job>) {
        let limit = self.settings.pipeline.limits.needs;
        let mut joins = BTreeMap::<Vec<usize>, usize>::new();
        for index in 0..jobs.len() {
            let room = limit - usize::from(jobs[index].takes_from.is_some());
            let Some(mut needs) = jobs[index].needs.clone().filter(|needs| needs.len() > room) else {
                continue;
            };
            let waits_for =
                |job: usize| jobs[job].needs.iter().flatten().copied().chain(jobs[job].takes_from);
            let implied = reachable(&needs, waits_for);
            needs.retain(|need| !implied.contains(need));
            while needs.len() > room {
                let mut join = |group: &[usize]| match group {
                    [only] => *only,
                    _ => *joins.entry(group.to_vec()).or_insert_with_key(|group| self.add_join(group, jobs)),
                };
                needs = needs.chunks(limit).map(&mut join).collect();
            }
            jobs[index].needs = Some(needs);
        }
    }

    fn add_join(&self, group: &[usize], jobs: &mut Vec<Job>) -> usize {
        let number = jobs.iter().rev().take_while(|job| job.name.starts_with("join:")).count() + 1;
        let stage = group.iter().map(|job| &jobs[*job].stage).max().unwrap_or(&jobs[0].stage).clone();
        jobs.push(self.plain_job(&format!("join:{number}"), stage, group.to_vec(), "These jobs are done."));
        jobs.len() - 1
    }
}
