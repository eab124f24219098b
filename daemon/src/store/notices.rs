//! The Telegram messages that wait to be sent.

use anyhow::Result;

use super::{RowId, Store};
use crate::model::Uid;

#[derive(Clone, Debug)]
pub struct Notice {
    pub row: RowId,
    pub batch: Uid,
    pub namespace: String,
    pub chat: String,
    pub failures: u32,
    pub due_ms: i64,
}

impl Store {
    pub fn add_notice(&self, batch: Uid, namespace: &str, chat: &str, now_ms: i64) -> Result<()> {
        self.run(
            "INSERT INTO notices VALUES (NULL, ?, ?, ?, 0, ?)",
            (batch, namespace, chat, now_ms),
        )
        .map(drop)
    }

    /// Of each chat's oldest, the one that is due first.
    pub fn next_notice(&self) -> Result<Option<Notice>> {
        let sql = "SELECT * FROM notices WHERE id IN (SELECT min(id) FROM notices GROUP BY chat) ORDER BY due_ms LIMIT 1";
        self.optional(sql, [], |row| {
            let (row, batch, namespace, chat, failures, due_ms) = row.try_into()?;
            Ok(Notice { row, batch, namespace, chat, failures, due_ms })
        })
    }

    pub fn put_off_notice(&self, row: RowId, due_ms: i64) -> Result<()> {
        self.run(
            "UPDATE notices SET failures = failures + 1, due_ms = ? WHERE id = ?",
            (due_ms, row),
        )
        .map(drop)
    }

    pub fn remove_notice(&self, row: RowId) -> Result<()> {
        self.run("DELETE FROM notices WHERE id = ?", [row]).map(drop)
    }
}
