//! What runs inside a generated job.

pub mod drift;
pub mod report;
pub mod review;
pub mod runner;
pub mod shim;

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use crate::diagnostic::{Diagnostic, ErrorKind, Result};

/// Where a job's words go.
pub trait JobLog {
    /// Text for people, which may have colours.
    fn print(&self, text: &str);
    /// Another program's output, byte for byte.
    fn relay(&self, bytes: &[u8]);
    fn diagnose(&self, diagnostics: &[Diagnostic]);
}

/// How a job ended, unless it ended in an error.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Passed,
    /// It has said why.
    Refused,
    Drift,
    /// Remediation found nothing left to do.
    NothingToApply,
}

impl Ending {
    fn refused_if(refused: bool) -> Self {
        if refused { Self::Refused } else { Self::Passed }
    }
}

/// Replaces a file whole or not at all.
pub fn write_file(path: &Path, content: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        // A device such as /dev/stdout must be written, not replaced.
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return fs::write(path, content);
        }
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let directory =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut draft = tempfile::Builder::new().make_in(directory, |draft| fs::File::create_new(draft))?;
        draft.write_all(content.as_bytes())?;
        draft.persist(&path)?;
        Ok(())
    };
    write().map_err(|error| {
        ErrorKind::Io
            .error(format!("cannot write {}: {error}", path.display()))
            .help("choose a path that you can write to")
    })
}

/// For `map_err`: completes "cannot ...".
fn cannot<E: std::fmt::Display>(what: &str) -> impl FnOnce(E) -> Diagnostic {
    move |error| ErrorKind::Io.error(format!("cannot {what}: {error}"))
}

/// Removes a directory that may not be there.
fn clear(directory: &Path) -> io::Result<()> {
    fs::remove_dir_all(directory)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
