//! What is known of each project's files and branches.

use anyhow::Result;
use rusqlite::params;

use super::{RowId, Store};
use crate::model::{Memory, Uid};
use crate::project::{Branch, CitedFile, is_trunk};
use crate::text::sentences::paths;

/// Older branches are no longer looked at.
const MAX_BRANCHES: u32 = 50;

fn read_cited_file(row: &rusqlite::Row) -> rusqlite::Result<CitedFile> {
    Ok(CitedFile { path: row.get(0)?, found_at: row.get(1)?, is_gone: row.get(2)? })
}

impl Store {
    pub(super) fn put_cited_files(&self, row: RowId, memory: &Memory) -> Result<()> {
        let Some(project) = memory.project else { return Ok(()) };
        let text = if memory.is_current() { memory.full_text() } else { String::new() };
        let cited: Vec<_> = paths(&text).take(20).collect();
        let sql = "DELETE FROM cited_files WHERE memory = ? AND path NOT IN (SELECT value FROM json_each(?))";
        self.run(sql, (row, serde_json::to_string(&cited)?))?;
        for path in cited {
            self.run(
                "INSERT OR IGNORE INTO cited_files (memory, project, path) VALUES (?, ?, ?)",
                (row, project, path),
            )?;
        }
        Ok(())
    }

    pub fn cited_files(&self, project: Uid) -> Result<Vec<CitedFile>> {
        self.all(
            "SELECT path, max(found_at), is_gone FROM cited_files WHERE project = ? GROUP BY path, found_at IS NULL, is_gone",
            [project],
            read_cited_file,
        )
    }

    pub fn set_cited_file(&self, project: Uid, file: &CitedFile) -> Result<()> {
        let sql = "UPDATE cited_files SET found_at = ?, is_gone = ? WHERE project = ? AND path = ?";
        self.run(sql, (&file.found_at, file.is_gone, project, &file.path)).map(drop)
    }

    pub fn files_cited_by(&self, memory: Uid) -> Result<Vec<CitedFile>> {
        let sql = "SELECT path, found_at, is_gone FROM cited_files WHERE memory = (SELECT id FROM memories WHERE uid = ?)";
        self.all(sql, [memory], read_cited_file)
    }

    pub(super) fn note_branch(&self, project: Uid, name: &str, time_ms: i64) -> Result<()> {
        if !is_trunk(name) {
            self.run(
                "INSERT INTO branches (project, name, used_ms) VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET used_ms = max(used_ms, ?3), compared = NULL",
                (project, name, time_ms),
            )?;
        }
        Ok(())
    }

    /// Those on which something was said that is not known to be merged.
    pub fn open_branches(&self, project: Uid) -> Result<Vec<Branch>> {
        self.all(
            "SELECT name, tip, compared FROM branches WHERE project = ? AND used_ms > ifnull(merged_ms, 0)
             ORDER BY used_ms DESC LIMIT ?",
            (project, MAX_BRANCHES),
            |row| Ok(Branch { name: row.get(0)?, tip: row.get(1)?, compared: row.get(2)?, is_merged: false }),
        )
    }

    pub fn set_branch(&self, project: Uid, branch: &Branch) -> Result<()> {
        self.run(
            "UPDATE branches SET tip = ?, compared = ?, merged_ms = iif(?, used_ms, merged_ms) WHERE project = ? AND name = ?",
            params![branch.tip, branch.compared, branch.is_merged, project, branch.name],
        )
        .map(drop)
    }

    pub fn is_merged(&self, project: Uid, branch: &str, said_ms: i64) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM branches WHERE project = ? AND name = ? AND merged_ms >= ?)";
        self.value(sql, (project, branch, said_ms))
    }
}
