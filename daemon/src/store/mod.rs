//! All SQL. SQLite is the truth; everything else can be rebuilt from it.

pub mod agy;
pub mod aside;
mod capture;
mod columns;
pub mod damage;
mod erasing;
mod jobs;
mod links;
mod log;
mod memories;
mod migrate;
mod mirror;
mod notices;
mod projects;
mod queue;
mod repository;
pub mod snapshots;
mod turns;
mod usage;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::types::{FromSql, ToSql};
use rusqlite::{Connection, OptionalExtension, Params, Row, Statement};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use capture::{Source, Transcript};
pub use jobs::StoredJob;
pub use log::Cursor;
pub use mirror::MirrorFile;
pub use notices::Notice;
pub use queue::{Retry, Waiting};
pub use rusqlite::Error as Failure;
pub use turns::StoredTurn;
pub use usage::Usage;

/// A row's id: local to one store, and never reused.
pub type RowId = u32;

/// The OS caches the file; a second copy here would only be resident memory.
const CACHE_KIB: i32 = 256;
const BULK_CACHE_KIB: i32 = 64 << 10;

pub struct Store {
    connection: Connection,
}

impl Store {
    /// Opens the one connection that writes, creating or migrating the store first.
    pub fn open_for_writing(file: &Path, snapshots: &Path) -> Result<Self> {
        let open = || {
            let store =
                Self::configure(migrate::open(file, Some(snapshots), migrate::MIGRATIONS)?)?;
            store.connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
                 PRAGMA journal_size_limit = 8388608;",
            )?;
            anyhow::Ok(store)
        };
        open().with_context(|| format!("can't open the store {}", file.display()))
    }

    pub fn open_for_reading(file: &Path) -> Result<Self> {
        let store = Self::configure(Connection::open(file)?)?;
        store.connection.pragma_update(None, "query_only", true)?;
        Ok(store)
    }

    fn configure(connection: Connection) -> Result<Self> {
        connection.busy_timeout(Duration::from_secs(10))?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        let store = Self { connection };
        store.set_bulk(false)?;
        Ok(store)
    }

    /// Random uids land all over their index, so a long import needs it cached.
    pub fn set_bulk(&self, is_bulk: bool) -> Result<()> {
        self.connection.pragma_update(
            None,
            "cache_size",
            -if is_bulk { BULK_CACHE_KIB } else { CACHE_KIB },
        )?;
        self.connection.release_memory()?;
        Ok(self.connection.pragma_update(
            None,
            "wal_autocheckpoint",
            if is_bulk { 30_000 } else { 1000 },
        )?)
    }

    /// All of `work` or none of it, on one unchanging view. Calls nest.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let savepoint = Savepoint::open(self)?;
        let value = work()?;
        self.run("RELEASE work", [])?;
        std::mem::forget(savepoint);
        Ok(value)
    }

    pub fn without_effect<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _savepoint = Savepoint::open(self)?;
        work()
    }

    /// Empties the write-ahead log, which keeps old pages and so erased text. False if a reader is in the way.
    pub fn truncate_log(&self) -> Result<bool> {
        Ok(!self.value::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", [])?)
    }

    /// The share of the file that holds nothing.
    pub fn free_share(&self) -> Result<f64> {
        self.value("SELECT 1.0 * freelist_count / page_count FROM pragma_freelist_count, pragma_page_count", [])
    }

    /// Readers go on meanwhile.
    pub fn vacuum(&self) -> Result<()> {
        // Its working copy is as large as the store.
        self.connection.pragma_update(None, "temp_store", "FILE")?;
        let vacuumed = self.connection.execute_batch("VACUUM");
        self.connection.pragma_update(None, "temp_store", "MEMORY")?;
        vacuumed?;
        self.truncate_log().map(drop)
    }

    pub fn setting<T: FromSql>(&self, key: &str) -> Result<Option<T>> {
        self.optional("SELECT value FROM meta WHERE key = ?", [key], |row| row.get(0))
    }

    pub fn set_setting(&self, key: &str, value: impl ToSql) -> Result<()> {
        self.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value)).map(drop)
    }

    /// Those of a topic that each namespace sets for itself, by namespace.
    pub fn choices<T: DeserializeOwned>(&self, topic: &str) -> Result<BTreeMap<String, T>> {
        let sql = "SELECT substr(key, length(?1) + 2), value FROM meta WHERE key > ?1 || ':' AND key < ?1 || ';'";
        let choices =
            self.all(sql, [topic], |row| Ok((row.get(0)?, row.get::<_, columns::Json<T>>(1)?.0)))?;
        Ok(choices.into_iter().collect())
    }

    pub fn set_choice(
        &self,
        topic: &str,
        namespace: &str,
        choice: Option<&impl Serialize>,
    ) -> Result<()> {
        let key = format!("{topic}:{namespace}");
        match choice {
            Some(choice) => self.set_setting(&key, serde_json::to_string(choice)?),
            None => self.run("DELETE FROM meta WHERE key = ?", [key]).map(drop),
        }
    }

    fn with_statement<T>(
        &self,
        sql: &str,
        work: impl FnOnce(&mut Statement) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let outcome = self.connection.prepare_cached(sql).and_then(|mut it| work(&mut it));
        Ok(outcome.inspect_err(damage::note_doubt)?)
    }

    fn run(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        self.with_statement(sql, |it| it.execute(parameters))
    }

    fn value<T: FromSql>(&self, sql: &str, parameters: impl Params) -> Result<T> {
        self.with_statement(sql, |it| it.query_row(parameters, |row| row.get(0)))
    }

    fn optional<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with_statement(sql, |it| it.query_row(parameters, read).optional())
    }

    fn all<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_statement(sql, |it| it.query_map(parameters, read)?.collect())
    }

    fn last_row(&self) -> Result<RowId> {
        Ok(self.connection.last_insert_rowid().try_into()?)
    }
}

/// Rolls back when it is dropped.
struct Savepoint<'a>(&'a Store);

impl<'a> Savepoint<'a> {
    fn open(store: &'a Store) -> Result<Self> {
        store.run("SAVEPOINT work", []).map(|_| Self(store))
    }
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        // After a full disk, SQLite has rolled back already.
        let _ = self.0.connection.execute_batch("ROLLBACK TO work; RELEASE work");
    }
}
