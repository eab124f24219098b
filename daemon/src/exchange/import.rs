//! Importing a file: all of it is checked first, so that a bad line leaves nothing half imported.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use memd_proto::command::Input;
use memd_proto::message::Caller;
use memd_proto::spool::parse_host_json;
use serde::Serialize;
use serde_json::Value;

use super::conversations::Conversations;
use super::restore::Restore;
use crate::config::Clock;
use crate::model::{MAX_TEXT_BYTES, Turn};
use crate::project::Locator;
use crate::store::RowId;
use crate::write::{Batch, Desk, Writer};

/// Escapes make a line longer than its text.
const MAX_LINE_BYTES: u64 = 4 * MAX_TEXT_BYTES as u64;
/// One transaction. Captured turns and other writes get their turn between two.
const CHUNK_BYTES: usize = 1 << 20;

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

/// A kind of file that can be imported.
pub(super) trait Format: Send + 'static {
    type Item: Send + 'static;

    /// `None` for a line to skip.
    fn parse(line: Value, clock: &Clock) -> Result<Option<Self::Item>>;

    fn store(
        &mut self,
        desk: &mut Desk,
        items: Vec<Self::Item>,
        imported: &mut Imported,
    ) -> Result<()>;
}

pub struct Importer<'a> {
    pub writer: &'a Writer,
    pub clock: &'a Clock,
    pub input: &'a Input,
    /// Told how far the import is, about once a second. An error stops it.
    pub progress: &'a dyn Fn(String) -> Result<()>,
}

impl Importer<'_> {
    /// Blocks. The first line tells the format.
    pub fn run(
        &self,
        caller: &Caller,
        locator: Arc<Locator>,
        is_to_distil: bool,
    ) -> Result<Imported> {
        let first = self.lines()?.next().transpose()?;
        if first.is_some_and(|(_, line, _)| line["type"] == "memd-export") {
            self.import(Restore::new(caller, is_to_distil))
        } else {
            self.import(Conversations::new(caller, locator, is_to_distil))
        }
    }

    fn import<F: Format>(&self, format: F) -> Result<Imported> {
        let mut last_report = Instant::now();
        let mut report = |text: &dyn Fn() -> String| {
            if last_report.elapsed() < Duration::from_secs(1) {
                return Ok(());
            }
            last_report = Instant::now();
            (self.progress)(text())
        };
        let mut total = 0u64;
        for item in self.items::<F>()? {
            item?;
            total += 1;
            report(&|| format!("Checked {total} lines"))?;
        }

        self.writer.run_blocking(|desk| desk.store.set_bulk(true))?;
        let mut items = self.items::<F>()?.take(total as usize).peekable();
        let mut write_all = |mut state: (F, Imported)| {
            let mut done = 0;
            while items.peek().is_some() {
                let (mut chunk, mut bytes) = (Vec::new(), 0);
                while let Some((item, length)) =
                    items.next_if(|_| bytes < CHUNK_BYTES).transpose()?
                {
                    state.1.skipped += u64::from(item.is_none());
                    chunk.extend(item);
                    (bytes, done) = (bytes + length, done + 1);
                }
                state = self.writer.run_blocking(move |desk| {
                    state.0.store(desk, chunk, &mut state.1).map(|()| state)
                })?;
                report(&|| format!("Imported {done} of {total} lines"))?;
            }
            anyhow::Ok(state.1)
        };
        let imported = write_all((format, Imported::default()));
        self.writer.run_blocking(|desk| {
            desk.store.set_bulk(false)?;
            if desk.needs_tidying() {
                desk.tidy();
            }
            Ok(())
        })?;
        imported.context("the import stopped; what it had stored stays, and is not stored twice")
    }

    fn items<F: Format>(&self) -> Result<impl Iterator<Item = Result<(Option<F::Item>, usize)>>> {
        Ok(self.lines()?.map(|line| {
            let (number, line, length) = line?;
            Ok((F::parse(line, self.clock).with_context(|| self.place(number))?, length))
        }))
    }

    /// Each line that is not blank: its number, its JSON and its length.
    fn lines(&self) -> Result<impl Iterator<Item = Result<(u64, Value, usize)>>> {
        let mut reader = BufReader::with_capacity(64 << 10, super::open(self.input)?);
        let (mut number, mut text) = (0, String::new());
        let mut next = move || loop {
            number += 1;
            text.clear();
            let length = reader
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_line(&mut text)
                .with_context(|| self.place(number))?;
            ensure!(
                (length as u64) < MAX_LINE_BYTES,
                "{}: the line is over {} MiB",
                self.place(number),
                MAX_LINE_BYTES >> 20
            );
            // Files that were joined have a byte-order mark inside.
            match text.trim_start_matches('\u{feff}').trim() {
                _ if length == 0 => return Ok(None),
                "" => {}
                line => {
                    let problem = |cause: String| {
                        anyhow!("{}: expected one JSON object a line{cause}", self.place(number))
                    };
                    let value = parse_host_json(line.as_bytes()).map_err(|error| {
                        problem(format!(", but it breaks at column {}", error.column()))
                    })?;
                    return if value.is_object() {
                        Ok(Some((number, value, length)))
                    } else {
                        Err(problem(String::new()))
                    };
                }
            }
        };
        Ok(std::iter::from_fn(move || next().transpose()))
    }

    fn place(&self, line: u64) -> String {
        format!("{}, line {line}", super::name(self.input))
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
