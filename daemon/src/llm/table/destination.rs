//! Puts a finished table in place, all at once or not at all.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub struct Destination<'a> {
    path: &'a Path,
    pub folder: &'a Path,
    /// How the file is named for the moment between its first byte and the rename.
    draft_prefix: OsString,
}

impl<'a> Destination<'a> {
    /// Fails now, not after minutes of work, if the table could not be written.
    pub fn prepare(path: &'a Path) -> Result<Self> {
        ensure!(!path.is_dir(), "it is a folder");
        let mut draft_prefix = path.file_name().context("it names no file")?.to_owned();
        draft_prefix.push(".partial-");
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        let folder = folder.unwrap_or(Path::new("."));
        (DirBuilder::new().recursive(true).mode(0o700)).create(folder)?;
        tempfile::tempfile_in(folder)?;

        for entry in fs::read_dir(folder)?.flatten() {
            let name = entry.file_name();
            if (name.as_encoded_bytes()).starts_with(draft_prefix.as_encoded_bytes()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self { path, folder, draft_prefix })
    }

    pub fn commit(&self, table: &[u8]) -> Result<()> {
        // Temporary files are created with mode 0600, and the rename keeps it.
        let mut draft =
            tempfile::Builder::new().prefix(&self.draft_prefix).tempfile_in(self.folder)?;
        draft.write_all(table)?;
        draft.as_file().sync_all()?;
        draft.persist(self.path).map_err(|failure| failure.error)?;
        Ok(File::open(self.folder)?.sync_all()?)
    }
}
