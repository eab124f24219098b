//! What the index keeps of each record: plain integers, so that ranking never touches the store.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::model::{Age, Kind, Uid, taxonomy};
use crate::store::RowId;

pub type RecordId = u32;
pub type PassageId = u32;
pub type ThreadId = u32;
pub const NONE: u32 = u32::MAX;

/// A turn or a current memory.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub time_ms: i64,
    /// In the store's table of turns or of memories.
    pub row: RowId,
    pub thread: ThreadId,
    pub previous: RecordId,
    pub next: RecordId,
    pub first_passage: PassageId,
    /// None once it is gone.
    pub passage_count: u32,
    /// A hash of the speaker's first name, or 0.
    pub speaker: u32,
    pub day: i32,
    /// The days that the text speaks of, counted from `day`; a count of 0 if it names none.
    pub mentioned_from: i16,
    pub mentioned_days: u16,
    pub flags: u8,
    pub kind: u8,
    pub category: u8,
    pub age: u8,
}

impl Record {
    /// The user said or added it.
    pub const FROM_USER: u8 = 1;
    pub const ENDS_IN_QUESTION: u8 = 2;
    /// It is a question and says nothing else.
    pub const ONLY_ASKS: u8 = 4;
    pub const FIRST_PERSON: u8 = 8;
    /// An echo of our own output, a mere "ok", or what is wrong or outdated: searchable, but never injected.
    pub const IS_NOISE: u8 = 16;
    pub const IS_PRIVATE: u8 = 32;
    /// It tells what its speaker did.
    pub const REPORTS: u8 = 64;
    /// "Not" is a stop word, yet it makes the same words say the opposite.
    pub const NEGATES: u8 = 128;

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn kind(&self) -> Kind {
        Kind::ALL[self.kind as usize]
    }

    pub fn is_turn(&self) -> bool {
        self.kind == Kind::Turn as u8
    }

    pub fn age(&self) -> Age {
        Age::ALL[self.age as usize]
    }

    pub fn category(&self) -> Option<&'static str> {
        (!self.is_turn()).then(|| taxonomy::categories(self.kind())[self.category as usize])
    }

    pub fn passages(&self) -> std::ops::Range<PassageId> {
        self.first_passage..self.first_passage + self.passage_count
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Passage {
    pub record: RecordId,
    /// Bytes of the record's text.
    pub start: u32,
    pub end: u32,
    pub first_word: u32,
    pub word_count: u16,
    /// A memory made from it has been replaced, so it must not be injected as current.
    pub is_outdated: u8,
    /// The index of its language plus one, or 0 if that is unsure.
    pub language: u8,
}

/// A conversation's turns within one project, or one memory.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Thread {
    pub scope: u32,
    /// 0 for a memory.
    pub conversation: RowId,
    pub last_record: RecordId,
    pub word_count: u32,
    pub first_day: i32,
    pub last_day: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub namespace: String,
    pub project: Option<Uid>,
}

/// A passage in the high 24 bits. The low 8 hold all that BM25 needs, so scoring is one table lookup.
pub struct Posting;

impl Posting {
    pub const MAX_PASSAGES: usize = 1 << 24;
    /// The word occurs only as a piece of an identifier.
    pub const PIECE: u32 = 0x80;
    const LENGTH_STEP: f32 = 1.32;

    pub fn pack(passage: PassageId, is_piece: bool, count: usize, length_class: u32) -> u32 {
        passage << 8
            | if is_piece { Self::PIECE } else { 0 }
            | (count.min(8) as u32 - 1) << 4
            | length_class
    }

    pub fn length_class(words: usize) -> u32 {
        ((words as f32).log(Self::LENGTH_STEP).round() as u32).min(15)
    }

    pub fn passage(posting: u32) -> PassageId {
        posting >> 8
    }

    /// How often the word occurs, and about how many words the passage has.
    pub fn count_and_length(low_byte: u8) -> (f32, f32) {
        (f32::from((low_byte >> 4 & 7) + 1), Self::LENGTH_STEP.powi(i32::from(low_byte & 15)))
    }
}

/// Marks a piece of an identifier in a passage's list of words.
pub const PIECE_WORD: u32 = 1 << 31;
