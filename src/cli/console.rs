//! Standard output, standard error and output files.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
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

fn write_stdout(mut stdout: impl Write, bytes: &[u8]) -> Result<()> {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Io.error(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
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
