//! Tokens spent and injected, by day.

use anyhow::Result;
use jiff::civil::Date;
use serde::Serialize;

use super::Store;

/// Signed, so that a reservation can be corrected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    pub calls: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    /// The part of the input that the provider had cached.
    pub cached_tokens: i64,
    pub injected_tokens: i64,
}

impl Usage {
    pub fn spent(&self) -> i64 {
        self.input_tokens + self.output_tokens
    }
}

impl Store {
    pub fn add_usage(&self, day: Date, it: Usage) -> Result<()> {
        self.run(
            "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET calls = calls + ?2,
                 input = input + ?3, output = output + ?4, cached = cached + ?5, injected = injected + ?6",
            (day.to_string(), it.calls, it.input_tokens, it.output_tokens, it.cached_tokens, it.injected_tokens),
        )
        .map(drop)
    }

    /// Oldest first.
    pub fn usage_between(&self, first: Date, last: Date) -> Result<Vec<(String, Usage)>> {
        let days = [first.to_string(), last.to_string()];
        self.all("SELECT * FROM usage WHERE day BETWEEN ? AND ? ORDER BY day", days, |row| {
            let (day, calls, input_tokens, output_tokens, cached_tokens, injected_tokens) =
                row.try_into()?;
            Ok((day, Usage { calls, input_tokens, output_tokens, cached_tokens, injected_tokens }))
        })
    }

    /// Each tool with its successes and failures, the most used first.
    pub fn tool_counts(&self, namespace: &str, since_ms: i64) -> Result<Vec<(String, u32, u32)>> {
        self.all(
            "SELECT value ->> 'tool' AS tool, count(*) FILTER (WHERE value ->> 'succeeded'), count(*) FILTER (WHERE NOT value ->> 'succeeded')
             FROM turns t JOIN conversations c ON c.id = t.conversation, json_each(tools)
             WHERE tools IS NOT NULL AND time_ms >= ? AND namespace = ? GROUP BY tool ORDER BY count(*) DESC, tool",
            (since_ms, namespace),
            |row| row.try_into(),
        )
    }

    pub fn tokens_spent(&self, day: Date) -> Result<i64> {
        Ok(self.usage_between(day, day)?.first().map_or(0, |(_, usage)| usage.spent()))
    }
}
