//! Telling that a store is damaged, and reading what is left of it.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};
use tokio::sync::Notify;

use super::{RowId, Store};

/// Some file has failed as a damaged one does. Only a check of the store can say that it was that.
pub static DOUBT: Notify = Notify::const_new();

/// More rows than a damaged inner page hides.
const LONGEST_GAP: u32 = 200_000;

pub fn is_damage(error: &anyhow::Error) -> bool {
    causes(error).any(|cause| {
        is_corrupt(cause)
            || matches!(
                cause,
                Error::FromSqlConversionFailure(..)
                    | Error::InvalidColumnType(..)
                    | Error::Utf8Error(..)
            )
    })
}

pub fn is_disk_failure(error: &anyhow::Error) -> bool {
    let mut codes = causes(error).filter_map(Error::sqlite_error_code);
    codes.any(|code| matches!(code, ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

fn causes(error: &anyhow::Error) -> impl Iterator<Item = &Error> {
    error.chain().filter_map(|cause| cause.downcast_ref())
}

fn is_corrupt(error: &Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

pub(super) fn note_doubt(error: &Error) {
    if is_corrupt(error) {
        DOUBT.notify_one();
    }
}

/// What is wrong with the file, if anything is.
pub(super) fn of(connection: &Connection) -> Result<Option<String>> {
    match connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0)) {
        Ok(verdict) => Ok(verdict.lines().last().filter(|&line| line != "ok").map(String::from)),
        Err(error) if is_corrupt(&error) => Ok(Some(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

/// Reads the whole file.
pub fn of_file(file: &Path) -> Result<Option<String>> {
    of(&Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?)
}

/// The rows that `after` can still give, in order. It returns the first one past an id.
pub fn readable_rows<T>(
    mut after: impl FnMut(RowId) -> Result<Option<(RowId, T)>>,
) -> impl Iterator<Item = T> {
    let mut id: RowId = 0;
    std::iter::from_fn(move || {
        for _ in 0..LONGEST_GAP {
            let next = after(id);
            id = id.checked_add(1)?;
            if let Ok(row) = next {
                let (found, value) = row?;
                id = id.max(found);
                return Some(value);
            }
        }
        None
    })
}

impl Store {
    pub fn open_damaged(file: &Path) -> Result<Self> {
        let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // Without this, SQLite reads nothing of a file that was cut short.
        connection.pragma_update(None, "writable_schema", true)?;
        Ok(Self { connection })
    }
}
