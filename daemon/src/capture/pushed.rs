//! Conversations that HTTP clients send whole, again and again, with no ids and no times.

use std::num::NonZeroU32;

use anyhow::Result;
use foldhash::HashMap;
use memd_proto::message::Caller;
use memd_proto::redact::Redacted;
use serde_json::Value;

use super::clean::{is_internal_prompt, without_blocks};
use super::item::text_of;
use crate::model::{Conversation, DAY_MS, MAX_TEXT_BYTES, Moment, Role, Tombstone, Turn, Uid};
use crate::project::Place;
use crate::store::{RowId, Source};
use crate::text::clipped;
use crate::write::Batch;

pub const PROXY: &str = "proxy";

/// So short a prompt is said again by chance.
const COMMON_BYTES: usize = 20;

#[derive(Clone)]
pub struct Said {
    /// The same each time that the message is sent in the same place.
    pub uid: Uid,
    /// A client may drop, tidy or move its history, so a message is also known by its words: in its project, and in any.
    pub signs: [Uid; 2],
    pub role: Role,
    pub text: Redacted,
    pub is_echo: bool,
}

/// What a user or the assistant says in a message of OpenAI's shape.
pub fn spoken(message: &Value) -> Option<(Role, Redacted)> {
    let role = Role::parse(message["role"].as_str()?)?;
    // What interest-memory's bridges have recalled, and a model's reasoning.
    let text = Redacted::new(&without_blocks(
        &text_of(&message["content"])?,
        &["memory_context", "think"],
    ));
    (!text.is_empty())
        .then(|| (role, Redacted::trusted(clipped(&text, MAX_TEXT_BYTES).into_owned())))
}

/// A session's messages, each known by its words and by how often they have come before.
pub fn of_session(conversation: Uid, messages: &[Value]) -> Vec<Said> {
    let mut repeats = HashMap::<_, u32>::default();
    let said = |(role, text): (Role, Redacted)| {
        let words = Uid::derived(&[&conversation.to_string(), role.name(), &text]);
        let count = *repeats.entry(words).and_modify(|count| *count += 1).or_default();
        let uid = Uid::derived(&["pushed", &words.to_string(), &count.to_string()]);
        Said { uid, signs: [uid; 2], role, text, is_echo: false }
    };
    messages.iter().filter_map(spoken).map(said).collect()
}

/// A chat has no id. A prompt is known by its words and those before it, and a reply by its prompt.
pub fn add_to_chat(chat: &mut Vec<Said>, caller: &Caller, (role, text): (Role, Redacted)) {
    let project = caller.project.as_ref().map(|it| Uid(it.uid).to_string()).unwrap_or_default();
    let anywhere = Uid::derived(&[PROXY, &caller.namespace, role.name(), &text]);
    let here = Uid::derived(&[&anywhere.to_string(), &project]);
    let before = chat.last().map(|it| if role == Role::User { it.signs[0] } else { it.uid });
    let uid = Uid::derived(&[&here.to_string(), &before.map(String::from).unwrap_or_default()]);
    chat.push(Said { uid, signs: [here, anywhere], role, text, is_echo: false });
}

pub fn session(caller: &Caller, name: &str) -> Conversation {
    super::conversation(&caller.namespace, "rest", name)
}

/// All that goes through the proxy for one project on one day.
pub fn chat(caller: &Caller, now: Moment) -> Conversation {
    let project = caller.project.as_ref().map_or("default", |it| &it.name);
    super::conversation(&caller.namespace, PROXY, &format!("{project}/{}", now.date()))
}

pub struct Push {
    pub conversation: Conversation,
    pub place: Place,
    pub time: Moment,
    pub messages: Vec<Said>,
    pub is_to_distil: bool,
}

