//! What capture and injection remember about each conversation.

use anyhow::Result;
use rusqlite::{Row, params};

use super::{RowId, Store};
use crate::model::{Role, Uid, named_enum};

named_enum!(
    /// Where capture saw a message.
    Source { Payload = "payload", Transcript = "transcript" }
);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    pub conversation: RowId,
    /// Where the conversation began.
    pub folder: String,
    pub path: Option<String>,
    pub read_bytes: i64,
    pub read_check: i64,
    pub last_hook_ms: i64,
    /// The host has finished a reply, so the file should hold messages.
    pub has_stopped: bool,
    /// The host has said that the conversation is over.
    pub has_ended: bool,
    /// `None` until the file has shown something.
    pub is_understood: Option<bool>,
    /// It is one of memd's own LLM runs.
    pub is_internal: bool,
    /// For each `Source`: its latest prompt was off the record, and so are the replies to that.
    pub is_off_record: [bool; 2],
    /// The namespace of the last mapped folder that it was in.
    pub wall: Option<String>,
}

fn read_transcript(row: &Row) -> rusqlite::Result<Transcript> {
    Ok(Transcript {
        conversation: row.get(0)?,
        folder: row.get(1)?,
        path: row.get(2)?,
        read_bytes: row.get(3)?,
        read_check: row.get(4)?,
        last_hook_ms: row.get(5)?,
        has_stopped: row.get(6)?,
        is_understood: row.get(7)?,
        is_internal: row.get(8)?,
        is_off_record: [row.get(9)?, row.get(10)?],
        has_ended: row.get(11)?,
        wall: row.get(12)?,
    })
}

impl Store {
    pub fn transcript(&self, conversation: RowId) -> Result<Option<Transcript>> {
        self.optional(
            "SELECT * FROM transcripts WHERE conversation = ?",
            [conversation],
            read_transcript,
        )
    }

    pub fn conversation_folder(&self, conversation: Uid) -> Result<Option<String>> {
        let sql =
            "SELECT folder FROM transcripts JOIN conversations ON id = conversation WHERE uid = ?";
        self.optional(sql, [conversation], |row| row.get(0))
    }

    /// The namespaces that have a part of the conversation, in the order that it entered them.
    pub fn namespaces_holding(&self, host: &str, name: &str) -> Result<Vec<String>> {
        self.all(
            "SELECT namespace FROM conversations WHERE name = ? AND host = ? ORDER BY id",
            (name, host),
            |row| row.get(0),
        )
    }

    /// The conversations whose transcripts may hold more: recent ones, and those we could not read.
    pub fn unfinished_transcripts(&self, since_ms: i64) -> Result<Vec<RowId>> {
        let sql =
            "SELECT conversation FROM transcripts WHERE last_hook_ms >= ? OR NOT is_understood";
        self.all(sql, [since_ms], |row| row.get(0))
    }

    pub fn latest_transcript(
        &self,
        host: &str,
        must_have_stopped: bool,
    ) -> Result<Option<Transcript>> {
        self.optional(
            "SELECT t.* FROM transcripts t CROSS JOIN conversations c ON c.id = t.conversation
             WHERE host = ? AND has_stopped >= ? ORDER BY last_hook_ms DESC LIMIT 1",
            (host, must_have_stopped),
            read_transcript,
        )
    }

