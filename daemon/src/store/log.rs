//! The change log and its versions.

use anyhow::{Context, Result, ensure};
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::{RowId, Store};
use crate::model::{Action, Change, Memory, Subject, Uid, Version};

/// How far a follower of the store has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub turn: RowId,
    pub change: RowId,
}

macro_rules! select_changes {
    ($rest:literal) => {
        concat!(
            "SELECT uid, device, sequence, clock, subject, record, parent, batch, action, actor, reason, body, id,
                    step, namespace, project, time_ms
             FROM changes LEFT JOIN versions ON change = id ",
            $rest
        )
    };
}

fn read_change(row: &Row) -> rusqlite::Result<(Change, Option<Version>)> {
    let change = Change {
        uid: row.get(0)?,
        device: row.get(1)?,
        sequence: row.get(2)?,
        clock: row.get(3)?,
        subject: row.get(4)?,
        record: row.get(5)?,
        parent: row.get(6)?,
        batch: row.get(7)?,
        action: row.get(8)?,
        actor: row.get(9)?,
        reason: row.get(10)?,
        step: row.get(13)?,
        namespace: row.get(14)?,
        project: row.get(15)?,
        time_ms: row.get(16)?,
    };
    Ok((change, row.get::<_, Option<Json<_>>>(11)?.map(|version| version.0)))
}

impl Store {
    pub fn device(&self) -> Result<Uid> {
        self.setting("device")?.context("the store has no device id")
    }

    /// The device's last sequence number, and the last clock of any device.
    pub fn log_position(&self, device: Uid) -> Result<(i64, i64)> {
        Ok((
            self.value("SELECT ifnull(max(sequence), 0) FROM changes WHERE device = ?", [device])?,
            self.value("SELECT ifnull(max(clock), 0) FROM changes", [])?,
        ))
    }

