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
            "INSERT INTO links (uid, version, source, target) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (uid) DO UPDATE SET version = ?2 RETURNING id",
            (link.uid, change, link.source.key(), link.target.key()),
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

    /// The links that have this end, in either direction.
    pub fn links_at(&self, namespace: &str, end: &End) -> Result<Vec<Link>> {
        let sql = "SELECT body FROM links JOIN versions ON change = version WHERE source = ?1 OR target = ?1 ORDER BY id";
        let mut links = self.all(sql, [end.key()], read_link)?;
        links.retain(|link| link.namespace == namespace);
        Ok(links)
    }
}
