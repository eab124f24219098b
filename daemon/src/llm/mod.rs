//! Asking the LLM that the user chose, and building the word-vector table.

mod agent;
mod endpoint;
pub mod table;

use std::time::Duration;

use serde_json::Value;

use crate::config::{Llm, Provider};

/// Opens every prompt of ours. A conversation that starts with it is never captured.
pub const PROMPT_MARKER: &str = "[memd internal run]";
const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct Question {
    pub instructions: String,
    pub material: String,
    /// The reply's JSON Schema, for providers that can enforce one.
    pub schema: Value,
}

/// Its cause is logged and stored, so it must never hold what users said or a provider echoed.
#[derive(Debug)]
pub struct Failure {
    pub cause: String,
    /// The provider is down or refuses us, whatever we ask.
    pub is_outage: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn of_reply(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_outage: false, retry_after: None }
    }

    pub fn outage(cause: impl Into<String>) -> Self {
        Self { is_outage: true, ..Self::of_reply(cause) }
    }
}

pub async fn ask(llm: &Llm, question: &Question) -> Result<String, Failure> {
    let model = llm.model.as_deref();
    let answer = async {
        match &llm.provider {
            Provider::Endpoint(endpoint) => endpoint::ask(endpoint, model, question).await,
            Provider::Agent(agent) => agent::ask(agent, model, question).await,
        }
    };
    let timely =
        tokio::time::timeout(Duration::from_secs(llm.timeout_seconds.into()), answer).await;
    timely.map_err(|_| {
        Failure::of_reply(format!("the LLM did not answer within {} s", llm.timeout_seconds))
    })?
}
