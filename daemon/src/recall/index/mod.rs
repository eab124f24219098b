//! The hot index: everything that ranking needs, in flat arrays in RAM.
//!
//! It holds no text but single words, and follows the store by a cursor, so
//! one path serves a write, a start and a rebuild.

mod document;
mod file;
mod follow;
pub mod layout;
mod lists;
pub mod meaning;
pub mod vocabulary;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use document::speaker_key;
pub use follow::follow;

use crate::model::Memory;
use crate::store::{Cursor, RowId, StoredTurn};
use crate::text::language::{Language, Languages};
use crate::text::split::Form;
use crate::text::vectors::Table;
use document::Document;
use layout::{
    NONE, PIECE_WORD, Passage, PassageId, Posting, Record, RecordId, Scope, Thread, ThreadId,
};
use lists::Lists;
use meaning::{Code, Meaning};
use vocabulary::{Vocabulary, WordId};

#[derive(Default)]
pub struct Index {
    pub summary: Summary,
    pub vocabulary: Vocabulary,
    pub postings: Lists,
    pub records: Vec<Record>,
    pub passages: Vec<Passage>,
    pub threads: Vec<Thread>,
    /// Apart from `passages`, because the scoring loop reads nothing else of them.
    pub passage_threads: Vec<ThreadId>,
    /// Each passage's words in order.
    words: Vec<WordId>,
    /// By store row.
    turn_records: Vec<RecordId>,
    memory_records: Vec<RecordId>,
    conversation_threads: Vec<ThreadId>,
    /// By memory row: the rows of the turns that it quotes, and of the memories linked to it.
    pub quotes: Lists,
    pub links: Lists,
    /// By link row: the rows of its two memories.
    link_ends: Vec<[RowId; 2]>,
    pub meaning: Option<Meaning>,
    /// Passages added or removed since the last save.
    pub unsaved: usize,
}

/// The index's small, irregular parts.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub cursor: Cursor,
    pub scopes: Vec<Scope>,
    pub pins: BTreeSet<RecordId>,
    pub speakers: BTreeSet<u32>,
    pub live_passages: u32,
    /// Passages in each language.
    language_counts: Vec<u32>,
}

impl Index {
    pub fn new(table: Option<Arc<Table>>) -> Self {
        Self { meaning: table.map(Meaning::new), ..Self::default() }
    }

    /// An index of these alone. A memory's row is its place in the list.
    pub fn of(
        turns: &[StoredTurn],
        memories: &[Memory],
        table: Option<Arc<Table>>,
    ) -> Result<Self> {
        let mut index = Self::new(table.clone());
        let turns = turns.iter().map(|stored| Document::of_turn(stored, table.as_deref()));
        let memories = (0..)
            .zip(memories)
            .map(|(row, memory)| Document::of_memory(row, memory, table.as_deref()));
        turns.chain(memories).try_for_each(|document| index.put(&document)).map(|()| index)
    }

    pub fn table(&self) -> Option<Arc<Table>> {
        self.meaning.as_ref().map(|meaning| meaning.table.clone())
    }

    pub fn record(&self, id: RecordId) -> &Record {
        &self.records[id as usize]
    }

    pub fn thread_of(&self, passage: PassageId) -> ThreadId {
        self.passage_threads[passage as usize]
    }

    pub fn turn_record(&self, row: RowId) -> Option<RecordId> {
        self.live(&self.turn_records, row)
    }

    pub fn memory_record(&self, row: RowId) -> Option<RecordId> {
        self.live(&self.memory_records, row)
    }

    /// Word ids, with `PIECE_WORD` set on pieces of identifiers.
    pub fn words_of(&self, passage: PassageId) -> &[u32] {
        let passage = &self.passages[passage as usize];
        &self.words[passage.first_word as usize..][..passage.word_count as usize]
    }

    pub fn passages_in(&self, language: Language) -> u32 {
        self.summary.language_counts.get(language.index()).copied().unwrap_or(0)
    }

