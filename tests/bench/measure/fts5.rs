//! The baseline: SQLite's FTS5 with stemming, English stop words dropped, words joined by OR.

use anyhow::Result;
use memd_daemon::text::language::{Language, Languages};
use rusqlite::Connection;
use serde_json::Value;

pub struct Fts5(Connection);

impl Fts5 {
    /// Takes turns and facts as their import files.
    pub fn new(turns: &str, facts: &str) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch("CREATE VIRTUAL TABLE texts USING fts5(label UNINDEXED, text, tokenize = 'porter unicode61'); BEGIN")?;
        for line in turns.lines().chain(facts.lines()) {
            let line: Value = serde_json::from_str(line)?;
            let label = line["id"].as_str().map_or_else(|| line["id"].to_string(), String::from);
            connection
                .prepare_cached("INSERT INTO texts VALUES (?, ?)")?
                .execute((label, line["text"].as_str().or(line["fact"].as_str())))?;
        }
        connection.execute_batch("COMMIT; INSERT INTO texts (texts) VALUES ('optimize')")?;
        Ok(Self(connection))
    }

    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<String>> {
        let query = query.to_lowercase();
        let is_content = |word: &&str| {
            !word.is_empty() && !Languages::stopping(word).contains(Language::ENGLISH)
        };
        let words: Vec<_> = query
            .split(|c: char| !c.is_alphanumeric())
            .filter(is_content)
            .map(|word| format!("\"{word}\""))
            .collect();
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let mut statement = self
            .0
            .prepare_cached("SELECT label FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT ?")?;
        Ok(statement
            .query_map((words.join(" OR "), limit as u32), |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }
}
