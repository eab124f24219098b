//! Reading the AGY Memory Engine's files. Their versions differ in tables and columns, so each is probed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use tempfile::TempDir;

/// A row, by column. One that is missing or NULL reads as empty.
pub struct AgyRow(HashMap<String, String>);

impl AgyRow {
    pub fn get(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }
}

/// A copy, since even reading a database in WAL mode writes beside it.
pub struct AgyFile {
    connection: Connection,
    _folder: TempDir,
}

impl AgyFile {
    pub fn open(file: &Path) -> Result<Self> {
        let open = || {
            let folder = tempfile::tempdir()?;
            let (real, copy) = (file.canonicalize()?, folder.path().join("agy.db"));
            for ending in ["", "-wal", "-journal"] {
                let with_ending = |file: &Path| format!("{}{ending}", file.display());
                if ending.is_empty() || Path::new(&with_ending(&real)).exists() {
                    std::io::copy(
                        &mut fs::File::open(with_ending(&real))?,
                        &mut fs::File::create(with_ending(&copy))?,
                    )?;
                }
            }
            let connection = Connection::open(copy)?;
            connection.table_exists(None::<&str>, "memories")?;
            anyhow::Ok(Self { connection, _folder: folder })
        };
        open().with_context(|| format!("can't read {}", file.display()))
    }

    /// `None` if it has no such table.
    pub fn rows(&self, table: &'static str) -> Result<Option<Vec<AgyRow>>> {
        if !self.connection.table_exists(None::<&str>, table)? {
            return Ok(None);
        }
        let mut statement =
            self.connection.prepare(&format!("SELECT * FROM {table} ORDER BY rowid"))?;
        let columns: Vec<String> = statement.column_names().map(String::from).collect();
        let rows = statement.query_map([], |row| {
            let text = |at: usize| match row.get_ref(at) {
                Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => {
                    String::from_utf8_lossy(bytes).into_owned()
                }
                Ok(ValueRef::Integer(number)) => number.to_string(),
                _ => String::new(),
            };
            Ok(AgyRow(
                columns.iter().enumerate().map(|(at, name)| (name.clone(), text(at))).collect(),
            ))
        })?;
        Ok(Some(rows.collect::<Result<_, _>>()?))
    }
}
