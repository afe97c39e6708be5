//! Standard output, standard error and output files.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::job::JobLog;
pub use crate::job::write_file;
use crate::path::RepoPath;
use crate::repo::tree::{Disk, Index};
use crate::report::diagnostics;

#[derive(Default)]
pub struct Console {
    /// The repository's root, once known, for source excerpts.
    pub root: OnceLock<PathBuf>,
    shows_progress: AtomicBool,
}

impl Console {
    /// Prints text for people; its colours are dropped unless a terminal wants them.
    pub fn styled(&self, text: &str) -> Result<()> {
        write_stdout(anstream::stdout().lock(), text.as_bytes())
    }

    /// Prints output for programs, byte for byte.
    pub fn raw(&self, output: impl AsRef<[u8]>) -> Result<()> {
        write_stdout(io::stdout().lock(), output.as_ref())
    }

    /// Prints a line to standard error, where a failure has no one left to tell.
    pub fn say(&self, line: &str) {
        let _ = writeln!(anstream::stderr().lock(), "{line}");
    }

    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) {
        // An error can end the slow work before its line is cleared.
        self.progress("");
        let text = diagnostics::summary(diagnostics, &|path| self.source(path));
        let _ = write!(anstream::stderr().lock(), "{text}");
    }

    /// A repository file's text, for an excerpt.
    pub fn source(&self, path: &RepoPath) -> Option<String> {
        let root = self.root.get()?;
        Index::new(Box::new(Disk::new(root)), &root.to_string_lossy()).text(path)
    }

    /// Shows what slow work is under way, on a terminal only. An empty text clears the line.
    pub fn progress(&self, text: &str) {
        let was_shown = self.shows_progress.swap(!text.is_empty(), Ordering::Relaxed);
        if (was_shown || !text.is_empty()) && io::stderr().is_terminal() {
            let _ = write!(io::stderr().lock(), "\r\x1b[K{text}");
        }
    }
}

/// A job goes on when its log is gone: it may have an apply to see through.
impl JobLog for Console {
    fn print(&self, text: &str) {
        let _ = self.styled(text);
    }

    fn relay(&self, bytes: &[u8]) {
        let _ = self.raw(bytes);
    }

    fn diagnose(&self, diagnostics: &[Diagnostic]) {
        self.diagnostics(diagnostics);
    }
}

fn write_stdout(mut stdout: impl Write, bytes: &[u8]) -> Result<()> {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Io.error(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
