//! Turns that wait to be distilled.

use anyhow::Result;
use rusqlite::Row;

use super::turns::{read_turn, select_turns};
use super::{RowId, Store, StoredTurn};

/// A conversation with pending turns.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub conversation: RowId,
    pub first_queued_ms: i64,
    pub last_queued_ms: i64,
    pub last_turn: RowId,
    pub turns: u32,
    pub namespace: String,
    /// When its latest pending turn was said, or 0 if it was imported.
    pub said_ms: i64,
    pub retry: Option<Retry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    pub failures: u32,
    pub first_failure_ms: i64,
    pub last_failure_ms: i64,
    pub retry_ms: i64,
    pub cause: String,
}

fn read_waiting(row: &Row) -> rusqlite::Result<Waiting> {
    let read_retry = |failures| -> rusqlite::Result<_> {
        Ok(Retry {
            failures,
            first_failure_ms: row.get(5)?,
            last_failure_ms: row.get(6)?,
            retry_ms: row.get(7)?,
            cause: row.get(8)?,
        })
    };
    Ok(Waiting {
        conversation: row.get(0)?,
        first_queued_ms: row.get(1)?,
        last_queued_ms: row.get(2)?,
        last_turn: row.get(3)?,
        namespace: row.get(9)?,
        said_ms: row.get(10)?,
        turns: row.get(11)?,
        retry: row.get::<_, Option<u32>>(4)?.map(read_retry).transpose()?,
    })
}

impl Store {
    pub fn enqueue(&self, turn: RowId, conversation: RowId, now_ms: i64) -> Result<()> {
        self.run(
            "INSERT OR IGNORE INTO pending_turns VALUES (?, ?, ?)",
            (turn, conversation, now_ms),
        )
        .map(drop)
    }

    /// Its pending turns no longer wait for a quiet spell.
    pub fn make_due(&self, conversation: RowId) -> Result<()> {
        self.run("UPDATE pending_turns SET queued_ms = 0 WHERE conversation = ?", [conversation])
            .map(drop)
    }

    /// False if the turn was not pending.
    pub fn dequeue(&self, turn: RowId) -> Result<bool> {
        Ok(self.run("DELETE FROM pending_turns WHERE turn = ?", [turn])? > 0)
    }

    pub fn waiting(&self) -> Result<Vec<Waiting>> {
        self.all(
            "SELECT p.conversation, first_ms, last_ms, turn, failures, first_failure_ms, last_failure_ms, retry_ms, cause,
                 namespace, iif(host = 'import', 0, time_ms), count
             FROM (SELECT conversation, min(queued_ms) AS first_ms, max(queued_ms) AS last_ms, max(turn) AS turn, count(*) AS count
                 FROM pending_turns GROUP BY conversation) p
                 LEFT JOIN retries USING (conversation) JOIN conversations c ON c.id = p.conversation JOIN turns t ON t.id = turn",
            [],
            read_waiting,
        )
    }

    /// The conversation's oldest pending turns, up to and including `last`.
    pub fn pending_turns(
        &self,
        conversation: RowId,
        last: RowId,
        count: u32,
    ) -> Result<Vec<StoredTurn>> {
        let sql = select_turns!(
            "WHERE t.id IN (SELECT turn FROM pending_turns WHERE conversation = ? AND turn <= ? ORDER BY turn LIMIT ?)
             ORDER BY t.id"
        );
        self.all(sql, (conversation, last, count), read_turn)
    }

    pub fn pending_count(&self, namespace: &str) -> Result<u32> {
        self.value("SELECT count(*) FROM pending_turns JOIN conversations ON id = conversation WHERE namespace = ?", [namespace])
    }

    pub fn set_retry(&self, conversation: RowId, retry: Option<&Retry>) -> Result<()> {
        match retry {
            None => self.run("DELETE FROM retries WHERE conversation = ?", [conversation]),
            Some(Retry { failures, first_failure_ms, last_failure_ms, retry_ms, cause }) => self
                .run(
                    "INSERT OR REPLACE INTO retries VALUES (?, ?, ?, ?, ?, ?)",
                    (conversation, failures, first_failure_ms, last_failure_ms, retry_ms, cause),
                ),
        }
        .map(drop)
    }

    /// When the longest run of failures began, and its latest cause.
    pub fn longest_failure(&self) -> Result<Option<(i64, String)>> {
        let sql = "SELECT first_failure_ms, cause FROM retries
                   WHERE conversation IN (SELECT conversation FROM pending_turns) ORDER BY first_failure_ms LIMIT 1";
        self.optional(sql, [], |row| row.try_into())
    }
}
