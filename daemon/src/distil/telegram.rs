//! Telling a Telegram chat what a batch has changed.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tracing::warn;

use super::schedule::back_off_ms;
use crate::config::{Clock, Telegram};
use crate::llm::{Failure, Trouble, http};
use crate::model::{Action, Edge, Memory, Standing, Version};
use crate::store::{Notice, Store, StoredTurn};
use crate::text::{clipped, one_line};
use crate::write::{Batch, Writer};

/// The limit is 4096 characters, and no character is shorter than a byte.
const MAX_MESSAGE_BYTES: usize = 4000;
const MAX_LINE_BYTES: usize = 200;
/// About a day and a half of back-off.
const MAX_FAILURES: u32 = 20;
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// In the batch's transaction, so that a message is neither lost nor sent for a batch that failed.
pub fn enqueue(batch: &Batch, first: &StoredTurn) -> Result<()> {
    let Some(telegram) = batch.config.telegram(&first.namespace).filter(|it| it.token.is_some())
    else {
        return Ok(());
    };
    let name =
        batch.store.conversation(first.conversation_row)?.map(|it| it.name).unwrap_or_default();
    let chat = batch
        .store
        .conversation_chat(first.conversation_row)?
        .or_else(|| bots_chat(telegram, &name))
        .or(telegram.chat.clone());
    chat.map_or(Ok(()), |chat| {
        batch.store.add_notice(batch.uid, &first.namespace, chat.trim(), batch.now.ms)
    })
}

/// The chat in which AGY's Telegram bot holds this conversation.
fn bots_chat(telegram: &Telegram, conversation: &str) -> Option<String> {
    telegram.state_files.iter().find_map(|file| {
        let state: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let mut sessions = state["sessions"].as_object()?.iter();
        sessions
            .find(|(_, session)| session["conversationId"] == conversation)
            .map(|(chat, _)| chat.clone())
    })
}

pub struct Messenger {
    writer: Writer,
    clock: Clock,
    pub wake: Notify,
    /// Why the last message was not delivered.
    pub problem: Mutex<Option<String>>,
}

impl Messenger {
    pub fn new(writer: Writer, clock: Clock) -> Self {
        Self { writer, clock, wake: Notify::new(), problem: Mutex::default() }
    }

    pub async fn run(&self) {
        let mut free_ms = HashMap::default();
        loop {
            let next_ms = self.send_what_is_due(&mut free_ms).await.unwrap_or_else(|error| {
                warn!(cause = format!("{error:#}"), "Telegram messages wait for a minute");
                Some(self.clock.now_ms() + 60_000)
            });
            self.clock.wait(next_ms, &self.wake).await;
        }
    }

    /// `free_ms` is when each chat may next be written to. Returns the next deadline.
    async fn send_what_is_due(&self, free_ms: &mut HashMap<String, i64>) -> Result<Option<i64>> {
        while let Some(notice) = self.writer.run(|desk| desk.store.next_notice()).await? {
            let (chat, topic) = notice.chat.split_once(':').unwrap_or((&notice.chat, ""));
            let (now_ms, row) = (self.clock.now_ms(), notice.row);
            // One a second in a chat, and twenty a minute in a group, whose id is negative.
            let pause_ms = if chat.starts_with(['-', '@']) { 3000 } else { 1000 };
            let due_ms =
                notice.due_ms.max(free_ms.get(chat).map_or(0, |&ms| ms.min(now_ms + pause_ms)));
            if due_ms > now_ms {
                return Ok(Some(due_ms));
            }
            let for_writer = notice.clone();
            let (config, text) = self
                .writer
                .run(move |desk| Ok((desk.config(), message(&desk.store, &for_writer)?)))
                .await?;
            let sent = match config.telegram(&notice.namespace).zip(text) {
                Some((telegram, text)) => send(telegram, chat, topic, &text).await,
                None => Ok(()),
            };
            free_ms.insert(chat.into(), self.clock.now_ms() + pause_ms);
            *self.problem.lock() = sent
                .as_ref()
                .err()
                .map(|failure| format!("A Telegram message was not delivered: {}.", failure.cause));
            let retry = sent
                .inspect_err(|failure| {
                    warn!(cause = failure.cause, "a Telegram message was not delivered")
                })
                .err();
            match retry.filter(|failure| {
                failure.trouble != Trouble::Reply && notice.failures < MAX_FAILURES
            }) {
                Some(failure) => {
                    let due_ms =
                        self.clock.now_ms() + back_off_ms(notice.failures + 1, failure.retry_after);
                    self.writer.run(move |desk| desk.store.put_off_notice(row, due_ms)).await?
                }
                None => self.writer.run(move |desk| desk.store.remove_notice(row)).await?,
            }
        }
        Ok(None)
    }
}

