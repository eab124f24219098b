//! Importing an agent's own transcript, and going on where an earlier import stopped.

use std::mem;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use memd_proto::command::Input;
use memd_proto::home::unix_ms;

use super::import::{CHUNK_BYTES, Imported, Importer};
use crate::capture::past::{self, Stretch, Terms};
use crate::model::{Actor, Uid};
use crate::store::Transcript;

/// The bookmark of a file that was read to its end.
const FINISHED: i64 = i64::MAX;

/// False if the input is no host's transcript.
pub(super) fn import(
    importer: &Importer,
    input: &Input,
    position: &str,
    imported: &mut Imported,
) -> Result<bool> {
    let Ok(source) = super::open(input) else { return Ok(false) };
    // Some hosts say only in a transcript's path whose it is.
    let path = Path::new(&importer.caller.folder).join(&input.path);
    let path = path.canonicalize().unwrap_or(path);
    let file = path.metadata().ok().filter(|file| file.is_file());
    let modified = file.as_ref().and_then(|file| file.modified().ok());
    let terms = Terms {
        namespace: importer.caller.namespace.clone(),
        is_to_distil: importer.is_to_distil,
        time_ms: unix_ms(modified.unwrap_or_else(SystemTime::now)),
    };
    // A file that has changed is read from its start; ids keep its turns from repeating.
    let bookmark = file.map(|file| {
        let version = format!("{} {} {modified:?}", path.display(), file.len());
        format!("imported {}", Uid::derived(&[&terms.namespace, &version]))
    });
    let key = bookmark.clone();
    let stored = importer
        .writer
        .run_blocking(move |desk| key.map_or(Ok(None), |key| desk.store.setting::<i64>(&key)))?;
    if stored == Some(FINISHED) {
        return Ok(true);
    }

    let mut chunk =
        Chunk { importer, terms, bookmark, stretches: Vec::new(), state: Transcript::default() };
    // The stretches seen, and those of them before the last place from which reading can go on.
    let (mut seen, mut whole) = (0, 0);
    let is_transcript = past::read(source, &path, |stretch| {
        if !stretch.is_sequel {
            whole = seen;
        }
        seen += 1;
        if chunk.stretches.iter().map(|stretch| stretch.bytes).sum::<usize>() >= CHUNK_BYTES {
            chunk.store(whole, imported)?;
        }
        if seen > stored.unwrap_or(0) {
            chunk.stretches.push(stretch);
        }
        importer.report(|| format!("{position}{} turns so far", imported.turns))
    })?;
    if is_transcript {
        chunk.store(FINISHED, imported)?;
    }
    Ok(is_transcript)
}

/// What goes into one transaction.
struct Chunk<'a> {
    importer: &'a Importer<'a>,
    terms: Terms,
    bookmark: Option<String>,
    stretches: Vec<Stretch>,
    state: Transcript,
}

impl Chunk<'_> {
    /// Stores the stretches, and with them the number that a later import may pass over.
    fn store(&mut self, done: i64, imported: &mut Imported) -> Result<()> {
        let (stretches, mut state) = (mem::take(&mut self.stretches), mem::take(&mut self.state));
        let (terms, bookmark, locator) =
            (self.terms.clone(), self.bookmark.clone(), self.importer.locator.clone());
        let messages: u64 = stretches.iter().map(Stretch::messages).sum();
        let added;
        (added, self.state) = self.importer.writer.run_blocking(move |desk| {
            desk.batch(Actor::Import, "imported", |batch| {
                let mut added = 0;
                for stretch in stretches {
                    added += stretch.store(batch, &locator, &terms, &mut state)?;
                }
                bookmark.map_or(Ok(()), |key| batch.store.set_setting(&key, done))?;
                Ok((added, state))
            })
        })?;
        imported.turns += added;
        imported.skipped += messages - added;
        Ok(())
    }
}
