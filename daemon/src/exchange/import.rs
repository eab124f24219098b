//! Importing a file or a folder, whose content tells its format.

use std::cell::Cell;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use memd_proto::command::Input;
use memd_proto::home::unix_ms;
use memd_proto::message::Caller;
use serde::Serialize;
use walkdir::WalkDir;

use super::conversations::Conversations;
use super::facts::MAX_FILE_MIB;
use super::foreign::Foreign;
use super::line_file::LineFile;
use super::markdown::Document;
use super::restore::Restore;
use super::{agent_cli, interest, mirror, transcripts};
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
        if agent_cli::is_store(&folder.path) {
            return agent_cli::read(&folder.path, &self.admitted.namespace, self.clock)?
                .store(self, imported);
        }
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
        if is_any_known {
            return Ok(());
        }
        // Beside transcripts, notes belong to other projects than this one.
        let is_hidden = |path: &PathBuf| {
            path.iter()
                .skip(folder.path.iter().count())
                .any(|part| part.to_string_lossy().starts_with('.'))
        };
        let notes: Vec<_> = files()
            .filter(|path| is_markdown(path) && !is_hidden(path))
            .filter(|path| !mirror::is_furniture(&folder.path, path))
            .map(|path| super::file(&path))
            .collect();
        if notes.is_empty() {
            return (self.progress)(format!(
                "Found no conversations or notes in {}\n",
                folder.path.display()
            ));
        }
        self.import_markdown(&notes, imported)
    }

    fn import_markdown(&self, inputs: &[Input], imported: &mut Imported) -> Result<()> {
        let mut foreign = Foreign::default();
        for input in inputs {
            let saved = fs::metadata(&input.path).and_then(|file| file.modified());
            let time = saved.map_or(self.clock.now(), |time| self.clock.at(unix_ms(time)));
            let added =
                Document::parse(&super::read_text(input, MAX_FILE_MIB)?).and_then(|document| {
                    if agent_cli::is_entry(&document) {
                        return agent_cli::add_entry(
                            &mut foreign,
                            &document,
                            &self.admitted.namespace,
                            self.clock,
                        );
                    }
                    foreign.add_notes(self, &document, time);
                    Ok(())
                });
            added.map_err(|cause| anyhow!("{}, {cause:#}", super::name(input)))?;
        }
        foreign.store(self, imported)
    }

    /// Notes, or interest-memory's graph. False if it is neither.
    fn import_foreign(&self, input: &Input, imported: &mut Imported) -> Result<bool> {
        let mut start = Vec::new();
        super::open(input)?.take(256).read_to_end(&mut start)?;
        let start = String::from_utf8_lossy(&start).to_lowercase();
        let opens_with =
            |starts: &[&str]| starts.iter().any(|it| start.trim_start().starts_with(it));
        if !opens_with(&["{"])
            && (is_markdown(&input.path) || opens_with(&["#", "---", "- ", "* "]))
        {
            return self.import_markdown(std::slice::from_ref(input), imported).map(|()| true);
        }
        if !opens_with(&["{"]) || !["\"nodes\"", "\"edges\""].iter().any(|key| start.contains(key))
        {
            return Ok(false);
        }
        let graph = serde_json::from_str(&super::read_text(input, MAX_FILE_MIB)?);
        let graph = graph.with_context(|| format!("{} is not valid JSON", super::name(input)))?;
        if !interest::is_graph(&graph) {
            return Ok(false);
        }
        let foreign = interest::read(&graph, &self.admitted.namespace, self.clock)
            .with_context(|| super::name(input))?;
        foreign.store(self, imported).map(|()| true)
    }

    /// Its content tells the format. In a folder, where it has a `position`, a file of no known format is passed over.
    fn import_file(&self, input: &Input, position: &str, imported: &mut Imported) -> Result<bool> {
        let file = LineFile { importer: self, input };
        let first = file.lines().and_then(|mut lines| lines.next().transpose());
        let first = first.ok().flatten().map(|(_, line, _)| line).unwrap_or_default();
        let is_turn = ["conversation", "role", "text"].iter().all(|key| !first[key].is_null());
        let is_export = first["type"] == "memd-export";
        drop(first);
        if position.is_empty() && !is_turn && !is_export && self.import_foreign(input, imported)? {
            return Ok(true);
        }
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

fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("md") || it.eq_ignore_ascii_case("markdown"))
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
