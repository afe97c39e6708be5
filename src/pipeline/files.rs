//! The files and the variables through which the jobs of one pipeline speak to each other.

pub const PLANS_DIRECTORY: &str = ".tgpipe/plans/";
pub const RESULTS_DIRECTORY: &str = ".tgpipe/results/";
/// What the report of a merge request keeps for the plans after its merge.
pub const REVIEW_DIRECTORY: &str = ".tgpipe/reviewed/";
pub const REVIEW_INDEX_FILE: &str = ".tgpipe/reviewed/index.json";
pub const PROVIDERS_DIRECTORY: &str = ".tgpipe/providers/";
pub const PARTS_DIRECTORY: &str = ".tgpipe/parts";
/// Holds a state that the backend refused, under the key of its step.
pub const UNSAVED_DIRECTORY: &str = ".tgpipe/unsaved/";
pub const COUNTS_FILE: &str = ".tgpipe/review.json";
pub const VERDICT_FILE: &str = ".tgpipe/verdict.env";
pub const REPORT_FILE: &str = "tgpipe-report.md";
pub const JUNIT_FILE: &str = "tgpipe-report.xml";
pub const DRIFT_REPORT_FILE: &str = "drift-report.md";

/// What a plan job calls its verdict in [`VERDICT_FILE`].
pub const RESULT_VARIABLE: &str = "TGPIPE_RESULT";
/// What the nested pipeline of its apply calls it.
pub const VERDICT_VARIABLE: &str = "TGPIPE_VERDICT";
/// Set by the rule that makes an apply manual.
pub const CLICKED_VARIABLE: &str = "TGPIPE_CLICKED";

pub const EMPTY_VERDICT: &str = "empty";
pub const REVIEWED_VERDICT: &str = "reviewed";
pub const CHANGES_VERDICT: &str = "changes";
