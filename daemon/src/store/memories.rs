//! Memories, and where they quote turns.

use anyhow::Result;
use rusqlite::types::FromSqlError;
use rusqlite::{Row, params};

use super::columns::Json;
use super::{RowId, Store, StoredTurn};
use crate::model::{Kind, Memory, Standing, Uid, Version, page_name};
use crate::text::closest_sentence;

macro_rules! select_memories {
    ($rest:literal) => {
        concat!("SELECT body FROM memories m JOIN versions v ON v.change = m.version ", $rest)
    };
}

fn read_memory(row: &Row) -> rusqlite::Result<Memory> {
    row.get::<_, Json<Version>>(0)?.0.into_memory().ok_or(FromSqlError::InvalidType.into())
}

impl Store {
    /// Makes the version that `change` logged the memory's latest.
    pub(super) fn put_memory(&self, memory: &Memory, change: RowId) -> Result<RowId> {
        let row = self.value(
            "INSERT INTO memories VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?7 != 'current')
             ON CONFLICT (uid) DO UPDATE SET version = ?2, project = ?4, kind = ?5, name = ?6, standing = ?7,
                 fingerprint = ?8, successor = ?9, page = ?10, awaits_review = ?11, is_outdated = ?12,
                 has_past = has_past OR fingerprint != ?8 OR ?7 != 'current'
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
                memory.successor,
                memory.subject.as_deref().filter(|_| memory.is_current()).map(page_name),
                memory.proposal.is_some(),
                memory.is_outdated && memory.is_current(),
            ],
        )?;
        for source in &memory.sources {
            self.run("INSERT OR IGNORE INTO derivations VALUES (?, ?)", (source, row))?;
        }
        self.put_cited_files(row, memory)?;
        self.put_evidence(row, memory).map(|()| row)
    }

    fn put_evidence(&self, row: RowId, memory: &Memory) -> Result<()> {
        let state = |is_current| Some(is_current).filter(|_| !memory.is_set_aside());
        self.run("UPDATE evidence SET is_current = ? WHERE memory = ?", (state(false), row))?;
        let put = |turn: &StoredTurn, words: &str| {
            let start = turn.turn.text.find(words).unwrap_or(0) as u32;
            let sql = "INSERT OR REPLACE INTO evidence VALUES (?, ?, ?, ?)";
            self.run(sql, (row, turn.row, start, state(memory.is_current())))
        };
        for evidence in &memory.evidence {
            let Some(turn) = self.turn_by_uid(evidence.turn)? else { continue };
            put(&turn, &evidence.quote)?;
            // What the assistant said back goes out of date with it. Until then, it stands in for a reply that says no more.
            for reply in self.replies_to(&turn)? {
                let restating = [&evidence.quote, &memory.text]
                    .into_iter()
                    .filter_map(|words| closest_sentence(&reply.turn.text, words));
                for sentence in restating.filter(|sentence| {
                    !memory.is_current() || reply.turn.text.len() < 2 * sentence.len()
                }) {
                    put(&reply, sentence)?;
                }
            }
        }
        Ok(())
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

    /// Of any standing, the latest changed first.
    pub fn last_memories_named(&self, namespace: &str, name: &str) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE name = ? AND namespace = ? ORDER BY version DESC"),
            (name, namespace),
            read_memory,
        )
    }

    /// Of any standing.
    pub fn memories_saying(&self, fingerprint: Uid) -> Result<Vec<Memory>> {
        self.all(select_memories!("WHERE fingerprint = ?"), [fingerprint], read_memory)
    }

    /// The memories that this one has replaced, and those that they had, latest first.
    pub fn predecessors(&self, memory: Uid) -> Result<Vec<Memory>> {
        let sql = select_memories!(
            "WHERE m.uid IN (WITH RECURSIVE line (uid) AS (
                 SELECT uid FROM memories WHERE successor = ?1
                 UNION SELECT memories.uid FROM line CROSS JOIN memories ON successor = line.uid) SELECT uid FROM line)"
        );
        let mut memories = self.all(sql, [memory], read_memory)?;
        memories.sort_by_key(|memory| std::cmp::Reverse(memory.first_said()));
        Ok(memories)
    }

    /// The pages and merges of which any version was written from it.
    pub fn memories_derived_from(&self, source: Uid) -> Result<Vec<Memory>> {
        let sql =
            select_memories!("WHERE m.id IN (SELECT memory FROM derivations WHERE source = ?)");
        self.all(sql, [source], read_memory)
    }

    /// Of any standing, and in any project.
    pub fn summaries(&self, namespace: &str, conversation: Uid) -> Result<Vec<Memory>> {
        let name = crate::model::summary_name(conversation);
        self.all(
            select_memories!("WHERE name = ? AND namespace = ? AND +kind = 'summary'"),
            (name, namespace),
            read_memory,
        )
    }

    pub fn current_memories_of(&self, kind: Kind) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE kind = ? AND standing = 'current' ORDER BY m.id"),
            [kind],
            read_memory,
        )
    }

    /// The rows of the project's latest current memories of a kind.
    pub fn latest_memories(
        &self,
        namespace: &str,
        project: Uid,
        kind: Kind,
        count: u32,
    ) -> Result<Vec<RowId>> {
        let sql = "SELECT id FROM memories WHERE kind = ? AND project = ? AND namespace = ? AND standing = 'current'
                   ORDER BY id DESC LIMIT ?";
        self.all(sql, (kind, project, namespace, count), |row| row.get(0))
    }

    /// Of any standing.
    pub fn memories_in(&self, namespace: &str) -> Result<Vec<Memory>> {
        self.all(select_memories!("WHERE namespace = ? ORDER BY m.id"), [namespace], read_memory)
    }

    /// Likewise.
    pub fn memories_among(&self, namespace: &str, kinds: &[Kind]) -> Result<Vec<Memory>> {
        let sql = select_memories!(
            "WHERE namespace = ? AND kind IN (SELECT value FROM json_each(?)) ORDER BY m.id"
        );
        self.all(sql, (namespace, serde_json::to_string(kinds)?), read_memory)
    }

    pub fn retired_memories(
        &self,
        namespace: &str,
        standing: Standing,
        kind: Option<Kind>,
        category: Option<&str>,
        project: Option<Uid>,
        (offset, limit): (u32, u32),
    ) -> Result<Vec<Memory>> {
        let sql = select_memories!(
            "WHERE namespace = ?1 AND standing = ?2 AND ifnull(kind = ?3, TRUE) AND (?4 IS NULL OR body ->> '$.memory.category' = ?4)
                 AND (?5 IS NULL OR project = ?5) ORDER BY m.id DESC LIMIT ?6 OFFSET ?7"
        );
        self.all(sql, (namespace, standing, kind, category, project, limit, offset), read_memory)
    }

    /// Of any standing, those of a project whose name starts so.
    pub fn memories_named_from(
        &self,
        namespace: &str,
        project: Uid,
        start: &str,
    ) -> Result<Vec<Memory>> {
        self.memories_named_between(namespace, project, start, start)
    }

    /// Likewise for a range of starts, in order.
    pub fn memories_named_between(
        &self,
        namespace: &str,
        project: Uid,
        first: &str,
        last: &str,
    ) -> Result<Vec<Memory>> {
        let sql = select_memories!(
            "WHERE name BETWEEN ? AND ? || char(1114111) AND namespace = ? AND +project = ? ORDER BY name"
        );
        self.all(sql, (first, last, namespace, project), read_memory)
    }

    /// Of the current ones.
    pub fn memory_counts(&self, namespace: &str) -> Result<Vec<(Kind, u32)>> {
        let sql = "SELECT kind, count(*) FROM memories WHERE namespace = ? AND standing = 'current' GROUP BY kind";
        self.all(sql, [namespace], |row| row.try_into())
    }

    pub fn conversations_quoted_by(&self, memory: Uid) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT c.name FROM memories m JOIN evidence ON memory = m.id JOIN turns t ON t.id = turn
                   JOIN conversations c ON c.id = t.conversation WHERE m.uid = ?";
        self.all(sql, [memory], |row| row.get(0))
    }

    pub fn review_count(&self, namespace: &str) -> Result<usize> {
        let sql = "SELECT count(*) FROM memories WHERE awaits_review AND namespace = ?";
        Ok(self.value::<u32>(sql, [namespace])? as usize + self.contradictions(namespace)?.len())
    }

    pub fn memories_in_review(&self, namespace: &str) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE awaits_review AND namespace = ?"),
            [namespace],
            read_memory,
        )
    }

    /// Those that are retired or once said something else, without pages and summaries.
    pub fn memories_with_past(&self, namespace: &str) -> Result<Vec<Memory>> {
        let sql = select_memories!(
            "WHERE has_past AND namespace = ? AND kind NOT IN ('page', 'summary')"
        );
        self.all(sql, [namespace], read_memory)
    }

    /// The current statements that were added or changed after this change, each with its latest.
    pub fn statements_changed_after(
        &self,
        change: RowId,
        count: u32,
    ) -> Result<Vec<(RowId, Memory)>> {
        self.all(
            "SELECT body, version FROM memories m JOIN versions v ON v.change = m.version
             WHERE version > ? AND standing = 'current' AND kind NOT IN ('page', 'summary') ORDER BY version LIMIT ?",
            (change, count),
            |row| Ok((row.get(1)?, read_memory(row)?)),
        )
    }

    /// Whether upkeep may merge it: not if its file decides, or if another machine consolidates its namespace.
    pub fn may_consolidate(&self, memory: &Memory) -> Result<bool> {
        let sql = "SELECT ifnull((SELECT value ->> 'consolidates' FROM meta WHERE key = 'sync:' || ?), TRUE)";
        Ok(!memory.is_team_note() && self.value(sql, [&memory.namespace])?)
    }

    /// Each group of current memories of one place and kind that say the same.
    pub fn repeated_statements(&self) -> Result<Vec<Uid>> {
        let sql = "SELECT DISTINCT fingerprint FROM memories WHERE standing = 'current' AND kind NOT IN ('page', 'summary')
                   GROUP BY fingerprint, project, kind HAVING count(*) > 1";
        self.all(sql, [], |row| row.get(0))
    }

    pub fn outdated_pages(&self) -> Result<Vec<Memory>> {
        self.all(
            select_memories!("WHERE is_outdated AND kind = 'page' ORDER BY m.version"),
            [],
            read_memory,
        )
    }

    /// The namespace, project and page name of each subject with this many memories, one of them newer than its page.
    pub fn subjects_ahead_of_page(&self, least: u32) -> Result<Vec<(String, Option<Uid>, String)>> {
        self.all(
            "SELECT namespace, project, page FROM memories m WHERE page IS NOT NULL GROUP BY page, namespace, project
             HAVING count(*) >= ? AND max(id) > ifnull((
                 SELECT max(s.id) FROM memories p JOIN derivations d ON d.memory = p.id JOIN memories s ON s.uid = d.source
                 WHERE p.name = m.page AND p.namespace = m.namespace AND p.project IS m.project), 0)",
            [least],
            |row| row.try_into(),
        )
    }

    /// The page names of the subjects with more than one memory.
    pub fn subjects(&self, namespace: &str) -> Result<Vec<String>> {
        let sql = "SELECT page FROM memories WHERE page IS NOT NULL AND namespace = ? GROUP BY page HAVING count(*) > 1";
        self.all(sql, [namespace], |row| row.get(0))
    }

    /// Whether each of these is stored just so.
    pub fn still_holds(&self, memories: &[Memory]) -> Result<bool> {
        memories.iter().try_fold(true, |holds, memory| {
            Ok(holds && self.memory_by_uid(memory.uid)?.as_ref() == Some(memory))
        })
    }

    /// The current memories on the subject that has this page name, newest first.
    pub fn memories_on(
        &self,
        namespace: &str,
        project: Option<Uid>,
        page: &str,
    ) -> Result<Vec<Memory>> {
        let sql = select_memories!(
            "WHERE page = ? AND namespace = ? AND project IS ? ORDER BY m.id DESC"
        );
        self.all(sql, (page, namespace, project), read_memory)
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
        let sql = "SELECT turn, ifnull(max(is_current), FALSE) FROM evidence WHERE memory = ? GROUP BY turn";
        self.all(sql, [memory], |row| row.try_into())
    }

    /// Where the turn says something that has since been replaced.
    pub fn outdated_offsets(&self, turn: RowId) -> Result<Vec<u32>> {
        let sql =
            "SELECT start FROM evidence WHERE turn = ? GROUP BY start HAVING NOT max(is_current)";
        self.all(sql, [turn], |row| row.get(0))
    }
}
