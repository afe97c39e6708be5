//! Writing and removing files.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use crate::diagnostic::{ErrorKind, Result};

/// Replaces a file whole or not at all, and makes its directory if that is missing.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> io::Result<()> {
        // A device such as /dev/stdout must be written, not replaced.
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return fs::write(path, &content);
        }
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let directory =
            path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut draft = tempfile::Builder::new().make_in(directory, |draft| fs::File::create_new(draft))?;
        draft.write_all(content.as_ref())?;
        draft.persist(&path)?;
        Ok(())
    };
    write().map_err(|error| {
        ErrorKind::Io
            .error(format!("cannot write {}: {error}", path.display()))
            .help("choose a path that you can write to")
    })
}

/// Removes a directory that may not exist.
pub fn remove_directory(directory: &Path) -> io::Result<()> {
    fs::remove_dir_all(directory)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
