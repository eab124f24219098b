//! Reading a transcript from where we left off.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use memd_proto::spool::parse_host_json;
use serde::Deserialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{Adapter, Item};
use crate::model::Role;
use crate::store::Transcript;

/// A longer line is an attachment or a tool's output, and is passed over.
const MAX_LINE_BYTES: u64 = 64 << 20;
const END_BYTES: u64 = 256 << 10;

/// The items after the saved offset, which is moved on past them.
pub fn read_on(
    adapter: &Adapter,
    conversation: &str,
    state: &mut Transcript,
) -> io::Result<Vec<Item>> {
    let Some(path) = &state.path else { return Ok(Vec::new()) };
    let file = open(Path::new(path))?;
    // A file that was rewritten is read again whole; ids keep its turns from repeating.
    let is_same_file =
        check(&file, state.read_bytes as u64).is_ok_and(|check| check == state.read_check);
    let start = if is_same_file { state.read_bytes as u64 } else { 0 };
    let reading = read(adapter, conversation, &file, start)?;

    if !reading.items.is_empty() {
        state.is_understood = Some(true);
    } else if reading.is_misshapen
        || state.has_stopped && state.is_understood.is_none() && reading.end > 0
    {
        state.is_understood = Some(false);
    }
    // What we can't read stays ahead of the offset, for a release that can.
    if state.is_understood == Some(true) {
        (state.read_bytes, state.read_check) = (reading.end as i64, check(&file, reading.end)?);
    }
    Ok(reading.items)
}

pub fn last_prompt(adapter: &Adapter, path: &Path) -> Option<String> {
    let file = open(path).ok()?;
    let length = file.metadata().ok()?.len();
    // A long run of tool calls can push the prompt far back.
    [END_BYTES / 16, END_BYTES, 16 * END_BYTES].into_iter().find_map(|reach| {
        read(adapter, "", &file, length.saturating_sub(reach))
            .ok()?
            .items
            .into_iter()
            .rev()
            .find_map(|item| match item {
                Item::Message(message) if message.role == Role::User => Some(message.text),
                _ => None,
            })
    })
}

pub fn opening_lines(path: &Path) -> impl Iterator<Item = Value> + use<> {
    let lines =
        open(path).into_iter().flat_map(|file| BufReader::new(file.take(END_BYTES)).split(b'\n'));
    lines.map_while(Result::ok).filter_map(|line| parse_host_json(&line).ok())
}

/// Opening a pipe would block.
fn open(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() {
        File::open(path)
    } else {
        Err(io::ErrorKind::InvalidInput.into())
    }
}

#[derive(Default)]
struct Reading {
    items: Vec<Item>,
    /// Just after the last whole line.
    end: u64,
    is_misshapen: bool,
}

fn read(adapter: &Adapter, conversation: &str, mut file: &File, start: u64) -> io::Result<Reading> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(rename = "type", borrow, default)]
        kind: Cow<'a, str>,
    }

    file.seek(SeekFrom::Start(start))?;
    let mut reader = BufReader::with_capacity(32 << 10, file);
    let mut reading = Reading { end: start, ..Reading::default() };
    let mut bytes = Vec::new();
    loop {
        bytes.clear();
        let mut length = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)?;
        if length as u64 == MAX_LINE_BYTES {
            length += reader.skip_until(b'\n')?;
        } else {
            // Most lines are the host's own business, and are not worth building in memory.
            let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            let is_other = serde_json::from_slice::<Head>(line)
                .is_ok_and(|head| !(adapter.is_message_type)(&head.kind));
            match (!is_other).then(|| parse_host_json(line)) {
                Some(Ok(line)) if line["type"].as_str().is_some_and(adapter.is_message_type) => {
                    let items = (adapter.items)(&line, conversation, reading.end);
                    reading.is_misshapen |= items.is_none();
                    reading.items.extend(items.into_iter().flatten());
                }
                // The end of the file, or a line that is still being written.
                Some(Err(_)) if !bytes.ends_with(b"\n") => return Ok(reading),
                _ => {}
            }
        }
        reading.end += length as u64;
    }
}

fn check(file: &File, end: u64) -> io::Result<i64> {
    let mut bytes = vec![0; end.min(256) as usize];
    let start = end - bytes.len() as u64;
    file.read_exact_at(&mut bytes, start)?;
    Ok(xxh3_64(&bytes) as i64)
}
