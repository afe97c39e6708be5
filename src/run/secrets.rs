//! The values of a job's variables that GitLab may mask. It masks them only in the log.

use std::fs;
use std::path::Path;

use crate::environment::Environment;
use crate::settings::JobVariables;

/// GitLab masks no shorter value.
const SHORTEST: usize = 8;
const LARGEST_FILE: u64 = 64 << 10;
/// GitLab's, the shell's and tgpipe's own variables start like this. A user's own may start with `CI_` too.
const PREDEFINED_STARTS: &str = "CI_API_ CI_BUILDS_DIR CI_COMMIT_ CI_CONCURRENT_ CI_CONFIG_PATH CI_DEFAULT_BRANCH \
    CI_DEPENDENCY_PROXY_ CI_ENVIRONMENT_ CI_JOB_ CI_MERGE_REQUEST_ CI_NODE_ CI_OPEN_MERGE_REQUESTS CI_PAGES_ \
    CI_PIPELINE_ CI_PROJECT_ CI_REGISTRY CI_RUNNER_ CI_SERVER_ CI_TEMPLATE_REGISTRY_HOST CI_UPSTREAM_ GITLAB_FEATURES \
    GITLAB_USER_ LC_ XDG_ STACK_COMMIT STACK_GENERATE STACK_NAME STACK_PATH TGPIPE_";
const SHELL_VARIABLES: [&str; 12] =
    ["_", "HOME", "HOSTNAME", "LANG", "LOGNAME", "OLDPWD", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER"];
/// A variable with one of these in its name is secret, however it starts.
const SECRET_WORDS: [&str; 6] = ["TOKEN", "PASS", "SECRET", "KEY", "JWT", "WEBHOOK"];

/// A value that the settings file spells out is no secret: everyone who reads a report can read that file.
pub fn in_variables(environment: &Environment, written: &JobVariables) -> Vec<String> {
    let is_written = |name: &str, value: &str| {
        [&written.plan, &written.apply].iter().any(|it| it.get(name).is_some_and(|it| it.text == value))
    };
    let is_predefined = |name: &str| {
        SHELL_VARIABLES.contains(&name)
            || PREDEFINED_STARTS.split(' ').any(|start| name.starts_with(start))
                && !SECRET_WORDS.iter().any(|word| name.contains(word))
    };
    // For a variable of the type File, the runner writes the value to a file and passes the file's path.
    let files = environment.non_empty("CI_PROJECT_DIR").map(|directory| format!("{directory}.tmp"));
    let in_file = |value: &str| {
        files.as_ref().filter(|files| Path::new(value).starts_with(files))?;
        fs::metadata(value)
            .ok()
            .filter(|file| file.len() <= LARGEST_FILE)
            .and_then(|_| fs::read_to_string(value).ok())
    };
    let own = environment.iter().filter(|(name, value)| !is_predefined(name) && !is_written(name, value));
    let values = own.map(|(_, value)| in_file(value).as_deref().unwrap_or(value).trim().to_owned());
    values.filter(|value| value.len() >= SHORTEST).collect()
}
