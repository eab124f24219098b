//! A file in one of our own formats. All of it is checked first, so that a bad line leaves nothing half imported.

use std::io::{BufRead, BufReader, Read};
use std::mem;

use anyhow::{Context, Result, anyhow, ensure};
use memd_proto::command::Input;
use memd_proto::spool::parse_host_json;
use serde_json::Value;

use super::import::{CHUNK_BYTES, Imported, Importer, STOPPED};
use crate::config::Clock;
use crate::model::MAX_TEXT_BYTES;
use crate::write::Desk;

/// Escapes make a line longer than its text.
const MAX_LINE_BYTES: u64 = 8 * MAX_TEXT_BYTES as u64;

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

pub(super) struct LineFile<'a> {
    pub importer: &'a Importer<'a>,
    pub input: &'a Input,
}

impl LineFile<'_> {
    pub fn import<F: Format>(&self, format: F, imported: &mut Imported) -> Result<()> {
        let mut total = 0;
        for item in self.items::<F>()? {
            item?;
            total += 1;
            self.importer.report(|| format!("Checked {total} lines"))?;
        }
        *imported = self.store(format, mem::take(imported), total).context(STOPPED)?;
        Ok(())
    }

    fn store<F: Format>(&self, format: F, imported: Imported, total: usize) -> Result<Imported> {
        let mut items = self.items::<F>()?.take(total).peekable();
        let (mut state, mut done) = ((format, imported), 0);
        while items.peek().is_some() {
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            while let Some((item, length)) = items.next_if(|_| bytes < CHUNK_BYTES).transpose()? {
                state.1.skipped += u64::from(item.is_none());
                chunk.extend(item);
                (bytes, done) = (bytes + length, done + 1);
            }
            state = self.importer.writer.run_blocking(move |desk| {
                state.0.store(desk, chunk, &mut state.1).map(|()| state)
            })?;
            self.importer.report(|| format!("Imported {done} of {total} lines"))?;
        }
        Ok(state.1)
    }

    fn items<F: Format>(&self) -> Result<impl Iterator<Item = Result<(Option<F::Item>, usize)>>> {
        Ok(self.lines()?.map(|line| {
            let (number, line, length) = line?;
            Ok((F::parse(line, self.importer.clock).with_context(|| self.place(number))?, length))
        }))
    }

    /// Each line that is not blank: its number, its JSON and its length.
    pub fn lines(&self) -> Result<impl Iterator<Item = Result<(u64, Value, usize)>>> {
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