    fn live(&self, records: &[RecordId], row: RowId) -> Option<RecordId> {
        get(records, row).filter(|&id| self.record(id).passage_count > 0)
    }

    /// Adds the document, or replaces the one from the same row.
    fn put(&mut self, document: &Document) -> Result<()> {
        let has_room = self.passages.len() + document.passages.len() <= Posting::MAX_PASSAGES;
        ensure!(has_room, "the index is full: it holds {} passages at most", Posting::MAX_PASSAGES);
        let mut record = document.record;
        let rows = if record.is_turn() { &mut self.turn_records } else { &mut self.memory_records };
        let id = get(rows, record.row).unwrap_or(self.records.len() as RecordId);
        set(rows, record.row, id, NONE);

        let scope = self.intern(&document.scope);
        if let Some(&Record { thread, previous, next, .. }) = self.records.get(id as usize) {
            self.remove(id);
            (record.thread, record.previous, record.next) = (thread, previous, next);
        } else {
            record.thread = self.thread_for(document.conversation, scope, record.day);
            let thread = &mut self.threads[record.thread as usize];
            (record.previous, record.next) = (std::mem::replace(&mut thread.last_record, id), NONE);
            if let Some(previous) = self.records.get_mut(record.previous as usize) {
                previous.next = id;
            }
        }
        let thread = &mut self.threads[record.thread as usize];
        (thread.scope, thread.first_day, thread.last_day) =
            (scope, thread.first_day.min(record.day), thread.last_day.max(record.day));
        (record.first_passage, record.passage_count) =
            (self.passages.len() as u32, document.passages.len() as u32);
        set(&mut self.records, id, record, record);

        self.summary.pins.extend(document.is_pinned.then_some(id));
        self.summary.speakers.extend((record.speaker != 0).then_some(record.speaker));
        self.add_passages(id, document);
        Ok(())
    }

    fn add_passages(&mut self, record: RecordId, document: &Document) {
        let reading = document.analysis.reading;
        let mut tokens = document.analysis.content().peekable();
        for range in &document.passages {
            let first_word = self.words.len();
            while let Some((text, token)) =
                tokens.next_if(|(_, token)| (token.offset as usize) < range.end)
            {
                let is_loose = token.form == Form::Word
                    || token.form == Form::Piece && text.chars().all(char::is_alphabetic);
                let word = self.learn(
                    text,
                    if is_loose { reading.languages.for_word(text) } else { Languages::default() },
                    token.form,
                );
                if self.words.len() - first_word < usize::from(u16::MAX) {
                    self.words.push(word | if token.form == Form::Piece { PIECE_WORD } else { 0 });
                }
            }
            let id = self.passages.len() as PassageId;
            self.passages.push(Passage {
                record,
                start: range.start as u32,
                end: range.end as u32,
                first_word: first_word as u32,
                word_count: (self.words.len() - first_word) as u16,
                is_outdated: 0,
                language: reading.likely.map_or(0, |language| language.index() as u8 + 1),
            });
            self.passage_threads.push(self.record(record).thread);
            self.count(id, 1);

            let mut words = self.words_of(id).to_vec();
            let length_class =
                Posting::length_class(words.iter().filter(|&word| word & PIECE_WORD == 0).count());
            words.sort_unstable_by_key(|word| word.rotate_left(1));
            for same in words.chunk_by(|a, b| (a ^ b) & !PIECE_WORD == 0) {
                self.postings.push(
                    same[0] & !PIECE_WORD,
                    Posting::pack(id, same[0] & PIECE_WORD != 0, same.len(), length_class),
                );
            }
        }
        if let Some(meaning) = &mut self.meaning {
            document.codes.iter().for_each(|code| meaning.passages.push(code));
        }
    }

    fn learn(&mut self, text: &str, languages: Languages, form: Form) -> WordId {
        let word = self.vocabulary.learn(text, languages);
        if let Some(meaning) = &mut self.meaning
            && word as usize == meaning.words.signs.len()
        {
            let vector = (languages.0 != 0 || form == Form::Characters)
                .then(|| meaning.table.word(text))
                .flatten();
            meaning
                .words
                .push(&vector.map(|vector| Code::of(&vector.direction)).unwrap_or_default());
        }
        word
    }

