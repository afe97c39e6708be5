//! Functions on paths that touch no file.

use super::arguments::text;
use super::{Outcome, Value};

pub fn basename(path: &Value) -> Outcome {
    let path = text(path)?;
    let nameless = if path.is_empty() { "." } else { "/" };
    Ok(path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(nameless).into())
}

/// `dirname`, which also cleans the directory of `.`, `..` and repeated slashes.
pub fn dirname(path: &Value) -> Outcome {
    let path = text(path)?;
    let absolute = path.starts_with('/');
    let mut names = Vec::new();
    for name in path.rsplit_once('/').map_or("", |(directory, _)| directory).split('/') {
        match name {
            "" | "." => {}
            ".." if absolute || names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            _ => names.push(name),
        }
    }
    let start = match (absolute, names.is_empty()) {
        (true, _) => "/",
        (false, true) => ".",
        (false, false) => "",
    };
    Ok([start, &names.join("/")].concat().into())
}
