//! Draining the spool into the store.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueEnum;
use memd_proto::host::Host;
use memd_proto::spool::HookCall;
use tracing::warn;

use super::inbox::{Inbox, Note};
use super::sitting::Sitting;
use super::{Event, Phase, adapter, conversation, transcript};
use crate::model::{Actor, Conversation, Uid};
use crate::project::Locator;
use crate::store::{RowId, Transcript};
use crate::write::{Batch, Desk};

/// Bounds the memory and the transaction that a long outage's spool takes.
const FILES_AT_ONCE: usize = 200;

#[derive(Clone)]
pub struct Recorder {
    pub inbox: Arc<Inbox>,
    pub locator: Arc<Locator>,
}

/// One look at a conversation.
struct Visit {
    host: Host,
    conversation: Conversation,
    /// The hook that prompted it, if one did.
    hook: Option<(HookCall, Event)>,
    folder: String,
    project: Option<Uid>,
    branch: Option<String>,
}

impl Recorder {
    /// Returns the conversations whose transcripts may get more without another hook.
    pub fn drain(&self, desk: &mut Desk) -> Result<Vec<RowId>> {
        let files = self.inbox.waiting_files()?;
        let notes = self.inbox.uncommitted_notes();
        let mut touched = Vec::new();
        let mut chunks = files.chunks(FILES_AT_ONCE);
        let first = chunks.next().unwrap_or_default();
        for (files, notes) in
            [(first, &notes[..])].into_iter().chain(chunks.map(|files| (files, &[][..])))
        {
            let mut calls = Vec::new();
            for file in files {
                calls.extend(read_calls(file)?);
            }
            calls.sort_by_key(|call| call.time_ms);
            let mut visits: Vec<Visit> = Vec::new();
            for call in calls {
                visits.extend(self.plan_hook(desk, call, &visits)?);
            }
            touched.extend(commit(desk, notes, &visits)?);
            self.inbox.notes_committed(notes.len());
            files.iter().try_for_each(fs::remove_file)?;
        }
        Ok(touched)
    }

    /// Reads what has reached these conversations' transcripts since their last hook.
    pub fn reread(&self, desk: &mut Desk, conversations: &[RowId]) -> Result<()> {
        let mut visits = Vec::new();
        for &row in conversations {
            let Some((conversation, state)) =
                desk.store.conversation(row)?.zip(desk.store.transcript(row)?)
            else {
                continue;
            };
            let length =
                state.path.as_ref().and_then(|path| fs::metadata(path).ok()).map(|file| file.len());
            if let Ok(host) = Host::from_str(&conversation.host, false)
                && length.is_some_and(|length| length != state.read_bytes as u64)
            {
                visits.push(self.plan(desk, host, conversation, state.folder, None)?);
            }
        }
        commit(desk, &[], &visits).map(drop)
    }

    /// An agent that changes into a subfolder is still in the same project, so outside
    /// repositories a conversation stays in the folder where it began.
    pub fn folder_of(
        &self,
        current: &str,
        earlier: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<String> {
        if self.locator.locate(Path::new(current)).is_repository() {
            return Ok(current.into());
        }
        Ok(earlier()?.unwrap_or_else(|| current.into()))
    }

    fn plan_hook(&self, desk: &Desk, call: HookCall, planned: &[Visit]) -> Result<Option<Visit>> {
        let Some(event) = Event::of(&call).filter(|_| !call.caller.internal) else {
            return Ok(None);
        };
        let conversation = conversation(&call.caller.namespace, call.host, &event.conversation);
        let earlier =
            || match planned.iter().rfind(|visit| visit.conversation.uid == conversation.uid) {
                Some(visit) => Ok(Some(visit.folder.clone())),
                None => desk.store.conversation_folder(conversation.uid),
            };
        let folder =
            self.folder_of(event.folder.as_ref().unwrap_or(&call.caller.folder), earlier)?;
        self.plan(desk, call.host, conversation, folder, Some((call, event))).map(Some)
    }

    fn plan(
        &self,
        desk: &Desk,
        host: Host,
        conversation: Conversation,
        folder: String,
        hook: Option<(HookCall, Event)>,
    ) -> Result<Visit> {
        let place = self.locator.locate(Path::new(&folder));
        Ok(Visit {
            host,
            conversation,
            hook,
            project: desk.project(&place)?,
            branch: place.branch(),
            folder,
        })
    }
}

fn read_calls(file: &Path) -> Result<Vec<HookCall>> {
    let bytes = fs::read(file).with_context(|| format!("can't read {}", file.display()))?;
    let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let parse = |line| {
        serde_json::from_slice(line)
            .inspect_err(|_| warn!("a damaged line in the spool was skipped"))
            .ok()
    };
    Ok(lines.filter_map(parse).collect())
}

fn commit(desk: &mut Desk, notes: &[Note], visits: &[Visit]) -> Result<Vec<RowId>> {
    if notes.is_empty() && visits.is_empty() {
        return Ok(Vec::new());
    }
    let clock = desk.clock.clone();
    desk.batch(Actor::Agent, "captured", |batch| {
        for note in notes {
            match *note {
                Note::Injected { conversation, record, tokens } => {
                    batch.store.add_injection(conversation, record, tokens)?
                }
                Note::Compacted { conversation } => batch.store.clear_injections(conversation)?,
            }
        }
        // A call that makes us panic must not hold up the spool for ever.
        let guarded = |visit| {
            catch_unwind(AssertUnwindSafe(|| {
                batch.store.atomically(|| record(batch, &clock, visit))
            }))
            .ok()
        };
        visits.iter().filter_map(guarded).collect()
    })
}

fn record(batch: &Batch, clock: &crate::config::Clock, visit: &Visit) -> Result<RowId> {
    let row = batch.store.ensure_conversation(&visit.conversation)?;
    let mut state = batch
        .store
        .transcript(row)?
        .unwrap_or(Transcript { conversation: row, ..Transcript::default() });
    state.folder.clone_from(&visit.folder);
    if let Some((call, event)) = &visit.hook {
        state.last_hook_ms = state.last_hook_ms.max(call.time_ms);
        state.has_stopped |= event.phase == Phase::Stop;
        state.path = event
            .transcript
            .as_ref()
            .map(|path| path.to_string_lossy().into_owned())
            .or(state.path);
        if event.phase == Phase::Compacted && !call.is_answered {
            batch.store.clear_injections(visit.conversation.uid)?;
        }
    }

    let time = visit.hook.as_ref().map_or(batch.now, |(call, _)| clock.at(call.time_ms));
    let mut sitting = Sitting::open(
        batch,
        clock,
        &visit.conversation,
        row,
        (visit.project, visit.branch.clone()),
        time,
    )?;
    sitting.is_internal = state.is_internal;
    // A transcript that is not there yet is read at a later look.
    for item in transcript::read_on(adapter(visit.host), &visit.conversation.name, &mut state)
        .unwrap_or_default()
    {
        sitting.take_item(item)?;
    }
    if let Some((_, event)) = &visit.hook {
        sitting.take_payload(event)?;
    }
    state.is_internal = sitting.is_internal;
    sitting.close()?;
    batch.store.put_transcript(&state)?;
    Ok(row)
}