    /// Takes out the record's words, wholly: it may have been forgotten. Its place among its neighbours stays.
    fn remove(&mut self, id: RecordId) {
        self.summary.pins.remove(&id);
        for passage in self.record(id).passages() {
            self.count(passage, -1);
            let Passage { first_word, word_count, .. } = self.passages[passage as usize];
            for at in first_word as usize..first_word as usize + word_count as usize {
                let word = std::mem::take(&mut self.words[at]) & !PIECE_WORD;
                let Ok(position) = self
                    .postings
                    .get(word)
                    .binary_search_by_key(&passage, |&it| Posting::passage(it))
                else {
                    continue;
                };
                self.postings.remove_at(word, position);
                if self.postings.get(word).is_empty() {
                    self.vocabulary.erase(word);
                    self.meaning.iter_mut().for_each(|meaning| meaning.words.erase(word));
                }
            }
            self.passages[passage as usize].word_count = 0;
            self.meaning.iter_mut().for_each(|meaning| meaning.passages.erase(passage));
        }
        self.records[id as usize].passage_count = 0;
    }

    /// Counts a passage in or out of the totals.
    fn count(&mut self, id: PassageId, sign: i32) {
        let add = |total: &mut u32, amount: u16| {
            *total = total.saturating_add_signed(sign * i32::from(amount))
        };
        let passage = self.passages[id as usize];
        add(&mut self.summary.live_passages, 1);
        let thread = self.records[passage.record as usize].thread;
        add(&mut self.threads[thread as usize].word_count, passage.word_count);
        if let Some(language) = passage.language.checked_sub(1) {
            self.summary.language_counts.resize(Language::COUNT, 0);
            add(&mut self.summary.language_counts[language as usize], 1);
        }
        self.unsaved += 1;
    }

    fn intern(&mut self, scope: &Scope) -> u32 {
        let scopes = &mut self.summary.scopes;
        scopes.iter().rposition(|known| known == scope).unwrap_or_else(|| {
            scopes.push(scope.clone());
            scopes.len() - 1
        }) as u32
    }

    fn thread_for(&mut self, conversation: RowId, scope: u32, day: i32) -> ThreadId {
        let open = get(&self.conversation_threads, conversation)
            .filter(|&id| conversation != 0 && self.threads[id as usize].scope == scope);
        open.unwrap_or_else(|| {
            let id = self.threads.len() as ThreadId;
            self.threads.push(Thread {
                scope,
                conversation,
                last_record: NONE,
                word_count: 0,
                first_day: day,
                last_day: day,
            });
            set(&mut self.conversation_threads, conversation, id, NONE);
            id
        })
    }

    fn set_link(&mut self, link: RowId, ends: Option<[RowId; 2]>) {
        if let Some(&[source, target]) = self.link_ends.get(link as usize) {
            self.links.remove(source, target);
            self.links.remove(target, source);
        }
        set(&mut self.link_ends, link, ends.unwrap_or_default(), [0; 2]);
        if let Some([source, target]) = ends {
            self.links.push(source, target);
            self.links.push(target, source);
        }
    }

    fn mark_outdated(&mut self, turn: RowId, offsets: &[u32]) {
        for id in self.turn_record(turn).map(|id| self.record(id).passages()).into_iter().flatten()
        {
            let passage = &mut self.passages[id as usize];
            passage.is_outdated =
                offsets.iter().any(|offset| (passage.start..passage.end).contains(offset)).into();
        }
    }
}

fn get(map: &[u32], key: u32) -> Option<u32> {
    map.get(key as usize).copied().filter(|&value| value != NONE)
}

fn set<T: Clone>(map: &mut Vec<T>, key: u32, value: T, filler: T) {
    if map.len() <= key as usize {
        map.resize(key as usize + 1, filler);
    }
    map[key as usize] = value;
}
