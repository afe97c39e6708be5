//! tgpipe's two notes on a merge request: the preview, and what became of it after the merge.
//!
//! The last line of each is a comment. It says whose note it is, and carries what the next writer has to know.

mod applied;
mod preview;

pub use applied::AppliedNote;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::diagnostic::Diagnostic;
use crate::gitlab::TOKEN_VARIABLE;
use crate::gitlab::http::HttpError;
use crate::pipeline::packing::{pack, unpack};

/// GitLab takes 1,000,000 characters.
const MAX_BYTES: usize = 950_000;

/// `consolation` says what is there all the same.
pub fn warning(error: &HttpError, consolation: &str) -> Diagnostic {
    let cause = match error.status {
        Some(401) => format!("{TOKEN_VARIABLE} has expired, or is no token"),
        Some(403 | 404) => {
            format!("{TOKEN_VARIABLE} must hold a token with the scope `api`, for a member of the project")
        }
        Some(413) => "the note is larger than this GitLab, or a proxy before it, accepts".to_owned(),
        Some(429) => "GitLab is limiting the rate of requests, so try again later".to_owned(),
        Some(500..) => "GitLab is down or busy, so try again later".to_owned(),
        _ => "check that this job can reach GitLab's API".to_owned(),
    };
    Diagnostic::warning(format!("cannot post the note: {error}")).help(format!("{cause}; {consolation}"))
}

/// What stands in a note's last line after `opening`.
fn signature<'b>(body: &'b str, opening: &str) -> Option<&'b str> {
    body.trim_end().lines().last()?.strip_prefix(opening)?.strip_suffix(" -->")
}

fn packed(value: &impl Serialize) -> String {
    pack(&serde_json::json!(value).to_string()).unwrap_or_default().replace('\n', "")
}

fn unpacked<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_str(&unpack(text)?).ok()
}
