//! Asking the LLM that the user chose, within the daily cap, and building the word-vector table.

mod agent;
mod clis;
mod endpoint;
pub mod http;
mod spending;
pub mod table;

use std::time::Duration;

use serde_json::Value;

pub use spending::{ask, expected_tokens};

use crate::store::Usage;

/// Opens every prompt of ours. A conversation that starts with it is never captured.
pub const PROMPT_MARKER: &str = "[memd internal run]";
const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct Question {
    instructions: String,
    /// Headings and JSON lines, so that no text can pass for anything but a value.
    material: String,
    /// The reply's JSON Schema, for providers that can enforce one.
    schema: Value,
}

impl Question {
    pub fn new(instructions: &str, sections: &[(&str, Vec<Value>)], schema: Value) -> Self {
        let section = |(heading, lines): &(&str, Vec<Value>)| {
            lines.iter().fold(format!("{heading}:\n"), |text, line| format!("{text}{line}\n"))
        };
        let material = sections.iter().map(section).collect::<Vec<_>>().join("\n");
        Self { instructions: format!("{PROMPT_MARKER}\n{instructions}"), material, schema }
    }

    pub fn material(&self) -> &str {
        &self.material
    }
}

/// What a call brought, and what it cost if the provider has said.
struct Call {
    text: Result<String, Failure>,
    usage: Option<Usage>,
}

/// Its cause is logged and stored, so it must never hold what users said or a provider echoed.
#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: String,
    pub trouble: Trouble,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Another question may fare better.
    Reply,
    /// The provider refuses us, whatever we ask.
    Outage,
    /// Nothing was sent.
    Unreachable,
    /// Nothing was sent, as the day's tokens would not cover it.
    Cap,
}

impl Failure {
    pub fn new(trouble: Trouble, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), trouble, retry_after: None }
    }

    pub fn of_reply(cause: impl Into<String>) -> Self {
        Self::new(Trouble::Reply, cause)
    }
}

/// From counts by their JSON pointers, which are added up. `None` if the provider gave none.
fn usage_in(counts: &Value, [input, output, cached]: [&[&str]; 3]) -> Option<Usage> {
    let sum = |pointers: &[&str]| -> i64 {
        pointers
            .iter()
            .filter_map(|pointer| counts.pointer(pointer)?.as_u64())
            .map(|count| count.min(1 << 32) as i64)
            .sum()
    };
    let usage = Usage {
        input_tokens: sum(input),
        output_tokens: sum(output),
        cached_tokens: sum(cached),
        ..Usage::default()
    };
    (usage.input_tokens > 0).then_some(usage)
}

/// Anthropic counts cached input apart.
const ANTHROPIC_COUNTS: [&[&str]; 3] = [
    &["/input_tokens", "/cache_creation_input_tokens", "/cache_read_input_tokens"],
    &["/output_tokens"],
    &["/cache_read_input_tokens"],
];
