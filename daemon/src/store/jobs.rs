//! Pushes through REST, as their clients follow them. The work itself is in the queue.

use anyhow::Result;
use rusqlite::Row;

use super::{RowId, Store};
use crate::model::{DAY_MS, Uid};

const KEPT_DAYS: i64 = 30;

pub struct StoredJob {
    pub uid: Uid,
    pub conversation: RowId,
    pub session: String,
    pub created_ms: i64,
    pub done_ms: Option<i64>,
    pub has_pending_turns: bool,
    /// Why the last try failed.
    pub failure: Option<String>,
}

macro_rules! select_jobs {
    ($rest:literal) => {
        concat!(
            "SELECT j.uid, j.conversation, name, created_ms, done_ms,
                 EXISTS (SELECT 1 FROM pending_turns WHERE conversation = j.conversation AND turn <= last_turn) AS is_open, cause
             FROM jobs j JOIN conversations c ON c.id = j.conversation LEFT JOIN retries r ON r.conversation = j.conversation ",
            $rest
        )
    };
}

fn read_job(row: &Row) -> rusqlite::Result<StoredJob> {
    let (uid, conversation, session, created_ms, done_ms, has_pending_turns, failure) =
        row.try_into()?;
    Ok(StoredJob { uid, conversation, session, created_ms, done_ms, has_pending_turns, failure })
}

impl Store {
    pub fn add_job(&self, uid: Uid, conversation: RowId, now_ms: i64) -> Result<()> {
        self.run("DELETE FROM jobs WHERE created_ms < ?", [now_ms - KEPT_DAYS * DAY_MS])?;
        let last_turn = self.last_turn(conversation)?.unwrap_or(0);
        self.run(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, NULL)",
            (uid, conversation, last_turn, now_ms),
        )?;
        self.finish_jobs(conversation, now_ms)
    }

    /// Notes the time on those whose turns have all left the queue.
    pub fn finish_jobs(&self, conversation: RowId, now_ms: i64) -> Result<()> {
        let sql = "UPDATE jobs SET done_ms = ?2 WHERE conversation = ?1 AND done_ms IS NULL
                   AND NOT EXISTS (SELECT 1 FROM pending_turns WHERE conversation = ?1 AND turn <= last_turn)";
        self.run(sql, (conversation, now_ms)).map(drop)
    }

    pub fn job(&self, namespace: &str, uid: Uid) -> Result<Option<StoredJob>> {
        self.optional(select_jobs!("WHERE j.uid = ? AND namespace = ?"), (uid, namespace), read_job)
    }

    pub fn oldest_open_job(&self, namespace: &str) -> Result<Option<StoredJob>> {
        let sql = select_jobs!(
            "WHERE done_ms IS NULL AND namespace = ? AND is_open ORDER BY created_ms LIMIT 1"
        );
        self.optional(sql, [namespace], read_job)
    }
}