/// `None` if all that the batch changed has been forgotten since.
fn message(store: &Store, notice: &Notice) -> Result<Option<String>> {
    let changes = store.changes_under(&notice.namespace, (notice.batch, notice.batch))?;
    let mut lines = Vec::new();
    for step in changes.chunk_by(|a, b| a.0.step == b.0.step) {
        let has_edge = |edge| {
            step.iter()
                .any(|(_, it)| matches!(it, Some(Version::Link(link)) if link.edge() == Some(edge)))
        };
        let memories = step
            .iter()
            .filter_map(|(change, version)| Some((change.action, version.clone()?.into_memory()?)));
        let is_news = |(_, it): &(Action, Memory)| {
            !it.kind().is_digest() && it.standing != Standing::Superseded
        };
        lines.extend(memories.filter(is_news).map(|(action, memory)| {
            let sign = match action {
                _ if memory.proposal.is_some() => "⏳ to review:",
                _ if memory.is_wrong => "❌",
                _ if has_edge(Edge::Contradicts) => "⚠️ contradiction:",
                Action::Add if !has_edge(Edge::Sequel) => "➕",
                _ => "🔄",
            };
            format!(
                "\n• {sign} {}",
                clipped(&one_line(&memd_proto::redact::redact(&memory.text)), MAX_LINE_BYTES)
            )
        }));
    }
    let mut text = format!("🧠 Memory updated (memctl undo {})", notice.batch.short());
    for (at, line) in lines.iter().enumerate() {
        if text.len() + line.len() > MAX_MESSAGE_BYTES {
            text += &format!("\n… and {} more", lines.len() - at);
            break;
        }
        text += line;
    }
    Ok((!lines.is_empty()).then_some(text))
}

/// With no `parse_mode`, nothing in the text is markup.
async fn send(telegram: &Telegram, chat: &str, topic: &str, text: &str) -> Result<(), Failure> {
    let Some(token) = &telegram.token else { return Ok(()) };
    let token =
        token.read().map_err(|error| Failure::new(Trouble::Unreachable, format!("{error:#}")))?;
    let mut body =
        json!({"chat_id": chat, "text": text, "link_preview_options": {"is_disabled": true}});
    if let Ok(topic) = topic.parse::<i64>() {
        body["message_thread_id"] = topic.into();
    }
    let url = format!("{}/bot{token}/sendMessage", telegram.base_url);
    let response = tokio::time::timeout(TIME_LIMIT, http::post("Telegram", &url, &[], &body)).await;
    crate::platform::release_code();
    let response = response
        .map_err(|_| Failure::new(Trouble::Outage, "Telegram did not answer in time"))??;
    if response.status.is_success() {
        return Ok(());
    }
    let reply: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let may_pass = response.status.as_u16() == 429 || response.status.is_server_error();
    Err(Failure {
        cause: format!("Telegram answered HTTP {}", response.status),
        trouble: if may_pass { Trouble::Outage } else { Trouble::Reply },
        retry_after: reply["parameters"]["retry_after"]
            .as_u64()
            .map(Duration::from_secs)
            .or(response.retry_after),
    })
}
