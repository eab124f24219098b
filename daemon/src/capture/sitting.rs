//! Turning one conversation's messages into turns, each once.
//!
//! A message can arrive in a hook's payload, in the transcript, or in both in
//! either order, and the two share no id. Each turn remembers where it has been
//! seen, and a message from the other source with the same words is that turn.

use std::path::Path;

use anyhow::Result;
use memd_proto::message::DEFAULT_NAMESPACE;
use memd_proto::redact::Redacted;

use super::clean::is_internal_prompt;
use super::item::{Item, Message};
use super::{Adapter, Event, Phase, transcript};
use crate::model::{Conversation, MAX_TEXT_BYTES, Moment, Role, Tombstone, ToolCall, Turn, Uid};
use crate::project::Locator;
use crate::store::{RowId, Source, Transcript};
use crate::text::{Gist, clipped, cues};
use crate::write::Batch;

const MAX_TOOL_CALLS: usize = 50;

pub struct Sitting<'a> {
    batch: &'a Batch<'a>,
    locator: &'a Locator,
    conversation: &'a Conversation,
    row: RowId,
    state: Transcript,
    /// For messages that do not give their own.
    folder: String,
    time: Moment,
    /// Whether new turns are handed to the LLM.
    is_to_distil: bool,
    /// The turn that tool calls follow, and its calls once they have changed.
    last_turn: Option<RowId>,
    tools: Option<Vec<ToolCall>>,
    injected: Option<Gist>,
    is_kept_out: bool,
    /// The latest message belongs to another namespace.
    is_elsewhere: bool,
    /// For each role: the transcript has shown every turn, so none of its messages can have a twin.
    is_caught_up: [bool; 2],
    added: u64,
}

impl<'a> Sitting<'a> {
    /// `hook` is the folder and time of the hook that prompts it, if one does.
    pub fn open(
        batch: &'a Batch,
        locator: &'a Locator,
        conversation: &'a Conversation,
        state: Transcript,
        hook: Option<(&str, i64)>,
    ) -> Result<Self> {
        let (folder, time_ms) = hook.unwrap_or((&state.folder, batch.now.ms));
        let (row, folder, time) = (state.conversation, folder.to_owned(), batch.clock.at(time_ms));
        let last_turn = batch.store.last_turn(row)?;
        Ok(Self {
            batch,
            locator,
            conversation,
            row,
            state,
            folder,
            time,
            is_to_distil: true,
            last_turn,
            tools: None,
            injected: None,
            is_kept_out: batch.store.is_forgotten(kept_out_sign(conversation), None)?,
            is_elsewhere: false,
            is_caught_up: [false; 2],
            added: 0,
        })
    }

    /// Takes what is new in the transcript, and then what the hook's payload says.
    pub fn read(mut self, adapter: &Adapter, event: Option<&Event>) -> Result<()> {
        let hook_folder = self.folder.clone();
        if let Some(format) = &adapter.format {
            let name = &self.conversation.name;
            // A transcript that is not there yet is read at a later look.
            let filed = transcript::read_on(format, name, &mut self.state).unwrap_or_default();
            let sent = event.iter().flat_map(|event| &event.lines);
            let sent = sent.filter_map(|line| (format.items)(line, name, 0)).flatten();
            filed.into_iter().chain(sent).try_for_each(|item| self.take_item(item))?;
        }
        if let Some(event) = event {
            self.folder = hook_folder;
            self.take_payload(event)?;
            // Where there is a transcript, it has the call too, perhaps under another id.
            if let Some(call) = event.tool.clone().filter(|_| adapter.format.is_none()) {
                self.take_tool(call, Source::Payload)?;
            }
        }
        self.move_to(None)?;
        self.batch.store.put_transcript(&self.state)
    }

    /// Takes a stretch of a past transcript. Returns the number of new turns, and the state for the next stretch.
    pub fn import(mut self, items: Vec<Item>, is_to_distil: bool) -> Result<(u64, Transcript)> {
        self.is_to_distil = is_to_distil;
        items.into_iter().try_for_each(|item| self.take_item(item))?;
        self.move_to(None)?;
        Ok((self.added, self.state))
    }

    fn take_payload(&mut self, event: &Event) -> Result<()> {
        let role = match event.phase {
            Phase::Prompt => Role::User,
            Phase::Stop => Role::Assistant,
            _ => return Ok(()),
        };
        let is_said = |text: &String| !(role == Role::User && cues::opens_with_command(text));
        let id = format!("{} {} {} ", event.conversation, event.exchange, role.name());
        let said =
            event.text.clone().filter(is_said).and_then(|text| Message::new(&id, role, text, None));
        said.map_or(Ok(()), |message| self.take_message(message, Source::Payload))
    }

