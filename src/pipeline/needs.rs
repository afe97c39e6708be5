//! Keeps each job's `needs` within GitLab's limit without losing any order.

use rustc_hash::FxHashMap;

use super::jobs::{Job, JobId, Marker};
use crate::project::graph::reachable;

/// Drops the needs that others imply, unless they bring files, then gathers the rest behind join jobs.
pub fn fit_needs(jobs: &mut Vec<Job>, limit: usize, needs_bring_files: bool) {
    let mut joins = FxHashMap::<Vec<JobId>, JobId>::default();
    // Many jobs have the same long list, and each walk can visit every job.
    let mut reduced = FxHashMap::<Vec<JobId>, Vec<JobId>>::default();
    for index in 0..jobs.len() {
        let room = limit - jobs[index].takes_from.len();
        let Some(mut needs) = jobs[index].needs.clone().filter(|needs| needs.len() > room) else { continue };
        if !needs_bring_files {
            needs = reduced.entry(needs).or_insert_with_key(|needs| not_implied(needs, jobs)).clone();
        }
        while needs.len() > room {
            let mut join = |group: &[JobId]| match group {
                [only] => *only,
                _ => {
                    let number = joins.len() + 1;
                    *joins.entry(group.to_vec()).or_insert_with(|| add_join(number, group, jobs))
                }
            };
            needs = needs.chunks(limit).map(&mut join).collect();
        }
        jobs[index].needs = Some(needs);
    }
}

fn not_implied(needs: &[JobId], jobs: &[Job]) -> Vec<JobId> {
    let waits_for = |job: JobId| jobs[job].needs.iter().flatten().chain(&jobs[job].takes_from).copied();
    let implied = reachable(needs, waits_for);
    needs.iter().copied().filter(|need| !implied.contains(need)).collect()
}

fn add_join(number: usize, group: &[JobId], jobs: &mut Vec<Job>) -> JobId {
    let stage = group.iter().map(|job| jobs[*job].stage).fold(jobs[group[0]].stage, Ord::max);
    jobs.push(Job::marker(Marker::Join(number), stage, group.to_vec()));
    jobs.len() - 1
}
