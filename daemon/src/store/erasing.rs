//! Erasing versions, tombstones, and carrying an erasure into the snapshots.

use std::path::Path;

use anyhow::Result;
use rusqlite::Row;

use super::Store;
use crate::model::{Tombstone, Uid, Version};

impl Store {
    pub fn note_erasure(&self, record: Uid) -> Result<()> {
        self.run("INSERT OR IGNORE INTO erasures VALUES (?)", [record]).map(drop)
    }

    pub fn has_erasures(&self) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM erasures)", [])
    }

    pub fn clear_erasures(&self) -> Result<()> {
        self.run("DELETE FROM erasures", []).map(drop)
    }

    /// Goes up with each transaction that erases.
    pub fn erasure_count(&self) -> Result<i64> {
        Ok(self.setting("erasures")?.unwrap_or(0))
    }

    pub fn count_erasure(&self) -> Result<()> {
        self.set_setting("erasures", self.erasure_count()? + 1)
    }

    pub fn tombstone(&self, uid: Uid) -> Result<Option<Tombstone>> {
        self.optional("SELECT fingerprint FROM tombstones WHERE uid = ?", [uid], |row| {
            Ok(Tombstone { uid, fingerprint: row.get(0)? })
        })
    }

    /// Leaves this snapshot with no more of the erased records than the live store has.
    pub fn take_erasures_from(&self, live: &Path) -> Result<()> {
        self.run("ATTACH ? AS live", [live.to_string_lossy()])?;
        self.atomically(|| {
            Ok(self.connection.execute_batch(
                "DELETE FROM main.turns WHERE uid IN live.erasures AND uid NOT IN (SELECT uid FROM live.turns);
                 UPDATE main.turns AS t SET text = (SELECT text FROM live.turns WHERE uid = t.uid) WHERE uid IN live.erasures;
                 DELETE FROM main.mirror_files;
                 DELETE FROM main.links WHERE uid IN live.erasures;
                 DELETE FROM main.memories WHERE uid IN live.erasures AND uid NOT IN (SELECT uid FROM live.memories);
                 CREATE TEMP TABLE kept (id INTEGER PRIMARY KEY, body);
                 INSERT INTO kept SELECT c.id, v.body FROM main.changes c
                     LEFT JOIN live.changes l USING (uid) LEFT JOIN live.versions v ON v.change = l.id
                     WHERE c.record IN live.erasures;
                 DELETE FROM main.memories WHERE version IN (SELECT id FROM kept WHERE body IS NULL);
                 DELETE FROM main.versions WHERE change IN (SELECT id FROM kept WHERE body IS NULL);
                 UPDATE main.versions SET body = kept.body FROM kept WHERE change = kept.id;
                 INSERT OR IGNORE INTO main.tombstones SELECT * FROM live.tombstones;",
            )?)
        })
    }

    pub fn erase_version(&self, change: Uid) -> Result<()> {
        self.run(
            "DELETE FROM versions WHERE change = (SELECT id FROM changes WHERE uid = ?)",
            [change],
        )
        .map(drop)
    }

    pub fn erase_versions(&self, record: Uid) -> Result<()> {
        self.run(
            "DELETE FROM versions WHERE change IN (SELECT id FROM changes WHERE record = ?)",
            [record],
        )
        .map(drop)
    }

    /// The removed links that have one of these names or uids as an end. They are still in the log, and a name can say a lot.
    pub fn removed_links_naming(&self, names: &[String]) -> Result<Vec<Uid>> {
        self.all(
            "SELECT DISTINCT record FROM changes JOIN versions ON change = id
             WHERE record IN (SELECT record FROM changes WHERE subject = 'link' AND action = 'remove')
                 AND record NOT IN (SELECT uid FROM links)
                 AND (body ->> '$.link.source.name' IN (SELECT value FROM json_each(?1))
                     OR body ->> '$.link.target.name' IN (SELECT value FROM json_each(?1))
                     OR body ->> '$.link.source.memory' IN (SELECT value FROM json_each(?1))
                     OR body ->> '$.link.target.memory' IN (SELECT value FROM json_each(?1)))",
            [serde_json::to_string(names)?],
            |row| row.get(0),
        )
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
