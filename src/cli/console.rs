//! Standard output, standard error and output files.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::diagnostic::{Diagnostic, ErrorKind, Result, printable};
use crate::engine::{Log, Section};
use crate::output::diagnostics;
use crate::path::RepoPath;
use crate::repo::tree::{Disk, Index};

#[derive(Default)]
pub struct Console {
    /// The repository's root, once known, for source excerpts.
    root: OnceLock<PathBuf>,
    pub progress: Arc<ProgressLine>,
}

/// A line at the end of a terminal that says what slow work is under way.
#[derive(Default)]
pub struct ProgressLine {
    is_shown: AtomicBool,
}

impl ProgressLine {
    /// An empty text clears the line. One that is too long for the terminal is cut.
    pub fn show(&self, text: &str) {
        let was_shown = self.is_shown.swap(!text.is_empty(), Ordering::Relaxed);
        if (was_shown || !text.is_empty()) && io::stderr().is_terminal() {
            let _ = write!(io::stderr().lock(), "\r\x1b[K\x1b[?7l{text}\x1b[?7h");
        }
    }
}

impl Console {
    /// Prints text for people; its colours are dropped unless a terminal wants them.
    pub fn styled(&self, text: &str) -> Result<()> {
        write_stdout(anstream::stdout().lock(), |stdout| stdout.write_all(text.as_bytes()))
    }

    /// Prints output for programs, byte for byte.
    pub fn raw(&self, output: impl AsRef<[u8]>) -> Result<()> {
        self.streamed(|stdout| stdout.write_all(output.as_ref()))
    }

    /// Prints output for programs while it is made.
    pub fn streamed(&self, write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
        write_stdout(BufWriter::with_capacity(64 << 10, io::stdout().lock()), write)
    }

    /// Prints a line to standard error, where a failure has no one left to tell.
    pub fn say(&self, line: &str) {
        let _ = writeln!(anstream::stderr().lock(), "{line}");
    }

    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) {
        // An error can end the slow work before its line is cleared.
        self.progress.show("");
        let text = diagnostics::summary(diagnostics, &|path| self.source(path));
        let _ = write!(anstream::stderr().lock(), "{text}");
    }

    /// A repository file's text, for an excerpt.
    pub fn source(&self, path: &RepoPath) -> Option<String> {
        let root = self.root.get()?;
        Index::new(Box::new(Disk::new(root)), &root.to_string_lossy()).text(path)
    }

    pub fn note_root(&self, root: &Path) {
        let _ = self.root.set(root.to_owned());
    }
}

/// A job goes on when its log is gone: it may have an apply to see through.
impl Log for Console {
    fn print(&self, text: &str) {
        let _ = self.styled(text);
    }

    fn relay(&self, bytes: &[u8]) {
        let _ = self.raw(bytes);
    }

    fn diagnose(&self, diagnostics: &[Diagnostic]) {
        self.diagnostics(diagnostics);
    }

    fn begin_section(&self, title: &str, _: Section) {
        self.print(&format!("{}\n", printable(title)));
    }

    fn end_section(&self) {}
}

fn write_stdout<W: Write>(mut stdout: W, write: impl FnOnce(&mut W) -> io::Result<()>) -> Result<()> {
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Io.error(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