    fn take_item(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Message(message) => self.take_message(message, Source::Transcript)?,
            Item::ToolCall(call) => self.take_tool(call, Source::Transcript)?,
            Item::ToolResult { id, error } => {
                if let Some(call) = self.tools()?.iter_mut().find(|call| call.id == id) {
                    (call.succeeded, call.error) = (Some(error.is_none()), error);
                }
            }
            Item::Folder(folder) => self.folder = folder,
        }
        Ok(())
    }

    fn take_tool(&mut self, call: ToolCall, source: Source) -> Result<()> {
        // It would be noted on the last turn that was on the record.
        if self.is_kept_out || self.is_elsewhere || self.state.is_off_record[source as usize] {
            return Ok(());
        }
        let tools = self.tools()?;
        match tools.iter().position(|known| known.id == call.id) {
            Some(known) if call.succeeded.is_some() => tools[known] = call,
            None if tools.len() < MAX_TOOL_CALLS => tools.push(call),
            _ => {}
        }
        Ok(())
    }

    fn take_message(&mut self, message: Message, source: Source) -> Result<()> {
        self.state.is_internal |= message.role == Role::User
            && self.last_turn.is_none()
            && is_internal_prompt(&message.text);
        if self.state.is_internal {
            return Ok(());
        }
        self.is_elsewhere =
            self.enters_other_namespace(message.folder.as_deref()) && source == Source::Transcript;
        if self.is_elsewhere {
            return self.move_to(None);
        }
        self.state.is_off_record[source as usize] &= message.role == Role::Assistant;
        let store = self.batch.store;
        let (Conversation { namespace, host, .. }, id) =
            (self.conversation, Redacted::new(&message.id));
        let uid = Uid::derived(&["turn", namespace, host, &id]);
        // A transcript's line is known in every namespace, or a change of mappings would copy it, even once forgotten.
        let sign =
            if source == Source::Transcript { Uid::derived(&["line", host, &id]) } else { uid };
        let text =
            Redacted::trusted(clipped(&Redacted::new(&message.text), MAX_TEXT_BYTES).into_owned());
        if let Some((row, turn, conversation)) = store.sighted_turn(sign, uid)? {
            if conversation != self.row {
                self.is_elsewhere =
                    store.conversation(conversation)?.is_some_and(|it| it.namespace != *namespace);
                if self.is_elsewhere {
                    return self.move_to(None);
                }
                // A fork has its parent's turns in its context.
                store.add_injection(self.conversation.uid, turn, Some(0))?;
            }
            return self.complete(row, &text);
        }
        if let Some((row, source)) = self.twin(&text, message.role, source)? {
            store.add_sighting(sign, row, source)?;
            return self.complete(row, &text);
        }
        // A folder that is gone can't be told from its path to be part of a repository.
        let folder = message
            .folder
            .as_deref()
            .filter(|folder| Path::new(folder).exists())
            .unwrap_or(&self.folder)
            .to_owned();
        let place = self.locator.locate_moved(|| Some(self.state.folder.clone()), folder.as_ref());
        // Hosts write UTC, but "yesterday" is meant in the local day.
        let written =
            message.time.and_then(|time| Moment::parse(&time, &self.batch.clock.zone).ok());
        let mut turn = Turn {
            uid,
            conversation: self.conversation.uid,
            reference: None,
            role: message.role,
            speaker: None,
            time: written.map_or(self.time, |time| {
                if time.offset_seconds == 0 { self.batch.clock.at(time.ms) } else { time }
            }),
            is_echo: message.role == Role::Assistant && self.is_echo(&text)?,
            text,
            machine: self.batch.machine.into(),
            project: None,
            branch: message.branch.or_else(|| place.branch()),
            tools: Vec::new(),
            is_wrong: false,
        };
        if self.keeps_off_record(&turn, folder.as_ref(), source)? {
            return self.move_to(None);
        }
        if store.is_forgotten(sign, None)? {
            return self.move_to(None);
        }
        turn.project = self.batch.project(&place)?;
        let row = self.batch.add_turn(self.row, &turn, self.is_to_distil && !turn.is_echo)?;
        self.added += u64::from(row.is_some());
        row.map_or(Ok(()), |row| store.add_sighting(sign, row, source))?;
        self.move_to(row)
    }

    /// A conversation that moves between mapped folders is one in each namespace, with what was said there or after.
    fn enters_other_namespace(&mut self, folder: Option<&str>) -> bool {
        let mapped = |folder: &str| {
            self.locator.namespace_at(folder.as_ref(), &self.batch.config, DEFAULT_NAMESPACE)
        };
        let (own, here) =
            (self.conversation.namespace.as_str(), mapped(folder.unwrap_or(&self.folder)));
        if here != DEFAULT_NAMESPACE {
            self.state.wall = Some(here.into());
        }
        let was_asked_for = own != DEFAULT_NAMESPACE && own != mapped(&self.state.folder);
        !was_asked_for && own != self.state.wall.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    /// If the turn is off the record, leaves a tombstone, so that no later read or fork brings it in.
    fn keeps_off_record(&mut self, turn: &Turn, folder: &Path, source: Source) -> Result<bool> {
        let batch = self.batch;
        // The other source brings the same message under another id, and perhaps with no time.
        let seen_in = |source: Source| {
            Uid::derived(&["off the record", source.name(), &turn.fingerprint().to_string()])
        };
        let other = if source == Source::Payload { Source::Transcript } else { Source::Payload };
        let is_twin = batch.store.remove_tombstone(seen_in(other))?;
        let is_repeat = batch.store.is_forgotten(turn.uid, None)?;
        let mut is_off =
            self.is_kept_out || is_twin || is_repeat || self.state.is_off_record[source as usize];
        for folder in [folder, Path::new(&self.state.folder)] {
            is_off |= batch.is_off_record(
                turn.role,
                &turn.text,
                turn.time,
                &self.locator.locate(folder),
            )?;
        }
        self.state.is_off_record[source as usize] = is_off;
        let sign = (!is_twin && !is_repeat).then(|| seen_in(source));
        for uid in [turn.uid].into_iter().chain(sign).filter(|_| is_off) {
            batch.store.add_tombstone(&Tombstone { uid, fingerprint: None })?;
        }
        Ok(is_off)
    }

    /// Moves on to a turn that is stored already, and fills it in if it came from a copy that was cut short.
    fn complete(&mut self, row: RowId, text: &Redacted) -> Result<()> {
        let store = self.batch.store;
        if let Some(stored) = store.turn(row)?.filter(|stored| is_cut_from(&stored.turn.text, text))
        {
            let whole = Turn { text: text.clone(), ..stored.turn.clone() };
            if !store.is_forgotten(whole.uid, Some(whole.fingerprint()))? {
                self.batch.rewrite_turn(&stored, text)?;
            }
        }
        self.move_to(Some(row))
    }

    /// The turn that the other source has brought already, and the source to mark it as seen in.
    fn twin(&mut self, text: &str, role: Role, source: Source) -> Result<Option<(RowId, Source)>> {
        let is_caught_up = &mut self.is_caught_up[role as usize];
        if *is_caught_up && source == Source::Transcript {
            return Ok(None);
        }
        let unseen = self.batch.store.turns_unseen_in(source, self.row, role)?;
        *is_caught_up = unseen.is_empty() && source == Source::Transcript;
        if let Some((row, _)) = unseen.iter().find(|(_, stored)| {
            stored == text || is_cut_from(stored, text) || is_cut_from(text, stored)
        }) {
            return Ok(Some((*row, source)));
        }
        // A payload has a reply whole, where the transcript has a line for each of its blocks.
        let Some((row, stored)) = unseen.first().filter(|_| role == Role::Assistant) else {
            return Ok(None);
        };
        let is_latest = Some(*row) == self.last_turn;
        Ok(match source {
            Source::Payload => {
                (is_latest && text.ends_with(&format!("\n{stored}"))).then_some((*row, source))
            }
            Source::Transcript if stored.ends_with(&format!("\n{text}")) => Some((*row, source)),
            Source::Transcript => {
                stored.contains(&format!("{text}\n")).then_some((*row, Source::Payload))
            }
        })
    }

    /// Whether a reply says next to nothing but what memd gave the model.
    fn is_echo(&mut self, text: &str) -> Result<bool> {
        if self.injected.is_none() {
            let mut gist = Gist::default();
            for (record, _) in self
                .batch
                .store
                .injections(self.conversation.uid)?
                .into_iter()
                .filter(|&(_, tokens)| tokens > 0)
            {
                let memory =
                    self.batch.store.memory_by_uid(record)?.map(|memory| memory.full_text());
                let turn = self
                    .batch
                    .store
                    .turn_by_uid(record)?
                    .map(|stored| clipped(&stored.turn.text, 2000).into_owned());
                gist.extend(Gist::of(&memory.or(turn).unwrap_or_default()));
            }
            self.injected = Some(gist);
        }
        Ok(self
            .injected
            .as_ref()
            .is_some_and(|injected| !injected.is_empty() && Gist::of(text).is_echo_of(injected)))
    }

    fn tools(&mut self) -> Result<&mut Vec<ToolCall>> {
        let stored = match (&self.tools, self.last_turn) {
            (None, Some(row)) => self.batch.store.turn(row)?.map(|stored| stored.turn.tools),
            _ => None,
        };
        Ok(self.tools.get_or_insert(stored.unwrap_or_default()))
    }

    fn move_to(&mut self, turn: Option<RowId>) -> Result<()> {
        match (std::mem::replace(&mut self.last_turn, turn), self.tools.take()) {
            (Some(row), Some(tools)) => self.batch.store.set_turn_tools(row, &tools),
            _ => Ok(()),
        }
    }
}

/// Puts the whole conversation off the record, in every namespace and for every later read.
pub fn keep_out(batch: &Batch, conversation: &Conversation) -> Result<()> {
    batch.store.add_tombstone(&Tombstone { uid: kept_out_sign(conversation), fingerprint: None })
}

fn kept_out_sign(conversation: &Conversation) -> Uid {
    Uid::derived(&["kept out", &conversation.host, &conversation.name])
}

/// Whether `short` is the start of `whole` and a host's note that it was cut.
fn is_cut_from(short: &str, whole: &str) -> bool {
    const NOTE_BYTES: usize = 60;
    (300..whole.len()).contains(&short.len())
        && whole.as_bytes().starts_with(&short.as_bytes()[..short.len() - NOTE_BYTES])
}
