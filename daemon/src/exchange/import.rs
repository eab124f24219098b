//! Importing a file or a folder, whose content tells its format.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memd_proto::command::Input;
use memd_proto::message::Caller;
use serde::Serialize;
use walkdir::WalkDir;

use super::conversations::Conversations;
use super::line_file::LineFile;
use super::restore::Restore;
use super::transcripts;
use crate::config::Clock;
use crate::model::Turn;
use crate::project::Locator;
use crate::store::RowId;
use crate::write::{Batch, Writer};

pub(super) const STOPPED: &str =
    "the import stopped; what it had stored stays, and is not stored twice";
/// One transaction. Captured turns and other writes get their turn between two.
pub(super) const CHUNK_BYTES: usize = 1 << 20;

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub turns: u64,
    pub changes: u64,
    /// There already, forgotten, empty, or not said by a user or an assistant.
    pub skipped: u64,
    /// Records here that the export knows to be forgotten.
    pub erased: u64,
    pub dangling_links: Vec<String>,
}

pub struct Importer<'a> {
    pub writer: &'a Writer,
    pub clock: &'a Clock,
    /// As it came: imported turns are mapped to a namespace by where each was said.
    pub caller: &'a Caller,
    /// In the namespace of the folder where the import runs, for what was said in no folder.
    pub admitted: &'a Caller,
    pub locator: &'a Arc<Locator>,
    pub is_to_distil: bool,
    /// Told how far the import is, about once a second. An error stops it.
    pub progress: &'a dyn Fn(String) -> Result<()>,
    pub last_report: Cell<Instant>,
}

impl Importer<'_> {
    /// Blocks.
    pub fn run(&self, input: &Input) -> Result<Imported> {
        self.writer.run_blocking(|desk| desk.store.set_bulk(true))?;
        let mut imported = Imported::default();
        let outcome = if input.bytes.is_none() && input.path.is_dir() {
            self.import_folder(input, &mut imported)
        } else {
            self.import_file(input, "", &mut imported).map(drop)
        };
        self.writer.run_blocking(|desk| {
            desk.store.set_bulk(false)?;
            if desk.needs_tidying() {
                desk.tidy();
            }
            Ok(())
        })?;
        outcome.map(|()| imported)
    }

    fn import_folder(&self, folder: &Input, imported: &mut Imported) -> Result<()> {
        let files = || {
            let entries = WalkDir::new(&folder.path).sort_by_file_name().into_iter().flatten();
            entries.map(|entry| entry.into_path()).filter(|path| path.is_file())
        };
        let (total, mut is_any_known) = (files().count(), false);
        for (index, path) in files().enumerate() {
            let position = format!("File {} of {total}: ", index + 1);
            self.report(|| format!("{position}{} turns so far", imported.turns))?;
            match self.import_file(&Input { path, bytes: None }, &position, imported) {
                // One damaged transcript must not bar the way to those after it.
                Err(error) if error.is::<serde_json::Error>() => {
                    let causes: Vec<_> = error.chain().skip(1).map(ToString::to_string).collect();
                    (self.progress)(format!("Passed over the rest of {}\n", causes.join(": ")))?;
                }
                outcome => is_any_known |= outcome?,
            }
        }
        if !is_any_known {
            (self.progress)(format!("Found no conversations in {}\n", folder.path.display()))?;
        }
        Ok(())
    }

    /// Its content tells the format. In a folder, where it has a `position`, a file of no known format is passed over.
    fn import_file(&self, input: &Input, position: &str, imported: &mut Imported) -> Result<bool> {
        let file = LineFile { importer: self, input };
        let first = file.lines().and_then(|mut lines| lines.next().transpose());
        let first = first.ok().flatten().map(|(_, line, _)| line).unwrap_or_default();
        let is_turn = ["conversation", "role", "text"].iter().all(|key| !first[key].is_null());
        let is_export = first["type"] == "memd-export";
        drop(first);
        if is_export {
            file.import(Restore::new(self.admitted, self.is_to_distil), imported)?;
        } else if is_turn
            || !transcripts::import(self, input, position, imported).context(STOPPED)?
        {
            if !is_turn && !position.is_empty() {
                return Ok(false);
            }
            file.import(
                Conversations::new(self.caller, self.locator.clone(), self.is_to_distil),
                imported,
            )?;
        }
        Ok(true)
    }

    pub(super) fn report(&self, text: impl FnOnce() -> String) -> Result<()> {
        if self.last_report.get().elapsed() < Duration::from_secs(1) {
            return Ok(());
        }
        self.last_report.set(Instant::now());
        (self.progress)(text())
    }
}

impl Imported {
    pub(super) fn count_turn(
        &mut self,
        batch: &Batch,
        conversation: RowId,
        turn: &Turn,
        is_to_distil: bool,
    ) -> Result<()> {
        if batch.add_turn(conversation, turn, is_to_distil)?.is_some() {
            self.turns += 1;
        } else {
            self.skipped += 1;
        }
        Ok(())
    }
}