impl Push {
    /// Stores the messages that are new, and returns the conversation's row.
    pub fn store_session(&self, batch: &Batch) -> Result<RowId> {
        // One date stands for all of it, and it may have run on into the present pause.
        let is_paused =
            batch.store.paused_since()?.is_some_and(|since_ms| self.time.ms > since_ms - DAY_MS);
        self.store(batch, &self.messages, |said| {
            Ok(is_paused || batch.store.is_forgotten(said.uid, None)?)
        })
    }

    /// Stores the last exchange, and before it what follows the last message that is known. Then it keeps to the bound.
    pub fn store_chat(&self, batch: &Batch, max_turns: Option<NonZeroU32>) -> Result<()> {
        let (store, messages) = (batch.store, &self.messages);
        let prompt = messages.iter().rposition(|said| said.role == Role::User).unwrap_or(0);
        let (mut first, mut was_off) = (prompt, false);
        while let Some(Said { signs: [_, sign], .. }) = messages[..first].last() {
            was_off = store.is_forgotten(*sign, None)?;
            if was_off || store.sighted_turn(*sign, *sign)?.is_some() {
                break;
            }
            first -= 1;
        }
        first += messages[first..prompt]
            .iter()
            .take_while(|said| was_off && said.role == Role::Assistant)
            .count();
        // A prompt that is sent alone may be one that came with its history before.
        let is_repeat = prompt == 0
            && messages
                .first()
                .map_or(Ok(None), |it| store.sighted_turn(it.signs[0], it.uid))?
                .is_some();
        let was_off_today = |said: &Said| {
            Ok(store.is_forgotten(said.uid, None)?
                || store.is_forgotten(said.sign_of_day(self.time), None)?)
        };
        self.store(batch, &messages[first + usize::from(is_repeat)..], was_off_today)?;

        let Some(max_turns) = max_turns else { return Ok(()) };
        let (namespace, project) = (&self.conversation.namespace, batch.project(&self.place)?);
        let spares_pending = batch.config.llm(namespace).is_some();
        batch.because("past the proxy's max_entries");
        let surplus =
            batch.store.turns_beyond(namespace, PROXY, project, max_turns.get(), spares_pending)?;
        surplus.iter().try_for_each(|stored| batch.evict_turn(stored))
    }

    /// `is_barred` says whether a message is off the record for a reason that only its door knows.
    fn store(
        &self,
        batch: &Batch,
        messages: &[Said],
        is_barred: impl Fn(&Said) -> Result<bool>,
    ) -> Result<RowId> {
        let (store, row) = (batch.store, batch.store.ensure_conversation(&self.conversation)?);
        let is_internal = self.messages.first().is_some_and(|said| is_internal_prompt(&said.text));
        let mut is_off = false;
        for said @ Said { uid, signs, role, text, is_echo } in
            messages.iter().filter(|_| !is_internal)
        {
            is_off &= *role == Role::Assistant;
            if store.turn_row(*uid)?.is_some() {
                continue;
            }
            is_off |= batch.is_off_record(*role, text, self.time, &self.place)? || is_barred(said)?;
            if is_off {
                [signs[1], said.sign_of_day(self.time)].into_iter().try_for_each(|uid| {
                    store.add_tombstone(&Tombstone { uid, fingerprint: None })
                })?;
                continue;
            }
            let turn = Turn {
                machine: batch.machine.into(),
                project: batch.project(&self.place)?,
                is_echo: *is_echo,
                ..Turn::new(*uid, self.conversation.uid, *role, self.time, text.clone())
            };
            if let Some(turn) = batch.add_turn(row, &turn, self.is_to_distil && !is_echo)? {
                signs
                    .iter()
                    .filter(|sign| *sign != uid)
                    .try_for_each(|sign| store.add_sighting(*sign, turn, Source::Payload))?;
            }
        }
        Ok(row)
    }
}

impl Said {
    /// Keeps a prompt that was off the record from being stored when it is tried again that day.
    fn sign_of_day(&self, time: Moment) -> Uid {
        let sign = if self.text.len() < COMMON_BYTES { self.uid } else { self.signs[1] };
        Uid::derived(&[&sign.to_string(), &time.date().to_string()])
    }
}
