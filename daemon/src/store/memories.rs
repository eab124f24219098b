//! Memories, and where they quote turns.

use anyhow::Result;
use rusqlite::types::FromSqlError;
use rusqlite::{Row, params};

use super::columns::Json;
use super::{RowId, Store};
use crate::model::{Memory, Standing, Uid, Version};

macro_rules! select_memories {
    ($rest:literal) => {
        concat!("SELECT body FROM memories m JOIN versions v ON v.change = m.version ", $rest)
    };
}

fn read_memory(row: &Row) -> rusqlite::Result<Memory> {
    match row.get(0)? {
        Json(Version::Memory(memory)) => Ok(*memory),
        Json(Version::Link(_)) => Err(FromSqlError::InvalidType.into()),
    }
}

impl Store {
    /// Makes the version that `change` logged the memory's latest.
    pub(super) fn put_memory(&self, memory: &Memory, change: RowId) -> Result<RowId> {
        let row = self.value(
            "INSERT INTO memories (uid, version, namespace, project, kind, name, standing, fingerprint)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
             ON CONFLICT (uid) DO UPDATE SET version = ?2, project = ?4, kind = ?5, name = ?6, standing = ?7, fingerprint = ?8
             RETURNING id",
            params![
                memory.uid,
                change,
                memory.namespace,
                memory.project,
                memory.kind(),
                memory.name.as_deref(),
                memory.standing,
                memory.fingerprint(),
            ],
        )?;
        self.run("UPDATE evidence SET is_current = FALSE WHERE memory = ?", [row])?;
        for evidence in &memory.evidence {
            self.run(
                "INSERT OR REPLACE INTO evidence
                 SELECT ?, id, max(instr(CAST(text AS BLOB), CAST(? AS BLOB)) - 1, 0), ? FROM turns WHERE uid = ?",
                (row, &*evidence.quote, memory.standing == Standing::Current, evidence.turn),
            )?;
        }
        Ok(row)
    }

    pub fn memory(&self, row: RowId) -> Result<Option<Memory>> {
        self.optional(select_memories!("WHERE m.id = ?"), [row], read_memory)
    }

    pub fn memory_by_uid(&self, uid: Uid) -> Result<Option<Memory>> {
        self.optional(select_memories!("WHERE m.uid = ?"), [uid], read_memory)
    }

    pub fn memory_row(&self, uid: Uid) -> Result<Option<RowId>> {
        self.optional("SELECT id FROM memories WHERE uid = ?", [uid], |row| row.get(0))
    }

    pub fn memories_between(
        &self,
        namespace: &str,
        (first, last): (Uid, Uid),
    ) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE m.uid BETWEEN ? AND ? AND namespace = ? LIMIT 10"),
            (first, last, namespace),
            read_memory,
        )
    }

    pub fn current_memories_named(&self, namespace: &str, name: &str) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE name = ? AND namespace = ? AND standing = 'current'"),
            (name, namespace),
            read_memory,
        )
    }

    pub fn current_memories_saying(&self, fingerprint: Uid) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE fingerprint = ? AND standing = 'current'"),
            [fingerprint],
            read_memory,
        )
    }

    /// The memories of which any version quotes the turn.
    pub fn memories_quoting(&self, turn: RowId) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE m.id IN (SELECT memory FROM evidence WHERE turn = ?)"),
            [turn],
            read_memory,
        )
    }

    pub fn memory_count(&self, namespace: &str) -> Result<u32> {
        self.value(
            "SELECT count(*) FROM memories WHERE namespace = ? AND standing = 'current'",
            [namespace],
        )
    }

    /// Each turn that the memory quotes or once quoted, and whether it still does.
    pub fn quoted_turns(&self, memory: RowId) -> Result<Vec<(RowId, bool)>> {
        let sql = "SELECT turn, max(is_current) FROM evidence WHERE memory = ? GROUP BY turn";
        self.all(sql, [memory], |row| row.try_into())
    }

    /// Where the turn says something that has since been replaced.
    pub fn outdated_offsets(&self, turn: RowId) -> Result<Vec<u32>> {
        let sql =
            "SELECT start FROM evidence WHERE turn = ? GROUP BY start HAVING NOT max(is_current)";
        self.all(sql, [turn], |row| row.get(0))
    }
}
