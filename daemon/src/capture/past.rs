//! Past transcripts of any host, cut into stretches that are stored as live capture would store them.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use memd_proto::message::DEFAULT_NAMESPACE;
use serde_json::Value;

use super::adapter::{Adapter, Format};
use super::item::Item;
use super::sitting::Sitting;
use super::transcript::OPENING_LINES;
use super::{ADAPTERS, conversation, document, lines};
use crate::model::Role;
use crate::project::Locator;
use crate::store::Transcript;
use crate::write::Batch;

/// A stretch ends at the first prompt after this much, and at any line after eight times as much.
const STRETCH_BYTES: usize = 256 << 10;
/// Enough of a file to tell a document from lines.
const START_BYTES: u64 = 256 << 10;
/// What an item takes beside its text.
const ITEM_BYTES: usize = 400;

/// Consecutive messages of one conversation.
pub struct Stretch {
    host: &'static Adapter,
    conversation: String,
    /// Where the conversation began, and where it is as the stretch begins.
    folders: (String, String),
    /// Where the stretches before it were, the latest last.
    visited: Vec<String>,
    items: Vec<Item>,
    pub bytes: usize,
    /// It begins inside an exchange, so it needs the state that the stretch before it left.
    pub is_sequel: bool,
}

impl Stretch {
    pub fn messages(&self) -> u64 {
        self.items.iter().filter(|item| matches!(item, Item::Message(_))).count() as u64
    }

    pub fn folder(&self) -> &str {
        &self.folders.0
    }

    /// Returns the number of new turns.
    pub fn store(
        self,
        batch: &Batch,
        locator: &Locator,
        terms: &Terms,
        state: &mut Transcript,
    ) -> Result<u64> {
        let namespace_at =
            |folder: &str| locator.namespace_at(folder.as_ref(), &batch.config, &terms.namespace);
        // The folder or variable that once put it behind a wall may be gone.
        let holders = batch.store.namespaces_holding(self.host.name, &self.conversation)?;
        let (own, mut added) = match namespace_at(self.folder()) {
            DEFAULT_NAMESPACE => (holders.first().map_or(DEFAULT_NAMESPACE, String::as_str), 0),
            mapped => (mapped, 0),
        };
        let visited = self.items.iter().filter_map(Item::folder);
        let walled = self.visited.iter().rfind(|folder| namespace_at(folder) != DEFAULT_NAMESPACE);
        let wall = walled.map(|folder| namespace_at(folder).to_owned());
        let others: BTreeMap<_, _> = visited
            .chain([&self.folders.1])
            .chain(walled)
            .map(|folder| (namespace_at(folder), folder))
            .collect();
        // Each namespace that the conversation has moved into takes what was said there.
        for (namespace, folder) in others
            .into_iter()
            .filter(|(namespace, _)| ![own, DEFAULT_NAMESPACE].contains(namespace))
        {
            let conversation = conversation(namespace, self.host.name, &self.conversation);
            let state = Transcript {
                conversation: batch.store.ensure_conversation(&conversation)?,
                folder: folder.clone(),
                wall: wall.clone(),
                ..Transcript::default()
            };
            let sitting = Sitting::open(
                batch,
                locator,
                &conversation,
                state,
                Some((&self.folders.1, terms.time_ms)),
            )?;
            added += sitting.import(self.items.clone(), terms.is_to_distil)?.0;
        }

        let conversation = conversation(own, self.host.name, &self.conversation);
        // The state of live capture is left alone, as the conversation may still be going on.
        if !self.is_sequel {
            let row = batch.store.ensure_conversation(&conversation)?;
            let folder = batch
                .store
                .transcript(row)?
                .map_or_else(|| self.folder().into(), |live| live.folder);
            *state = Transcript { conversation: row, folder, wall, ..Transcript::default() };
        }
        let (began_in, now_in) = &self.folders;
        let folder = if now_in == began_in { state.folder.clone() } else { now_in.clone() };
        let sitting = Sitting::open(
            batch,
            locator,
            &conversation,
            state.clone(),
            Some((&folder, terms.time_ms)),
        )?;
        let added_here;
        (added_here, *state) = sitting.import(self.items, terms.is_to_distil)?;
        Ok(added + added_here)
    }
}

/// How a file's stretches are stored.
#[derive(Clone)]
pub struct Terms {
    pub namespace: String,
    pub is_to_distil: bool,
    /// For messages that give no time.
    pub time_ms: i64,
}

