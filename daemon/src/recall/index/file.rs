//! The index on disk: its arrays as they lie in memory, then a checksum. It is
//! a cache, so any doubt about it means a rebuild.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memd_proto::frame::Version;
use xxhash_rust::xxh3::Xxh3Default;

use super::Index;
use super::lists::Lists;
use super::meaning::{Codes, Meaning};
use super::vocabulary::{Key, Vocabulary};
use crate::store::Store;
use crate::text::vectors::Table;

/// Raise this when the layout or text analysis changes within a release.
const FORMAT: u32 = 1;

fn label(table: Option<&Table>) -> String {
    format!(
        "memd index {FORMAT} of {:?}, vectors {:?}",
        Version::OURS.release,
        table.map(Table::fingerprint)
    )
}

impl Index {
    pub fn save(&self, path: &Path, store: &Store) -> Result<()> {
        let draft = path.with_extension("draft");
        let saved =
            self.write(File::create(&draft)?, store).and_then(|()| Ok(fs::rename(&draft, path)?));
        saved.inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn write(&self, file: File, store: &Store) -> Result<()> {
        let mut out =
            Writer { file: BufWriter::with_capacity(1 << 18, file), hasher: Xxh3Default::new() };
        out.array(label(self.table().as_deref()).as_bytes())?;
        out.array(&serde_json::to_vec(&self.summary)?)?;
        out.array(store.landmark(self.summary.cursor)?.as_bytes())?;
        out.array(self.vocabulary.texts.as_bytes())?;
        out.array(&self.vocabulary.words)?;
        out.lists(&self.vocabulary.grams)?;
        out.array(&self.vocabulary.keys.iter().copied().collect::<Vec<Key>>())?;
        out.lists(&self.postings)?;
        out.array(&self.records)?;
        out.array(&self.passages)?;
        out.array(&self.threads)?;
        for array in [
            &self.passage_threads,
            &self.words,
            &self.turn_records,
            &self.memory_records,
            &self.conversation_threads,
        ] {
            out.array(array)?;
        }
        out.lists(&self.quotes)?;
        out.lists(&self.links)?;
        out.array(&self.link_ends)?;
        for codes in self.meaning.iter().flat_map(|meaning| [&meaning.passages, &meaning.words]) {
            out.array(&codes.signs)?;
            out.array(&codes.levels)?;
        }
        out.array(&[out.hasher.digest()])?;
        Ok(out.file.flush()?)
    }

    pub fn load(path: &Path, store: &Store, table: Option<Arc<Table>>) -> Result<Self> {
        let file = File::open(path)?;
        let mut input = Reader { left: file.metadata()?.len(), file, hasher: Xxh3Default::new() };
        ensure!(
            input.array::<u8>()? == label(table.as_deref()).as_bytes(),
            "it is of another version or word-vector table"
        );
        let summary: super::Summary = serde_json::from_slice(&input.array()?)?;
        ensure!(
            input.array::<u8>()? == store.landmark(summary.cursor)?.as_bytes(),
            "it does not match the store"
        );
        let (texts, words, grams, keys) =
            (input.array()?, input.array()?, input.lists()?, input.array()?);
        let mut index = Self {
            summary,
            postings: input.lists()?,
            records: input.array()?,
            passages: input.array()?,
            threads: input.array()?,
            passage_threads: input.array()?,
            words: input.array()?,
            turn_records: input.array()?,
            memory_records: input.array()?,
            conversation_threads: input.array()?,
            quotes: input.lists()?,
            links: input.lists()?,
            link_ends: input.array()?,
            ..Self::default()
        };
        if let Some(table) = table {
            let mut codes = || anyhow::Ok(Codes { signs: input.array()?, levels: input.array()? });
            index.meaning = Some(Meaning { table, passages: codes()?, words: codes()? });
        }
        let checksum = input.hasher.digest();
        ensure!(input.array::<u64>()? == [checksum], "its checksum is wrong");
        index.vocabulary = Vocabulary::from_parts(String::from_utf8(texts)?, words, grams, &keys);
        Ok(index)
    }
}

struct Writer {
    file: BufWriter<File>,
    hasher: Xxh3Default,
}

impl Writer {
    fn array<T: Pod>(&mut self, items: &[T]) -> Result<()> {
        self.joined([items].into_iter())
    }

    fn lists(&mut self, lists: &Lists) -> Result<()> {
        let (spans, items) = lists.packed();
        self.array(&spans)?;
        self.joined(items)
    }

    fn joined<'a, T: Pod>(&mut self, parts: impl Iterator<Item = &'a [T]> + Clone) -> Result<()> {
        let count: u64 = parts.clone().map(|part| part.len() as u64).sum();
        self.file.write_all(&count.to_ne_bytes())?;
        for part in parts {
            self.hasher.update(cast_slice(part));
            self.file.write_all(cast_slice(part))?;
        }
        Ok(())
    }
}

struct Reader {
    file: File,
    left: u64,
    hasher: Xxh3Default,
}

impl Reader {
    fn array<T: Pod>(&mut self) -> Result<Vec<T>> {
        let mut count = [0; 8];
        self.file.read_exact(&mut count)?;
        let count = u64::from_ne_bytes(count);
        ensure!(count <= self.left / size_of::<T>() as u64, "it is cut short");
        self.left -= count * size_of::<T>() as u64;
        let mut items = bytemuck::zeroed_vec::<T>(count as usize);
        self.file.read_exact(cast_slice_mut(&mut items))?;
        self.hasher.update(cast_slice(&items));
        Ok(items)
    }

    fn lists(&mut self) -> Result<Lists> {
        Ok(Lists { spans: self.array()?, items: self.array()? })
    }
}
