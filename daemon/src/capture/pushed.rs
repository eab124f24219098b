//! Conversations that HTTP clients send whole, again and again, with no ids and no times.

use std::num::NonZeroU32;

use anyhow::Result;
use foldhash::HashMap;
use memd_proto::message::Caller;
use memd_proto::redact::Redacted;
use serde_json::Value;

use super::clean::{is_internal_prompt, without_blocks};
use super::item::text_of;
use crate::model::{Conversation, MAX_TEXT_BYTES, Moment, Role, Tombstone, Turn, Uid};
use crate::project::Place;
use crate::store::RowId;
use crate::text::clipped;
use crate::write::Batch;

pub const PROXY: &str = "proxy";

#[derive(Clone)]
pub struct Said {
    /// The same each time that the message is sent.
    pub uid: Uid,
    pub role: Role,
    pub text: Redacted,
    pub is_echo: bool,
}

/// What a user or the assistant says in a message of OpenAI's shape.
pub fn spoken(message: &Value) -> Option<(Role, Redacted)> {
    let role = Role::parse(message["role"].as_str()?)?;
    // interest-memory's bridges put what they recall into this.
    let text = Redacted::new(&without_blocks(&text_of(&message["content"])?, &["memory_context"]));
    (!text.is_empty())
        .then(|| (role, Redacted::trusted(clipped(&text, MAX_TEXT_BYTES).into_owned())))
}

/// A session's messages, each known by its words and by how often they have come before.
pub fn of_session(conversation: Uid, messages: &[Value]) -> Vec<Said> {
    let mut repeats = HashMap::<_, u32>::default();
    let said = |(role, text): (Role, Redacted)| {
        let words = Uid::derived(&[&conversation.to_string(), role.name(), &text]);
        let count = *repeats.entry(words).and_modify(|count| *count += 1).or_default();
        Said {
            uid: Uid::derived(&["pushed", &words.to_string(), &count.to_string()]),
            role,
            text,
            is_echo: false,
        }
    };
    messages.iter().filter_map(spoken).map(said).collect()
}

/// A chat has no id, and its client may drop old messages. So a message is known by its words and those before it.
pub fn add_to_chat(chat: &mut Vec<Said>, caller: &Caller, (role, text): (Role, Redacted)) {
    // A reply whose prompt was dropped can't be told from a new one.
    if chat.is_empty() && role == Role::Assistant {
        return;
    }
    let project = caller.project.as_ref().map(|it| Uid(it.uid).to_string()).unwrap_or_default();
    let before = chat.last().map_or("", |said| &said.text);
    let uid = Uid::derived(&[PROXY, &caller.namespace, &project, before, role.name(), &text]);
    chat.push(Said { uid, role, text, is_echo: false });
}

pub fn session(caller: &Caller, name: &str) -> Conversation {
    conversation(caller, "rest", name)
}

/// All that goes through the proxy for one project on one day.
pub fn chat(caller: &Caller, now: Moment) -> Conversation {
    let project = caller.project.as_ref().map_or("default", |it| &it.name);
    conversation(caller, PROXY, &format!("{project}/{}", now.date()))
}

fn conversation(caller: &Caller, host: &str, name: &str) -> Conversation {
    let uid = Uid::derived(&["conversation", &caller.namespace, host, name]);
    Conversation {
        uid,
        namespace: caller.namespace.clone(),
        host: host.into(),
        name: Redacted::new(name),
    }
}

pub struct Push {
    pub conversation: Conversation,
    pub place: Place,
    pub time: Moment,
    pub messages: Vec<Said>,
    pub is_to_distil: bool,
}

impl Push {
    /// Stores the messages from `first` on that are new, and returns the conversation's row.
    pub fn store(&self, batch: &Batch, first: usize) -> Result<RowId> {
        let (store, row) = (batch.store, batch.store.ensure_conversation(&self.conversation)?);
        if self.messages.first().is_some_and(|said| is_internal_prompt(&said.text)) {
            return Ok(row);
        }
        let earlier_prompt = self.messages[..first].iter().rfind(|said| said.role == Role::User);
        let mut is_off = earlier_prompt.map_or(Ok(false), |it| store.is_forgotten(it.uid, None))?;
        for Said { uid, role, text, is_echo } in self.messages[first..].iter().cloned() {
            is_off &= role == Role::Assistant;
            if store.turn_row(uid)?.is_some() {
                continue;
            }
            // A pause goes by when the message arrives, since a session has one date for all.
            is_off |= role == Role::User && store.is_forgotten(uid, None)?
                || batch.is_off_record(role, &text, batch.now, &self.place)?;
            if is_off {
                store.add_tombstone(&Tombstone { uid, fingerprint: None })?;
                continue;
            }
            let turn = Turn {
                machine: batch.machine.into(),
                project: batch.project(&self.place)?,
                is_echo,
                ..Turn::new(uid, self.conversation.uid, role, self.time, text)
            };
            batch.add_turn(row, &turn, self.is_to_distil && !is_echo)?;
        }
        Ok(row)
    }

    /// Stores what follows the last message that is known, and then keeps to the bound.
    pub fn store_latest(&self, batch: &Batch, max_turns: Option<NonZeroU32>) -> Result<()> {
        let mut first = self.messages.len();
        for Said { uid, .. } in self.messages.iter().rev() {
            if batch.store.turn_row(*uid)?.is_some() || batch.store.is_forgotten(*uid, None)? {
                break;
            }
            first -= 1;
        }
        self.store(batch, first)?;
        let Some(max_turns) = max_turns else { return Ok(()) };
        let (namespace, project) = (&self.conversation.namespace, batch.project(&self.place)?);
        let spares_pending = batch.config.llm(namespace).is_some();
        batch.because("past the proxy's max_entries");
        let surplus =
            batch.store.turns_beyond(namespace, PROXY, project, max_turns.get(), spares_pending)?;
        surplus.iter().try_for_each(|stored| batch.evict_turn(stored))
    }
}
