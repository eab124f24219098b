//! What the mirror knows of its files.

use anyhow::Result;
use rusqlite::Row;

use super::Store;
use super::columns::Json;
use crate::model::Uid;

#[derive(Clone, Debug)]
pub struct MirrorFile {
    pub memory: Uid,
    /// From the mirror's top.
    pub path: String,
    pub hash: i64,
    /// They tell which fields an edit has changed, and hold no text.
    pub field_hashes: Vec<u32>,
}

fn read_file(row: &Row) -> rusqlite::Result<MirrorFile> {
    Ok(MirrorFile {
        memory: row.get(0)?,
        path: row.get(2)?,
        hash: row.get(3)?,
        field_hashes: row.get::<_, Json<_>>(4)?.0,
    })
}

impl Store {
    pub fn mirror_file(&self, memory: Uid) -> Result<Option<MirrorFile>> {
        self.optional("SELECT * FROM mirror_files WHERE memory = ?", [memory], read_file)
    }

    /// The one of this path, or those below it; all for an empty path.
    pub fn mirror_files_at(&self, namespace: &str, path: &str) -> Result<Vec<MirrorFile>> {
        let sql = "SELECT * FROM mirror_files WHERE namespace = ?1 AND path BETWEEN ?2 AND ?2 || iif(?2 = '', char(1114111), '0')
                   AND (?2 IN ('', path) OR substr(path, length(?2) + 1, 1) = '/')";
        self.all(sql, (namespace, path), read_file)
    }

    pub fn mirror_file_count(&self, namespace: &str) -> Result<u32> {
        self.value("SELECT count(*) FROM mirror_files WHERE namespace = ?", [namespace])
    }

    pub fn put_mirror_file(&self, namespace: &str, file: &MirrorFile) -> Result<()> {
        let hashes = serde_json::to_string(&file.field_hashes)?;
        self.run(
            "INSERT OR REPLACE INTO mirror_files VALUES (?, ?, ?, ?, ?)",
            (file.memory, namespace, &file.path, file.hash, hashes),
        )
        .map(drop)
    }

    pub fn remove_mirror_file(&self, memory: Uid) -> Result<()> {
        self.run("DELETE FROM mirror_files WHERE memory = ?", [memory]).map(drop)
    }

    pub fn remove_mirror_files(&self, namespace: &str) -> Result<()> {
        self.run("DELETE FROM mirror_files WHERE namespace = ?", [namespace]).map(drop)
    }
}
