//! GitLab's limits on one pipeline.

use serde_json::Value;

use super::Generator;
use super::document::Document;
use crate::settings::JobKeys;

const MAX_JOBS_WITH_ENVIRONMENT: usize = 500;

/// The archive that nested pipelines are read from may have 5 MB.
pub const MAX_NESTED_BYTES: usize = 4_500_000;
/// On GitLab.com, whose limits start here, a project's active jobs have to stay below the limit too.
pub const SMALLEST_HOSTED_LIMIT: usize = 500;
const PARENT_JOBS: usize = 3;

impl Generator<'_> {
    /// How many jobs one pipeline may have.
    pub(super) fn room_for_jobs(&self) -> usize {
        let limit = self.settings.pipeline.limits.jobs;
        if limit < SMALLEST_HOSTED_LIMIT { limit } else { limit - PARENT_JOBS - 1 }
    }

    pub(super) fn fits(&self, document: &Document, jobs: usize) -> bool {
        document.jobs <= jobs
            && document.jobs_with_environment <= MAX_JOBS_WITH_ENVIRONMENT
            && size_of_map(&document.keys) <= self.max_parsed_size() / 10 * 9
    }

    /// The limit is on the Ruby objects that the YAML becomes. It was 1 MiB before GitLab 17.3.
    fn max_parsed_size(&self) -> usize {
        if self.ci.server_version.is_some_and(|version| version < (17, 3)) { 1 << 20 } else { 2 << 20 }
    }
}

/// What Ruby 3 takes for a value, rounded up where that varies.
fn size_of(value: &Value) -> usize {
    match value {
        Value::String(text) => size_of_text(text),
        Value::Array(items) => 40 + 16 * items.len() + items.iter().map(size_of).sum::<usize>(),
        Value::Object(keys) => size_of_map(keys),
        _ => 0,
    }
}

fn size_of_text(text: &str) -> usize {
    let slot = [40, 80, 160, 320, 640].into_iter().find(|slot| text.len() + 25 <= *slot);
    slot.unwrap_or(text.len() + 41)
}

fn size_of_map(keys: &JobKeys) -> usize {
    let table = if keys.len() <= 8 { 0 } else { 32 * (keys.len() + 1).next_power_of_two() };
    168 + table + keys.iter().map(|(key, value)| size_of_text(key) + size_of(value)).sum::<usize>()
}
