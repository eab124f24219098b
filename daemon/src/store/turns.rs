//! Conversations and their turns.

use anyhow::Result;
use memd_proto::redact::Redacted;
use rusqlite::{Row, params};

use super::columns::{Json, optional_text};
use super::{RowId, Store};
use crate::model::{Conversation, Moment, ToolCall, Turn, Uid};

#[derive(Clone, Debug)]
pub struct StoredTurn {
    pub row: RowId,
    pub conversation_row: RowId,
    pub namespace: String,
    pub turn: Turn,
}

macro_rules! select_turns {
    ($rest:literal) => {
        concat!(
            "SELECT t.id, c.id, c.namespace, t.uid, c.uid, ref, role, speaker, time_ms, offset_seconds, machine,
                    project, branch, is_echo, tools, text, is_wrong
             FROM turns t JOIN conversations c ON c.id = t.conversation ",
            $rest
        )
    };
}
pub(super) use select_turns;

pub(super) fn read_turn(row: &Row) -> rusqlite::Result<StoredTurn> {
    let turn = Turn {
        uid: row.get(3)?,
        conversation: row.get(4)?,
        reference: optional_text(row, 5)?,
        role: row.get(6)?,
        speaker: optional_text(row, 7)?,
        time: Moment { ms: row.get(8)?, offset_seconds: row.get(9)? },
        machine: row.get(10)?,
        project: row.get(11)?,
        branch: row.get(12)?,
        is_echo: row.get(13)?,
        tools: row.get::<_, Option<Json<_>>>(14)?.map(|tools| tools.0).unwrap_or_default(),
        text: Redacted::trusted(row.get(15)?),
        is_wrong: row.get(16)?,
    };
    Ok(StoredTurn { row: row.get(0)?, conversation_row: row.get(1)?, namespace: row.get(2)?, turn })
}

fn read_conversation(row: &Row) -> rusqlite::Result<Conversation> {
    Ok(Conversation {
        uid: row.get(0)?,
        namespace: row.get(1)?,
        host: row.get(2)?,
        name: Redacted::trusted(row.get(3)?),
    })
}

fn tools_json(tools: &[ToolCall]) -> Result<Option<String>> {
    Ok((!tools.is_empty()).then(|| serde_json::to_string(tools)).transpose()?)
}

impl Store {
    pub fn conversation_row(&self, uid: Uid) -> Result<Option<RowId>> {
        self.optional("SELECT id FROM conversations WHERE uid = ?", [uid], |row| row.get(0))
    }

    pub fn conversation(&self, row: RowId) -> Result<Option<Conversation>> {
        self.optional(
            "SELECT uid, namespace, host, name FROM conversations WHERE id = ?",
            [row],
            read_conversation,
        )
    }

    pub fn conversations_with_turns(&self) -> Result<Vec<Conversation>> {
        let sql = "SELECT uid, namespace, host, name FROM conversations c
                   WHERE EXISTS (SELECT 1 FROM turns WHERE conversation = c.id) ORDER BY id";
        self.all(sql, [], read_conversation)
    }

    pub fn ensure_conversation(&self, conversation: &Conversation) -> Result<RowId> {
        if let Some(row) = self.conversation_row(conversation.uid)? {
            return Ok(row);
        }
        let Conversation { uid, namespace, host, name } = conversation;
        self.run(
            "INSERT INTO conversations (uid, namespace, host, name) VALUES (?, ?, ?, ?)",
            (uid, namespace, host, &**name),
        )?;
        self.last_row()
    }

    pub fn conversation_chat(&self, row: RowId) -> Result<Option<String>> {
        self.value("SELECT chat FROM conversations WHERE id = ?", [row])
    }

    pub fn set_conversation_chat(&self, row: RowId, chat: &str) -> Result<()> {
        self.run("UPDATE conversations SET chat = ? WHERE id = ?", (chat, row)).map(drop)
    }

