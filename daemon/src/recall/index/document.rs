//! A turn or memory, analysed. This is the slow half of indexing, and needs no lock.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::layout::{Record, Scope};
use super::meaning::{Code, Sum};
use crate::model::{Kind, Memory, Moment, Role, taxonomy};
use crate::store::{RowId, StoredTurn};
use crate::text::cues::{self, Cues};
use crate::text::fold::fold;
use crate::text::language::Language;
use crate::text::split::{Form, split};
use crate::text::vectors::Table;
use crate::text::{Analysis, dates, passages, routine};

pub struct Document {
    pub record: Record,
    pub scope: Scope,
    pub conversation: RowId,
    pub is_pinned: bool,
    pub analysis: Analysis,
    pub passages: Vec<Range<usize>>,
    /// One for each passage, if there is a table.
    pub codes: Vec<Code>,
}

impl Document {
    pub fn of_turn(stored: &StoredTurn, table: Option<&Table>) -> Self {
        let turn = &stored.turn;
        let scope = Scope { namespace: stored.namespace.clone(), project: turn.project };
        let mut document =
            Self::of_text(stored.row, Kind::Turn, scope, &turn.text, turn.time, table);
        document.conversation = stored.conversation_row;
        let record = &mut document.record;
        let first_name =
            |speaker: &str| split(speaker).iter().next().map(|(name, _)| speaker_key(name));
        // A role is no name: "user" in a prompt does not ask who said it.
        let name = turn.speaker.as_deref().filter(|&speaker| Role::parse(speaker).is_none());
        record.speaker = name.and_then(first_name).unwrap_or(0);
        record.flags |= flag(Record::FROM_USER, turn.role == Role::User)
            | flag(Record::IS_NOISE, turn.is_echo || turn.is_wrong || cues::is_trivial(&turn.text));
        document
    }

    pub fn of_memory(row: RowId, memory: &Memory, table: Option<&Table>) -> Self {
        let texts: Vec<&str> = memory.searchable_texts().map(|text| &**text).collect();
        let scope = Scope { namespace: memory.namespace.clone(), project: memory.project };
        let mut document =
            Self::of_text(row, memory.kind(), scope, &texts.join("\n"), memory.time, table);
        document.is_pinned = memory.pinned;
        let record = &mut document.record;
        let categories = taxonomy::categories(memory.kind());
        record.category = categories
            .iter()
            .position(|&name| name == memory.category)
            .unwrap_or(categories.len() - 1) as u8;
        record.age = memory.age as u8;
        // A memory is a statement, and usually about its owner, however it is phrased.
        record.flags = record.flags & Record::NEGATES
            | Record::FIRST_PERSON
            | Record::REPORTS
            | flag(Record::FROM_USER, memory.origin.is_users_word())
            | flag(Record::IS_NOISE, memory.is_outdated)
            | flag(
                Record::IS_PRIVATE,
                memory.project.is_none() && taxonomy::is_private(&memory.category),
            );
        document
    }

    fn of_text(
        row: RowId,
        kind: Kind,
        scope: Scope,
        text: &str,
        time: Moment,
        table: Option<&Table>,
    ) -> Self {
        let analysis = Analysis::of(text);
        let cues = Cues::of(text, &analysis.tokens);
        let is_one_sentence =
            analysis.tokens.iter().skip(1).all(|(_, token)| !token.starts_sentence);
        let mut record = Record {
            row,
            kind: kind as u8,
            time_ms: time.ms,
            day: time.day(),
            ..Record::default()
        };
        record.flags = flag(Record::ENDS_IN_QUESTION, cues.is_question)
            | flag(
                Record::ONLY_ASKS,
                cues.is_question && is_one_sentence && !text.contains(',') && text.len() < 100,
            )
            | flag(Record::FIRST_PERSON, cues.is_first_person)
            | flag(Record::REPORTS, cues.reports)
            | flag(Record::NEGATES, cues.negates);
        if let Some(mention) = dates::first_mention(&analysis.tokens, time.date())
            && let Ok(from) = i16::try_from(mention.period.first - record.day)
        {
            record.mentioned_from = from;
            record.mentioned_days = (mention.period.last - mention.period.first + 1) as u16;
        }
        let passages = passages::passages(text, &analysis);
        let codes = table.map(|table| codes(&analysis, &passages, table)).unwrap_or_default();
        Self { record, scope, conversation: 0, is_pinned: false, analysis, passages, codes }
    }
}

fn codes(analysis: &Analysis, passages: &[Range<usize>], table: &Table) -> Vec<Code> {
    let mut words = analysis
        .content()
        .filter(|(_, token)| matches!(token.form, Form::Word | Form::Characters))
        .peekable();
    let code = |passage: &Range<usize>| {
        let mut sum = Sum::default();
        while let Some((word, _)) =
            words.next_if(|(_, token)| (token.offset as usize) < passage.end)
        {
            sum.add_word(table, word, routine::commonness(&Language::ENGLISH.stem(word)), 1.0);
        }
        sum.direction().map(|direction| Code::of(&direction)).unwrap_or_default()
    };
    passages.iter().map(code).collect()
}

pub fn speaker_key(word: &str) -> u32 {
    xxh3_64(fold(word).as_bytes()) as u32 | 1
}

fn flag(flag: u8, is_set: bool) -> u8 {
    if is_set { flag } else { 0 }
}