    pub fn put_transcript(&self, it: &Transcript) -> Result<()> {
        self.run(
            "INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                it.conversation,
                it.folder,
                it.path,
                it.read_bytes,
                it.read_check,
                it.last_hook_ms,
                it.has_stopped,
                it.is_understood,
                it.is_internal,
                it.is_off_record[0],
                it.is_off_record[1],
                it.has_ended,
                it.wall,
            ],
        )
        .map(drop)
    }

    /// The turn that a message became, by its sighting or its own uid: its row, its uid and its conversation.
    pub fn sighted_turn(&self, sighting: Uid, uid: Uid) -> Result<Option<(RowId, Uid, RowId)>> {
        self.optional(
            "SELECT id, uid, conversation FROM turns WHERE id = (SELECT turn FROM sightings WHERE uid = ?) OR uid = ?",
            [sighting, uid],
            |row| row.try_into(),
        )
    }

    pub fn add_sighting(&self, message: Uid, turn: RowId, source: Source) -> Result<()> {
        self.run("INSERT OR IGNORE INTO sightings VALUES (?, ?, ?)", (message, turn, source))
            .map(drop)
    }

    pub fn sightings_of(&self, turn: RowId) -> Result<Vec<Uid>> {
        self.all("SELECT uid FROM sightings WHERE turn = ?", [turn], |row| row.get(0))
    }

    /// Of the conversation's last turns in this role, those that `source` has not shown yet, latest first.
    pub fn turns_unseen_in(
        &self,
        source: Source,
        conversation: RowId,
        role: Role,
    ) -> Result<Vec<(RowId, String)>> {
        self.all(
            "SELECT id, text FROM turns t
             WHERE id IN (SELECT id FROM turns WHERE conversation = ? ORDER BY id DESC LIMIT 200) AND role = ?
                 AND NOT EXISTS (SELECT 1 FROM sightings WHERE turn = t.id AND source = ?)
             ORDER BY id DESC",
            (conversation, role, source),
            |row| row.try_into(),
        )
    }

    /// Each record in the conversation's context, and the tokens that it took.
    pub fn injections(&self, conversation: Uid) -> Result<Vec<(Uid, u32)>> {
        self.all(
            "SELECT record, tokens FROM injections WHERE conversation = ? AND tokens IS NOT NULL",
            [conversation],
            |row| row.try_into(),
        )
    }

    pub fn add_injection(&self, conversation: Uid, record: Uid, tokens: Option<u32>) -> Result<()> {
        self.run(
            "INSERT INTO injections VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET tokens = ifnull(tokens, ?3)",
            (conversation, record, tokens),
        )
        .map(drop)
    }

    pub fn clear_injections(&self, conversation: Uid) -> Result<()> {
        self.run("UPDATE injections SET tokens = NULL WHERE conversation = ?", [conversation])
            .map(drop)
    }

    /// The conversations that have ever been given the record.
    pub fn conversations_given(&self, record: Uid) -> Result<Vec<(RowId, Uid)>> {
        let sql = "SELECT id, uid FROM injections JOIN conversations ON uid = conversation WHERE record = ?";
        self.all(sql, [record], |row| row.try_into())
    }

    /// When the present pause began, if capture is paused.
    pub fn paused_since(&self) -> Result<Option<i64>> {
        self.optional("SELECT from_ms FROM pauses WHERE until_ms IS NULL", [], |row| row.get(0))
    }

    /// A clock that is set back must not lead out of the present pause.
    pub fn stretch_pause(&self, now_ms: i64) -> Result<()> {
        let sql = "UPDATE pauses SET from_ms = ?1 WHERE until_ms IS NULL AND from_ms > ?1";
        self.run(sql, [now_ms]).map(drop)
    }

    /// When each began and ended.
    pub fn pauses(&self) -> Result<Vec<(i64, Option<i64>)>> {
        self.all("SELECT from_ms, until_ms FROM pauses", [], |row| row.try_into())
    }

    pub fn put_pause(&self, pause: (i64, Option<i64>)) -> Result<()> {
        self.run("DELETE FROM pauses WHERE from_ms = ?", [pause.0])?;
        self.run("INSERT INTO pauses VALUES (?, ?)", pause).map(drop)
    }

    pub fn set_paused(&self, is_paused: bool, now_ms: i64) -> Result<()> {
        let sql = match (is_paused, self.paused_since()?) {
            (true, None) => "INSERT INTO pauses VALUES (?, NULL)",
            (false, Some(_)) => "UPDATE pauses SET until_ms = ? WHERE until_ms IS NULL",
            _ => return Ok(()),
        };
        self.run(sql, [now_ms]).map(drop)
    }

    pub fn was_paused_at(&self, time_ms: i64) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM pauses WHERE from_ms <= ?1 AND ifnull(?1 < until_ms, TRUE))";
        self.value(sql, [time_ms])
    }
}
