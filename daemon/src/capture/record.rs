//! Draining the spool into the store.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use memd_proto::host::Switches;
use memd_proto::message::DEFAULT_NAMESPACE;
use memd_proto::spool::HookCall;
use tracing::warn;

use super::inbox::{Inbox, Note};
use super::sitting::{Sitting, keep_out};
use super::{Adapter, Event, Phase, adapter, conversation};
use crate::config::Config;
use crate::model::{Actor, Conversation, DAY_MS};
use crate::project::Locator;
use crate::store::{RowId, Store, Transcript, Usage, aside};
use crate::write::{Batch, Desk};

/// Bounds the memory and the transaction that a long outage's spool takes.
const FILES_AT_ONCE: usize = 200;

#[derive(Clone)]
pub struct Recorder {
    pub inbox: Arc<Inbox>,
    pub locator: Arc<Locator>,
}

impl Recorder {
    /// Returns the conversations whose transcripts may get more without another hook.
    pub fn drain(&self, desk: &mut Desk) -> Result<Vec<RowId>> {
        let files = self.inbox.waiting_files()?;
        let mut notes = self.inbox.uncommitted_notes();
        let (mut rest, mut touched) = (&files[..], Vec::new());
        while !rest.is_empty() || !notes.is_empty() {
            let files = rest.split_off(..rest.len().min(FILES_AT_ONCE)).unwrap_or_default();
            let (mut calls, mut damaged) = (Vec::new(), Vec::new());
            for file in files {
                calls.extend(read_calls(file, &mut damaged)?);
            }
            calls.sort_by_key(|call| call.time_ms);
            desk.batch(Actor::Agent, "captured", |batch| {
                notes.iter().try_for_each(|note| match *note {
                    Note::Injected { conversation, record, tokens } => {
                        let usage = Usage { injected_tokens: tokens.into(), ..Usage::default() };
                        batch.store.add_usage(batch.now.date(), usage)?;
                        batch.store.add_injection(conversation, record, Some(tokens))
                    }
                    Note::Glimpsed { conversation, record } => {
                        batch.store.add_injection(conversation, record, None)
                    }
                    Note::Compacted { conversation } => batch.store.clear_injections(conversation),
                })?;
                calls.iter().try_for_each(|call| {
                    guarded(batch, || self.take_call(batch, call).map(|row| touched.extend(row)))
                })
            })?;
            self.inbox.notes_committed(std::mem::take(&mut notes).len());
            if !damaged.is_empty() {
                set_aside(desk, &damaged)?;
                self.catch_up(desk)?;
            }
            files.iter().try_for_each(fs::remove_file)?;
        }
        Ok(touched)
    }

    /// Reads what has reached any recent conversation's transcript without a hook.
    pub fn catch_up(&self, desk: &mut Desk) -> Result<()> {
        let since_ms = desk.clock.now_ms() - 7 * DAY_MS;
        self.reread(desk, &desk.store.unfinished_transcripts(since_ms)?)
    }

    /// Reads what has reached these conversations' transcripts since their last hook.
    pub fn reread(&self, desk: &mut Desk, conversations: &[RowId]) -> Result<()> {
        desk.batch(Actor::Agent, "captured", |batch| {
            for &row in conversations {
                let Some((conversation, state)) =
                    batch.store.conversation(row)?.zip(batch.store.transcript(row)?)
                else {
                    continue;
                };
                let length = state
                    .path
                    .as_ref()
                    .and_then(|path| fs::metadata(path).ok())
                    .map(|file| file.len());
                if let Some(host) = adapter(&conversation.host)
                    && length.is_some_and(|length| length != state.read_bytes as u64)
                {
                    let sitting = Sitting::open(batch, &self.locator, &conversation, state, None)?;
                    guarded(batch, || sitting.read(host, None))?;
                }
            }
            Ok(())
        })
    }

    /// In the namespace that the event's folder is mapped to. Leaving that folder does not
    /// clear an agent's context, so a conversation never goes back to the default namespace.
    pub fn conversation_of(
        &self,
        store: &Store,
        host: &Adapter,
        call: &HookCall,
        event: &Event,
        config: &Config,
    ) -> Result<Conversation> {
        let namespace =
            self.locator.namespace_at(event.folder.as_ref(), config, &call.caller.namespace);
        let earlier = match namespace {
            DEFAULT_NAMESPACE => store.namespaces_holding(host.name, &event.conversation)?,
            _ => Vec::new(),
        };
        let wall = earlier.iter().rfind(|it| *it != DEFAULT_NAMESPACE);
        Ok(conversation(wall.map_or(namespace, String::as_str), host.name, &event.conversation))
    }

    fn take_call(&self, batch: &Batch, call: &HookCall) -> Result<Option<RowId>> {
        let Some((host, event)) =
            adapter(&call.host).and_then(|host| Some((host, Event::of(host, call)?)))
        else {
            return Ok(None);
        };
        let conversation = self.conversation_of(batch.store, host, call, &event, &batch.config)?;
        let row = batch.store.ensure_conversation(&conversation)?;
        if let Some(chat) = &call.caller.chat {
            batch.store.set_conversation_chat(row, chat)?;
        }
        if is_kept_out(&call.switches, &batch.config) {
            keep_out(batch, &conversation)?;
        }
        let new = || Transcript {
            conversation: row,
            folder: event.folder.clone(),
            ..Transcript::default()
        };
        let mut state = batch.store.transcript(row)?.unwrap_or_else(new);
        state.last_hook_ms = state.last_hook_ms.max(call.time_ms);
        state.has_stopped |= event.phase == Phase::Stop;
        state.has_ended = event.phase == Phase::End;
        state.path = event
            .transcript
            .as_ref()
            .map(|path| path.to_string_lossy().into_owned())
            .or(state.path);
        if event.phase == Phase::Compacted && !call.is_answered {
            batch.store.clear_injections(conversation.uid)?;
        }
        let sitting = Sitting::open(
            batch,
            &self.locator,
            &conversation,
            state,
            Some((&event.folder, call.time_ms)),
        )?;
        sitting.read(host, Some(&event)).map(|()| Some(row))
    }
}

/// Whether nothing of the conversation may be stored.
pub fn is_kept_out(Switches { is_capture_off, board, .. }: &Switches, config: &Config) -> bool {
    *is_capture_off || board.as_ref().is_some_and(|board| config.capture.excludes_board(board))
}

/// Input that makes us panic must not hold up the spool for ever.
fn guarded(batch: &Batch, work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| batch.store.atomically(work))).unwrap_or(Ok(()))
}

fn read_calls(file: &Path, damaged: &mut Vec<u8>) -> Result<Vec<HookCall>> {
    let bytes = fs::read(file).with_context(|| format!("can't read {}", file.display()))?;
    let mut calls = Vec::new();
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        match serde_json::from_slice(line) {
            Ok(call) => calls.push(call),
            // The daemon died as it wrote this, and so the hook spooled it again.
            Err(error) if error.is_eof() && !line.ends_with(b"\n") => {}
            Err(_) => damaged.extend(line),
        }
    }
    Ok(calls)
}

fn set_aside(desk: &Desk, lines: &[u8]) -> Result<()> {
    warn!("damaged lines of the spool are set aside");
    let case = aside::new_case(&desk.folders, desk.clock.now().local())?;
    fs::write(case.join("spool.jsonl"), lines)?;
    aside::close_case(
        &case,
        "Hook calls in memd's spool were damaged, and have been set aside. Their turns are read from \
         the agent's transcript when the conversation goes on, or by `memctl import` of it.",
    )
}
