//! When a job has to stop by itself. At the limit, some runners kill the providers in the middle of a change.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::{SignedDuration, Timestamp};

use crate::environment::Environment;

/// The time that the engine gets to finish what it has begun. A short job gives it a quarter of its limit.
const MARGIN: Duration = Duration::from_secs(5 * 60);

pub fn deadline(environment: &Environment) -> Option<SystemTime> {
    let now = SystemTime::now();
    let started = environment.get("CI_JOB_STARTED_AT").and_then(|text| text.parse::<Timestamp>().ok());
    let started =
        started.and_then(|time| UNIX_EPOCH.checked_add(time.as_duration().try_into().ok()?)).unwrap_or(now);
    let of_job = environment
        .get("CI_JOB_TIMEOUT")
        .and_then(|seconds| seconds.trim().parse().ok())
        .map(Duration::from_secs);
    let of_script = environment
        .get("RUNNER_SCRIPT_TIMEOUT")
        .and_then(|text| text.parse::<SignedDuration>().ok()?.try_into().ok());
    let end = |(start, limit): (SystemTime, Option<Duration>)| {
        let limit = limit.filter(|limit| !limit.is_zero())?;
        start.checked_add(limit - MARGIN.min(limit / 4))
    };
    [(started, of_job), (now, of_script)].into_iter().filter_map(end).min()
}