    /// `None` if the turn is there already.
    pub fn insert_turn(&self, conversation: RowId, turn: &Turn) -> Result<Option<RowId>> {
        let inserted = self.run(
            "INSERT INTO turns (uid, conversation, ref, role, speaker, time_ms, offset_seconds, machine, project,
                                branch, is_echo, tools, text, is_wrong)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                turn.uid,
                conversation,
                turn.reference.as_deref(),
                turn.role,
                turn.speaker.as_deref(),
                turn.time.ms,
                turn.time.offset_seconds,
                turn.machine,
                turn.project,
                turn.branch,
                turn.is_echo,
                tools_json(&turn.tools)?,
                &*turn.text,
                turn.is_wrong,
            ],
        )?;
        let row = (inserted > 0).then(|| self.last_row()).transpose()?;
        if let Some((project, branch)) = turn.project.zip(turn.branch.as_deref()) {
            self.note_branch(project, branch, turn.time.ms)?;
        }
        Ok(row)
    }

    pub fn set_turn_tools(&self, turn: RowId, tools: &[ToolCall]) -> Result<()> {
        self.run("UPDATE turns SET tools = ? WHERE id = ?", (tools_json(tools)?, turn)).map(drop)
    }

    pub fn set_turn_text(&self, turn: RowId, text: &Redacted) -> Result<()> {
        self.run("UPDATE turns SET text = ? WHERE id = ?", (&**text, turn)).map(drop)
    }

    pub fn delete_turn(&self, turn: RowId) -> Result<()> {
        self.run("DELETE FROM turns WHERE id = ?", [turn]).map(drop)
    }

    /// Returns how many went. One that waits for an LLM is spared if `spares_pending`.
    pub fn delete_turns_before(&self, time_ms: i64, spares_pending: bool) -> Result<usize> {
        macro_rules! old {
            ($start:literal) => {
                concat!($start, " FROM turns WHERE time_ms < ? AND NOT (? AND id IN (SELECT turn FROM pending_turns))")
            };
        }
        self.run(old!("INSERT OR IGNORE INTO erasures SELECT uid"), (time_ms, spares_pending))?;
        self.run(old!("DELETE"), (time_ms, spares_pending))
    }

    /// Of a host's turns in one place, those before the latest `kept`.
    pub fn turns_beyond(
        &self,
        namespace: &str,
        host: &str,
        project: Option<Uid>,
        kept: u32,
        spares_pending: bool,
    ) -> Result<Vec<StoredTurn>> {
        let sql = select_turns!(
            "WHERE t.id IN (SELECT t.id FROM conversations c CROSS JOIN turns t ON t.conversation = c.id
                 WHERE namespace = ? AND host = ? AND project IS ? ORDER BY t.id DESC LIMIT -1 OFFSET ?)
             AND NOT (? AND t.id IN (SELECT turn FROM pending_turns))"
        );
        self.all(sql, (namespace, host, project, kept, spares_pending), read_turn)
    }

    /// By the start of its uid, or by its host's or imported file's id for it.
    pub fn conversations_called(&self, namespace: &str, id: &str) -> Result<Vec<(RowId, Uid)>> {
        let (first, last) = Uid::range_of_prefix(id).unzip();
        let sql = "SELECT id, uid FROM conversations WHERE namespace = ? AND (name = ? OR uid BETWEEN ? AND ?)";
        self.all(sql, (namespace, id, first, last), |row| row.try_into())
    }

    /// The namespace's conversations that have a turn after `row`.
    pub fn conversations_after(&self, namespace: &str, row: RowId) -> Result<Vec<Uid>> {
        let sql = "SELECT uid FROM conversations WHERE namespace = ? AND id IN (SELECT conversation FROM turns WHERE id > ?)";
        self.all(sql, (namespace, row), |row| row.get(0))
    }

    pub fn turns_in(&self, conversation: RowId) -> Result<Vec<StoredTurn>> {
        self.all(select_turns!("WHERE t.conversation = ? ORDER BY t.id"), [conversation], read_turn)
    }

    /// Those that `is_wanted` picks from all of the namespace's, in bounded memory.
    pub fn turns_where(
        &self,
        namespace: &str,
        is_wanted: impl Fn(&Turn) -> bool,
    ) -> Result<Vec<StoredTurn>> {
        let mut statement = self.connection.prepare(select_turns!("WHERE c.namespace = ?"))?;
        let turns = statement.query_map([namespace], read_turn)?;
        Ok(turns
            .filter(|it| it.as_ref().map_or(true, |it| is_wanted(&it.turn)))
            .collect::<Result<_, _>>()?)
    }

    /// How the user's next turn begins.
    pub fn reaction_to(&self, turn: Uid) -> Result<Option<String>> {
        self.optional(
            "SELECT substr(next.text, 1, 200) FROM turns t CROSS JOIN turns next
             WHERE t.uid = ? AND next.conversation = t.conversation AND next.id > t.id AND next.role = 'user'
             ORDER BY next.id LIMIT 1",
            [turn],
            |row| row.get(0),
        )
    }

    pub fn turn(&self, row: RowId) -> Result<Option<StoredTurn>> {
        self.optional(select_turns!("WHERE t.id = ?"), [row], read_turn)
    }

    pub fn turn_row(&self, uid: Uid) -> Result<Option<RowId>> {
        self.optional("SELECT id FROM turns WHERE uid = ?", [uid], |row| row.get(0))
    }

    pub fn turn_by_uid(&self, uid: Uid) -> Result<Option<StoredTurn>> {
        self.optional(select_turns!("WHERE t.uid = ?"), [uid], read_turn)
    }

    pub fn turns_between(
        &self,
        namespace: &str,
        (first, last): (Uid, Uid),
    ) -> Result<Vec<StoredTurn>> {
        self.all(
            select_turns!("WHERE t.uid BETWEEN ? AND ? AND c.namespace = ? LIMIT 10"),
            (first, last, namespace),
            read_turn,
        )
    }

    /// The next turns in the order they were stored: at most `count`, and fewer if they are long.
    pub fn turns_after(&self, row: RowId, count: usize) -> Result<Vec<StoredTurn>> {
        self.with_statement(select_turns!("WHERE t.id > ? ORDER BY t.id"), |statement| {
            let (mut turns, mut bytes) = (Vec::new(), 0);
            for stored in statement.query_map([row], read_turn)?.take(count) {
                let stored = stored?;
                bytes += stored.turn.text.len();
                turns.push(stored);
                if bytes > count * 256 {
                    break;
                }
            }
            Ok(turns)
        })
    }

    /// The next turns of the same conversation.
    pub fn turns_following(&self, turn: &StoredTurn, count: u32) -> Result<Vec<StoredTurn>> {
        let sql = select_turns!("WHERE t.conversation = ? AND t.id > ? ORDER BY t.id LIMIT ?");
        self.all(sql, (turn.conversation_row, turn.row, count), read_turn)
    }

    /// The turns before this one in its conversation, latest first.
    pub fn turns_preceding(&self, turn: &StoredTurn, count: u32) -> Result<Vec<StoredTurn>> {
        let sql = select_turns!("WHERE t.conversation = ? AND t.id < ? ORDER BY t.id DESC LIMIT ?");
        self.all(sql, (turn.conversation_row, turn.row, count), read_turn)
    }

    /// The assistant's turns up to the user's next.
    pub fn replies_to(&self, turn: &StoredTurn) -> Result<Vec<StoredTurn>> {
        let sql = select_turns!(
            "WHERE t.conversation = ?1 AND t.id > ?2 AND t.id < ifnull(
                 (SELECT min(id) FROM turns WHERE conversation = ?1 AND id > ?2 AND role = 'user'), 1 << 32) ORDER BY t.id LIMIT 50"
        );
        self.all(sql, (turn.conversation_row, turn.row), read_turn)
    }

    pub fn is_in_first_exchange(&self, conversation: RowId) -> Result<bool> {
        let sql = "SELECT count(*) < 2 FROM (SELECT 1 FROM turns WHERE conversation = ? AND role = 'user' LIMIT 2)";
        self.value(sql, [conversation])
    }

    /// How the user's last few turns in a conversation begin, of those after this time.
    pub fn prompts_after(
        &self,
        conversation: Uid,
        time_ms: i64,
        count: u32,
    ) -> Result<Vec<String>> {
        let sql = "SELECT substr(text, 1, 200) FROM turns WHERE conversation = (SELECT id FROM conversations WHERE uid = ?)
                   AND role = 'user' AND time_ms > ? ORDER BY id DESC LIMIT ?";
        self.all(sql, (conversation, time_ms, count), |row| row.get(0))
    }

    pub fn last_turn(&self, conversation: RowId) -> Result<Option<RowId>> {
        self.value("SELECT max(id) FROM turns WHERE conversation = ?", [conversation])
    }

    pub fn turn_count(&self, namespace: &str) -> Result<u32> {
        let sql = "SELECT count(*) FROM conversations c CROSS JOIN turns t ON t.conversation = c.id WHERE namespace = ?";
        self.value(sql, [namespace])
    }
}
