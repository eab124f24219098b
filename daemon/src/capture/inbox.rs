//! What hooks leave for the writer.

use std::fs::{self, File};
use std::io::SeekFrom::End;
use std::io::{self, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use foldhash::HashMap;
use memd_proto::home::{Home, create_private_folder};
use memd_proto::spool::{self, HookCall};
use parking_lot::Mutex;

use crate::model::Uid;
use crate::store::Store;

const MAX_UNWRITTEN_BYTES: usize = 16 << 20;

/// A change to what a conversation's model has in its context.
#[derive(Clone, Debug)]
pub enum Note {
    Injected {
        conversation: Uid,
        record: Uid,
        tokens: u32,
    },
    /// A brief has shown its beginning, so a prompt that it fits still gets it.
    Glimpsed {
        conversation: Uid,
        record: Uid,
    },
    Compacted {
        conversation: Uid,
    },
}

pub struct Inbox {
    home: Home,
    /// One `write` makes a call survive `kill -9`, at a fraction of a commit's cost.
    journal: Mutex<File>,
    unwritten: Mutex<Vec<u8>>,
    /// Not committed yet. Losing these to a crash only repeats a memory once.
    notes: Mutex<Vec<Note>>,
}

impl Inbox {
    pub fn open(home: &Home) -> Result<Self> {
        create_private_folder(&home.spool())?;
        let inbox = Self {
            home: home.clone(),
            journal: Mutex::new(open_journal(home)?),
            unwritten: Mutex::default(),
            notes: Mutex::default(),
        };
        // A crash may have left half a line, which must not spoil the next.
        inbox.waiting_files()?;
        Ok(inbox)
    }

    /// A call that the disk does not take waits in memory.
    pub fn journal(&self, call: &HookCall) -> Result<()> {
        let line = call.to_line()?;
        self.append(&line).inspect_err(|_| {
            let mut unwritten = self.unwritten.lock();
            if unwritten.len() < MAX_UNWRITTEN_BYTES {
                unwritten.extend(&line);
            }
        })
    }

    fn append(&self, lines: &[u8]) -> Result<()> {
        let mut journal = self.journal.lock();
        let length = journal.seek(End(0))?;
        // Half a line would spoil the next.
        let written = journal.write_all(lines).inspect_err(|_| drop(journal.set_len(length)));
        written.with_context(|| format!("can't write in {}", self.home.state.display()))
    }

    pub fn note(&self, notes: impl IntoIterator<Item = Note>) {
        self.notes.lock().extend(notes);
    }

    /// The records that the conversation has been given since it was last compacted, with their tokens.
    pub fn injected(&self, store: &Store, wanted: Uid) -> Result<HashMap<Uid, u32>> {
        // Notes first: one that is committed meanwhile is then seen twice, not missed.
        let notes = self.notes.lock().clone();
        let mut injected: HashMap<_, _> = store.injections(wanted)?.into_iter().collect();
        for note in notes {
            match note {
                Note::Injected { conversation, record, tokens } if conversation == wanted => {
                    injected.insert(record, tokens);
                }
                Note::Compacted { conversation } if conversation == wanted => injected.clear(),
                _ => {}
            }
        }
        Ok(injected)
    }

    /// Moves the journal into the spool, and lists the spool.
    pub(super) fn waiting_files(&self) -> Result<Vec<PathBuf>> {
        let mut unwritten = self.unwritten.lock();
        if !unwritten.is_empty() {
            self.append(&unwritten)?;
            *unwritten = Vec::new();
        }
        drop(unwritten);
        if self.journal.lock().metadata()?.len() > 0 {
            create_private_folder(&self.home.spool())?;
            // Until the swap, calls still go to the moved file, which is read only afterwards.
            let spooled = spool::next_file(&self.home);
            let was_deleted = match fs::rename(journal_path(&self.home), &spooled) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => true,
                moved => moved.map(|()| false)?,
            };
            let fresh = open_journal(&self.home)?;
            let mut old = std::mem::replace(&mut *self.journal.lock(), fresh);
            if was_deleted {
                old.rewind()?;
                io::copy(&mut old, &mut File::create(spooled)?)?;
            }
        }
        Ok(spool::waiting_files(&self.home))
    }

    pub(super) fn uncommitted_notes(&self) -> Vec<Note> {
        self.notes.lock().clone()
    }

    pub(super) fn notes_committed(&self, count: usize) {
        self.notes.lock().drain(..count);
    }
}

fn journal_path(home: &Home) -> PathBuf {
    home.state.join("journal.jsonl")
}

fn open_journal(home: &Home) -> Result<File> {
    let path = journal_path(home);
    File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(&path)
        .with_context(|| format!("can't open {}", path.display()))
}
