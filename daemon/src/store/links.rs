use anyhow::Result;
use rusqlite::Row;
use rusqlite::types::FromSqlError;

use super::columns::Json;
use super::{RowId, Store};
use crate::model::{End, Link, Uid, Version};

fn read_link(row: &Row) -> rusqlite::Result<Link> {
    match row.get(0)? {
        Json(Version::Link(link)) => Ok(link),
        Json(Version::Memory(_)) => Err(FromSqlError::InvalidType.into()),
    }
}

impl Store {
    pub(super) fn put_link(&self, link: &Link, change: RowId) -> Result<RowId> {
        self.value(
            "INSERT INTO links (uid, version, source, target, relation) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (uid) DO UPDATE SET version = ?2 RETURNING id",
            (link.uid, change, link.source.key(), link.target.key(), &link.relation),
        )
    }

    pub fn link(&self, row: RowId) -> Result<Option<Link>> {
        self.optional(
            "SELECT body FROM links JOIN versions ON change = version WHERE id = ?",
            [row],
            read_link,
        )
    }

    pub fn has_link(&self, uid: Uid) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM links WHERE uid = ?)", [uid])
    }

    pub fn links(&self) -> Result<Vec<Link>> {
        self.all(
            "SELECT body FROM links JOIN versions ON change = version ORDER BY id",
            [],
            read_link,
        )
    }

    /// Those whose target starts so, each with the time when it was made.
    pub fn dated_links(&self, namespace: &str, target: &str) -> Result<Vec<(Link, i64)>> {
        let sql = "SELECT body, time_ms FROM links l JOIN versions ON change = version JOIN changes c ON c.id = version
                   WHERE namespace = ? AND target GLOB ? || '*' ORDER BY l.id";
        self.all(sql, [namespace, target], |row| Ok((read_link(row)?, row.get(1)?)))
    }

    /// In any namespace.
    pub fn links_from(&self, source: &End) -> Result<Vec<Link>> {
        self.all(
            "SELECT body FROM links JOIN versions ON change = version WHERE source = ?",
            [source.key()],
            read_link,
        )
    }

    /// Some of the links that have this end, in any namespace.
    pub fn some_links_at(&self, end: &End, count: u32) -> Result<Vec<Link>> {
        let sql = "SELECT body FROM links JOIN versions ON change = version WHERE source = ?1 OR target = ?1 LIMIT ?2";
        self.all(sql, (end.key(), count), read_link)
    }

    pub fn contradictions(&self, namespace: &str) -> Result<Vec<Link>> {
        let sql = "SELECT body FROM links JOIN versions ON change = version
                   WHERE relation = 'contradicts' AND body ->> '$.link.namespace' = ? ORDER BY id";
        self.all(sql, [namespace], read_link)
    }

    /// The memories that this one has an open contradiction with.
    pub fn contradicting(&self, memory: Uid) -> Result<Vec<Uid>> {
        let sql = "SELECT unhex(iif(source = ?1, target, source)) FROM links
                   WHERE (source = ?1 OR target = ?1) AND +relation = 'contradicts'";
        self.all(sql, [memory.to_string()], |row| row.get(0))
    }

    /// Those with no memory at either end, or with a memory that does not exist.
    pub fn orphan_links(&self, made_before_ms: i64) -> Result<Vec<Link>> {
        self.all(
            "SELECT body FROM links l JOIN versions ON change = version JOIN changes c ON c.id = version
             WHERE source GLOB 'name:*' AND target GLOB 'name:*' AND time_ms < ?
                 OR source NOT GLOB 'name:*' AND NOT EXISTS (SELECT 1 FROM memories WHERE uid = unhex(source))
                 OR target NOT GLOB 'name:*' AND NOT EXISTS (SELECT 1 FROM memories WHERE uid = unhex(target))",
            [made_before_ms],
            read_link,
        )
    }

    /// The links that have this end, in either direction.
    pub fn links_at(&self, namespace: &str, end: &End) -> Result<Vec<Link>> {
        let sql = "SELECT body FROM links JOIN versions ON change = version WHERE source = ?1 OR target = ?1 ORDER BY id";
        let mut links = self.all(sql, [end.key()], read_link)?;
        links.retain(|link| link.namespace == namespace);
        Ok(links)
    }
}