    pub fn has_change(&self, uid: Uid) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM changes WHERE uid = ?)", [uid])
    }

    /// The uid of the record's latest change.
    pub fn latest_change(&self, record: Uid) -> Result<Option<Uid>> {
        let sql =
            "SELECT uid FROM changes WHERE record = ? ORDER BY clock DESC, device DESC LIMIT 1";
        self.optional(sql, [record], |row| row.get(0))
    }

    /// Logs a change and, if it is its record's latest, makes the tables agree with it.
    pub fn apply_change(&self, change: &Change, version: Option<&Version>) -> Result<()> {
        let Change { uid, subject, record, action, .. } = change;
        let counts = 0..i64::MAX / 2;
        ensure!(
            counts.contains(&change.clock) && counts.contains(&change.sequence),
            "a change's clock or sequence is out of range"
        );
        self.run(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                uid,
                change.device,
                change.sequence,
                change.clock,
                subject,
                record,
                change.parent,
                change.batch,
                action,
                change.actor,
                change.reason,
                change.step,
                change.namespace,
                change.project,
                change.time_ms,
            ],
        )?;
        let id = self.last_row()?;
        if let Some(version) = version {
            self.run("INSERT INTO versions VALUES (?, ?)", (id, serde_json::to_string(version)?))?;
        }
        let is_latest = self.latest_change(*record)? == Some(*uid);
        let row_of = |sql| self.optional(sql, [record], |row| row.get::<_, RowId>(0));
        let row = match (version, subject, action) {
            (Some(Version::Memory(memory)), ..) if is_latest => Some(self.put_memory(memory, id)?),
            (Some(Version::Link(link)), ..) if is_latest => Some(self.put_link(link, id)?),
            (None, Subject::Turn, Action::Dispute | Action::Reinstate) if is_latest => self
                .optional(
                    "UPDATE turns SET is_wrong = ? WHERE uid = ? RETURNING id",
                    (*action == Action::Dispute, record),
                    |row| row.get(0),
                )?,
            (None, Subject::Turn, _) => row_of("SELECT id FROM turns WHERE uid = ?")?,
            (None, Subject::Memory, Action::Forget) => {
                row_of("DELETE FROM memories WHERE uid = ? RETURNING id")?
            }
            (None, Subject::Link, Action::Remove | Action::Forget) if is_latest => {
                row_of("DELETE FROM links WHERE uid = ? RETURNING id")?
            }
            _ => None,
        };
        self.run("UPDATE changes SET record_id = ? WHERE id = ?", (row, id)).map(drop)
    }

    pub fn history(&self, record: Uid) -> Result<Vec<(Change, Option<Version>)>> {
        self.all(select_changes!("WHERE record = ? ORDER BY clock, device"), [record], read_change)
    }

    pub fn version(&self, change: Uid) -> Result<Option<Version>> {
        Ok(self
            .optional(select_changes!("WHERE uid = ?"), [change], read_change)?
            .and_then(|(_, version)| version))
    }

    /// Each version of the memory that has not been erased, oldest first, under its change.
    pub fn versions_of(&self, memory: Uid) -> Result<Vec<(Uid, Memory)>> {
        let history = self.history(memory)?.into_iter();
        Ok(history
            .filter_map(|(change, version)| Some((change.uid, version?.into_memory()?)))
            .collect())
    }

    /// The changes of the steps and batches whose uid is in this range, oldest first.
    pub fn changes_under(
        &self,
        namespace: &str,
        (first, last): (Uid, Uid),
    ) -> Result<Vec<(Change, Option<Version>)>> {
        let sql = select_changes!(
            "WHERE (step BETWEEN ?1 AND ?2 OR batch BETWEEN ?1 AND ?2) AND namespace = ?3 ORDER BY clock, device"
        );
        self.all(sql, (first, last, namespace), read_change)
    }

    /// Shows `visit` the namespace's changes without their versions, latest first, for as long as it says true.
    pub fn visit_changes(
        &self,
        namespace: &str,
        in_reason: &str,
        mut visit: impl FnMut(Change) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(
            "SELECT uid, device, sequence, clock, subject, record, parent, batch, action, actor, reason, NULL, id,
                    step, namespace, project, time_ms
             FROM changes WHERE namespace = ? AND instr(reason, ?) ORDER BY clock DESC",
        )?;
        for change in statement.query_map([namespace, in_reason], read_change)? {
            if !visit(change?.0)? {
                break;
            }
        }
        Ok(())
    }

    pub fn namespaces(&self) -> Result<Vec<String>> {
        self.all(
            "SELECT namespace FROM conversations UNION SELECT namespace FROM memories",
            [],
            |row| row.get(0),
        )
    }

    /// Just after the latest turn and change.
    pub fn end(&self) -> Result<Cursor> {
        let last = |table| {
            self.value(
                "SELECT ifnull((SELECT seq FROM sqlite_sequence WHERE name = ?), 0)",
                [table],
            )
        };
        Ok(Cursor { turn: last("turns")?, change: last("changes")? })
    }

    /// The next changes in the order they were stored, each with its id.
    pub fn changes_after(
        &self,
        id: RowId,
        count: u32,
    ) -> Result<Vec<(RowId, Change, Option<Version>)>> {
        self.all(select_changes!("WHERE id > ? ORDER BY id LIMIT ?"), (id, count), |row| {
            let (change, version) = read_change(row)?;
            Ok((row.get(12)?, change, version))
        })
    }

    /// The namespace's records that have changed after `id`.
    pub fn records_changed_after(&self, namespace: &str, id: RowId) -> Result<Vec<Uid>> {
        self.all(
            "SELECT DISTINCT record FROM changes NOT INDEXED WHERE id > ? AND namespace = ?",
            (id, namespace),
            |row| row.get(0),
        )
    }

    /// The rows that changes after `id` have touched, each under the id of its last change.
    pub fn rows_changed_after(
        &self,
        id: RowId,
        count: u32,
    ) -> Result<Vec<(RowId, Subject, RowId)>> {
        self.all(
            "SELECT id, subject, record_id FROM changes c
             WHERE id > ? AND record_id IS NOT NULL AND NOT EXISTS (
                 SELECT 1 FROM changes WHERE record = c.record AND id > c.id AND record_id = c.record_id)
             ORDER BY id LIMIT ?",
            (id, count),
            |row| row.try_into(),
        )
    }

    /// Tells this store at `cursor` from another store, or from a restored copy that went another way.
    pub fn landmark(&self, cursor: Cursor) -> Result<String> {
        self.value(
            "SELECT concat_ws('/', (SELECT hex(value) FROM meta WHERE key = 'device'),
                 (SELECT hex(uid) FROM turns WHERE id <= ? ORDER BY id DESC LIMIT 1),
                 (SELECT hex(uid) FROM changes WHERE id = ?))",
            (cursor.turn, cursor.change),
        )
    }
}
