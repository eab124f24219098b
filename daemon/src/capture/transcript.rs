//! Reading a live transcript: from where we left off, or just its start or its end.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::iter;
use std::os::unix::fs::FileExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::adapter::{Format, Opening};
use super::item::Item;
use super::lines::{self, open};
use crate::model::Role;
use crate::store::Transcript;

/// How far back to look, in turn: a long run of tool calls can push what is sought far from the end.
const REACHES: [u64; 3] = [16 << 10, 256 << 10, 4 << 20];
/// A transcript may begin with this many lines of the host's own bookkeeping.
pub const OPENING_LINES: usize = 1000;

/// The items after the saved offset, which is moved on past them.
pub fn read_on(
    format: &Format,
    conversation: &str,
    state: &mut Transcript,
) -> io::Result<Vec<Item>> {
    let Some(path) = &state.path else { return Ok(Vec::new()) };
    let file = open(Path::new(path))?;
    // A file that was rewritten is read again whole; ids keep its turns from repeating.
    let is_same_file =
        check(&file, state.read_bytes as u64).is_ok_and(|check| check == state.read_check);
    let start = if is_same_file { state.read_bytes as u64 } else { 0 };
    let reading = read(format, conversation, &file, start)?;

    if reading.items.iter().any(|item| !matches!(item, Item::Folder(_))) {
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

pub fn last_prompt(format: &Format, path: &Path) -> Option<String> {
    find_last(format, path, |item| match item {
        Item::Message(message) if message.role == Role::User => Some(message.text),
        _ => None,
    })
}

pub fn find_last<T>(format: &Format, path: &Path, pick: impl Fn(Item) -> Option<T>) -> Option<T> {
    let file = open(path).ok()?;
    let length = file.metadata().ok()?.len();
    REACHES.into_iter().find_map(|reach| {
        let reading = read(format, "", &file, length.saturating_sub(reach)).ok()?;
        reading.items.into_iter().rev().find_map(&pick)
    })
}

pub fn opening(format: &Format, path: &Path) -> Option<Opening> {
    let mut reader = BufReader::new(open(path).ok()?);
    iter::from_fn(|| lines::next(&mut reader, format.is_wanted).ok()?)
        .take(OPENING_LINES)
        .find_map(|(_, line)| (format.opening)(&line?, path))
}

#[derive(Default)]
struct Reading {
    items: Vec<Item>,
    /// Just after the last whole line.
    end: u64,
    is_misshapen: bool,
}

fn read(format: &Format, conversation: &str, mut file: &File, start: u64) -> io::Result<Reading> {
    file.seek(SeekFrom::Start(start))?;
    let mut reader = BufReader::with_capacity(32 << 10, file);
    let mut reading = Reading { end: start, ..Reading::default() };
    while let Some((length, line)) = lines::next(&mut reader, format.is_wanted)? {
        if let Some(line) = line {
            let items = (format.items)(&line, conversation, reading.end);
            reading.is_misshapen |= items.is_none();
            reading.items.extend(items.into_iter().flatten());
        }
        reading.end += length;
    }
    Ok(reading)
}

fn check(file: &File, end: u64) -> io::Result<i64> {
    let mut bytes = vec![0; end.min(256) as usize];
    let start = end - bytes.len() as u64;
    file.read_exact_at(&mut bytes, start)?;
    Ok(xxh3_64(&bytes) as i64)
}