/// Hands over each stretch in turn. False if the file is no host's transcript.
pub fn read(
    mut source: impl Read,
    path: &Path,
    take: impl FnMut(Stretch) -> Result<()>,
) -> Result<bool> {
    let mut cutter =
        Cutter { path, take, current: None, is_subagent: false, folder: String::new() };
    let mut start = Vec::new();
    if source.by_ref().take(START_BYTES).read_to_end(&mut start).is_err()
        || !start.trim_ascii_start().starts_with(b"{")
    {
        return Ok(false);
    }
    let mut reader = BufReader::with_capacity(64 << 10, start.chain(source));
    if document::is_one(&start) {
        let outcome = document::read(reader, |line| cutter.take_line(&line, 0));
        if cutter.current.is_some() {
            outcome.with_context(|| path.display().to_string())?;
        }
    } else {
        let is_wanted = |kind: &str| formats().any(|(_, format)| (format.is_wanted)(kind));
        let (mut place, mut count) = (0, 0);
        while (count < OPENING_LINES || cutter.current.is_some())
            && let Some((length, line)) = lines::next(&mut reader, is_wanted)?
        {
            line.map_or(Ok(()), |line| cutter.take_line(&line, place))?;
            (place, count) = (place + length, count + 1);
        }
    }
    let is_transcript = cutter.current.is_some();
    cutter.hand_over(None).map(|()| is_transcript)
}

fn formats() -> impl Iterator<Item = (&'static Adapter, &'static Format)> {
    ADAPTERS.iter().filter_map(|host| Some((host, host.format.as_ref()?)))
}

struct Cutter<'a, Take> {
    path: &'a Path,
    take: Take,
    current: Option<Stretch>,
    is_subagent: bool,
    /// Where the conversation is now.
    folder: String,
}

impl<Take: FnMut(Stretch) -> Result<()>> Cutter<'_, Take> {
    fn take_line(&mut self, line: &Value, place: u64) -> Result<()> {
        self.follow_opening(line)?;
        let Some(stretch) = self.current.as_ref().filter(|_| !self.is_subagent) else {
            return Ok(());
        };
        let format =
            stretch.host.format.as_ref().filter(|format| (format.is_wanted)(lines::kind(line)));
        let items = format.and_then(|format| (format.items)(line, &stretch.conversation, place));
        items.into_iter().flatten().try_for_each(|item| self.take_item(item))
    }

    /// Files may have been joined, so a conversation can begin at any line.
    fn follow_opening(&mut self, line: &Value) -> Result<()> {
        let mut readers = formats().filter(|(_, format)| (format.is_wanted)(lines::kind(line)));
        let found =
            readers.find_map(|(host, format)| Some((host, (format.opening)(line, self.path)?)));
        let Some((host, opening)) = found else { return Ok(()) };
        if self.current.as_ref().is_some_and(|stretch| stretch.conversation == opening.conversation)
        {
            return Ok(());
        }
        (self.folder, self.is_subagent) = (opening.locate(self.path), opening.is_subagent);
        self.hand_over(Some(Stretch {
            host,
            conversation: opening.conversation,
            folders: (self.folder.clone(), self.folder.clone()),
            visited: Vec::new(),
            items: Vec::new(),
            bytes: 0,
            is_sequel: false,
        }))
    }

    fn take_item(&mut self, item: Item) -> Result<()> {
        let (role, length) = match &item {
            Item::Message(message) => (Some(message.role), message.id.len() + message.text.len()),
            _ => (None, 0),
        };
        let is_prompt = role == Some(Role::User);
        let limit = if is_prompt { STRETCH_BYTES } else { 8 * STRETCH_BYTES };
        if let Some(full) = self.current.as_ref().filter(|stretch| stretch.bytes >= limit) {
            let mut visited = full.visited.clone();
            for folder in full.items.iter().filter_map(Item::folder) {
                visited.retain(|earlier| earlier != folder);
                visited.push(folder.clone());
            }
            self.hand_over(Some(Stretch {
                visited,
                host: full.host,
                conversation: full.conversation.clone(),
                folders: (full.folders.0.clone(), self.folder.clone()),
                items: Vec::new(),
                bytes: 0,
                is_sequel: !is_prompt,
            }))?;
        }
        if let Item::Folder(folder) = &item {
            self.folder.clone_from(folder);
        }
        if let Some(stretch) = &mut self.current {
            stretch.bytes += ITEM_BYTES + length;
            stretch.items.push(item);
        }
        Ok(())
    }

    fn hand_over(&mut self, next: Option<Stretch>) -> Result<()> {
        let done = std::mem::replace(&mut self.current, next);
        done.filter(|stretch| !stretch.items.is_empty()).map_or(Ok(()), &mut self.take)
    }
}
