//! The change log, its versions, and tombstones.

use anyhow::{Context, Result};
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::{RowId, Store};
use crate::model::{Action, Change, Subject, Tombstone, Uid, Version};

/// How far a follower of the store has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub turn: RowId,
    pub change: RowId,
}

macro_rules! select_changes {
    ($rest:literal) => {
        concat!(
            "SELECT uid, device, sequence, clock, subject, record, parent, batch, action, actor, reason, body, id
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
        let Change {
            uid,
            device,
            sequence,
            clock,
            subject,
            record,
            parent,
            batch,
            action,
            actor,
            reason,
        } = change;
        self.run(
            "INSERT INTO changes (uid, device, sequence, clock, subject, record, parent, batch, action, actor, reason)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![uid, device, sequence, clock, subject, record, parent, batch, action, actor, reason],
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

    pub fn erase_versions(&self, record: Uid) -> Result<()> {
        self.run(
            "DELETE FROM versions WHERE change IN (SELECT id FROM changes WHERE record = ?)",
            [record],
        )
        .map(drop)
    }

    /// A link that waited for a name leaves it in the log, and a name can say a lot.
    pub fn erase_removed_links_naming(&self, name: &str) -> Result<()> {
        let sql = "DELETE FROM versions
                   WHERE change IN (SELECT id FROM changes WHERE subject = 'link' AND record NOT IN (SELECT uid FROM links))
                       AND ? IN (body ->> '$.link.source.name', body ->> '$.link.target.name')";
        self.run(sql, [name]).map(drop)
    }

    pub fn rewrite_version(&self, change: Uid, version: &Version) -> Result<()> {
        let sql =
            "UPDATE versions SET body = ? WHERE change = (SELECT id FROM changes WHERE uid = ?)";
        self.run(sql, (serde_json::to_string(version)?, change)).map(drop)
    }

    pub fn add_tombstone(&self, tombstone: &Tombstone) -> Result<()> {
        let sql = "INSERT INTO tombstones VALUES (?1, ?2) ON CONFLICT DO UPDATE SET fingerprint = ifnull(fingerprint, ?2)";
        self.run(sql, (tombstone.uid, tombstone.fingerprint)).map(drop)
    }

    pub fn is_forgotten(&self, uid: Uid, fingerprint: Option<Uid>) -> Result<bool> {
        self.value(
            "SELECT EXISTS (SELECT 1 FROM tombstones WHERE uid = ? OR fingerprint = ?)",
            (uid, fingerprint),
        )
    }

    /// The text may be stored again; the old record stays forgotten.
    pub fn lift_tombstones(&self, fingerprint: Uid) -> Result<()> {
        self.run("UPDATE tombstones SET fingerprint = NULL WHERE fingerprint = ?", [fingerprint])
            .map(drop)
    }

    /// False if there was none.
    pub fn remove_tombstone(&self, uid: Uid) -> Result<bool> {
        Ok(self.run("DELETE FROM tombstones WHERE uid = ?", [uid])? > 0)
    }

    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        let read = |row: &Row| Ok(Tombstone { uid: row.get(0)?, fingerprint: row.get(1)? });
        self.all("SELECT uid, fingerprint FROM tombstones ORDER BY uid", [], read)
    }
}
