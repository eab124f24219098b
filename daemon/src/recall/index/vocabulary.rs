//! The words that the store holds, as they were written.
//!
//! Postings are kept for written forms. Stems, spellings and compounds are
//! relations between words, resolved when a query asks, so it does not matter
//! in which order words were learnt or what language a query is in.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::lists::Lists;
use crate::text::fold::{fold, skeleton};
use crate::text::language::{Language, Languages};

pub type WordId = u32;

const GRAM_LETTERS: usize = 4;
const GRAM_BUCKETS: u64 = 1 << 15;
/// The seed of a spelling's key. A stem's is its language's index.
const SPELLING: u64 = u64::MAX;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Word {
    /// Those that it has been stemmed in. None, for what is matched exactly.
    pub languages: Languages,
    start: u32,
    length: u16,
    /// The folded form follows the written one, unless they are the same.
    folded_length: u16,
}

/// Files a word under a stem or spelling that differs from it.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Key {
    hash: u64,
    word: WordId,
}

#[derive(Default)]
pub struct Vocabulary {
    pub(super) texts: String,
    pub(super) words: Vec<Word>,
    /// Words by their groups of four letters, for finding them by a part.
    pub(super) grams: Lists,
    pub(super) keys: HashTable<Key>,
    ids: HashTable<WordId>,
    hasher: RandomState,
}

impl Vocabulary {
    pub(super) fn from_parts(texts: String, words: Vec<Word>, grams: Lists, keys: &[Key]) -> Self {
        let (ids, key_table) =
            (HashTable::with_capacity(words.len()), HashTable::with_capacity(keys.len()));
        let mut vocabulary =
            Self { texts, words, grams, keys: key_table, ids, hasher: RandomState::default() };
        for id in 0..vocabulary.len() as WordId {
            if !vocabulary.text(id).is_empty() {
                vocabulary.register(id);
            }
        }
        for &key in keys {
            vocabulary.keys.insert_unique(key.hash, key, |key| key.hash);
        }
        vocabulary
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    pub fn text(&self, id: WordId) -> &str {
        text_of(&self.texts, &self.words[id as usize])
    }

    pub fn folded(&self, id: WordId) -> &str {
        let word = &self.words[id as usize];
        match word.folded_length as usize {
            0 => self.text(id),
            length => &self.texts[word.start as usize + word.length as usize..][..length],
        }
    }

    pub fn languages(&self, id: WordId) -> Languages {
        self.words[id as usize].languages
    }

    pub fn find(&self, text: &str) -> Option<WordId> {
        self.ids.find(self.hasher.hash_one(text), |&id| self.text(id) == text).copied()
    }

    /// The words that are this one but for accents.
    pub fn spelt_like(&self, text: &str, mut found: impl FnMut(WordId)) {
        let spelling = skeleton(text);
        self.find(&spelling)
            .into_iter()
            .chain(self.filed_under(&spelling, SPELLING))
            .for_each(&mut found);
    }

    /// The words with this folded stem in this language.
    pub fn with_stem(&self, stem: &str, language: Language, mut found: impl FnMut(WordId)) {
        let itself = self.find(stem).filter(|&id| self.languages(id).contains(language));
        itself
            .into_iter()
            .chain(self.filed_under(stem, language.index() as u64))
            .for_each(&mut found);
    }

    /// For each four letters of `folded`, the words that may hold them. `^` and `$` stand for a word's ends.
    pub fn sharing_grams<'a>(&'a self, folded: &'a str) -> impl Iterator<Item = &'a [WordId]> {
        gram_buckets(folded).map(|bucket| self.grams.get(bucket))
    }

    /// Stems a word only the first time it is met in a language, which is what makes indexing fast.
    pub(super) fn learn(&mut self, text: &str, languages: Languages) -> WordId {
        let id = self.find(text).unwrap_or_else(|| self.append(text));
        let known = self.languages(id);
        let new = Languages(languages.0 & !known.0);
        if new.0 != 0 {
            self.words[id as usize].languages.0 |= new.0;
            let is_first = known.0 == 0;
            for key in keys_of(id, text, new, is_first) {
                self.keys.insert_unique(key.hash, key, |key| key.hash);
            }
            if is_first {
                gram_buckets(&format!("^{}$", self.folded(id)))
                    .for_each(|bucket| self.grams.push(bucket, id));
            }
        }
        id
    }

    /// Leaves no trace of a word that no text holds any more.
    pub(super) fn erase(&mut self, id: WordId) {
        let (text, word) = (self.text(id).to_owned(), self.words[id as usize]);
        for key in keys_of(id, &text, word.languages, true) {
            self.keys.find_entry(key.hash, |found| *found == key).map(|entry| entry.remove()).ok();
        }
        gram_buckets(&format!("^{}$", self.folded(id)))
            .for_each(|bucket| self.grams.remove(bucket, id));
        self.ids
            .find_entry(self.hasher.hash_one(text.as_str()), |&found| found == id)
            .map(|entry| entry.remove())
            .ok();
        let (start, length) = (word.start as usize, (word.length + word.folded_length) as usize);
        self.texts.replace_range(start..start + length, &" ".repeat(length));
        self.words[id as usize] = Word::default();
    }

    fn append(&mut self, text: &str) -> WordId {
        let folded = fold(text);
        let folded = if folded == text { "" } else { &folded };
        let (start, id) = (self.texts.len() as u32, self.words.len() as WordId);
        self.texts.extend([text, folded]);
        self.words.push(Word {
            start,
            length: text.len() as u16,
            folded_length: folded.len() as u16,
            ..Word::default()
        });
        self.register(id);
        id
    }

    fn register(&mut self, id: WordId) {
        let hash =
            |&id: &WordId| self.hasher.hash_one(text_of(&self.texts, &self.words[id as usize]));
        self.ids.insert_unique(hash(&id), id, hash);
    }

    fn filed_under(&self, form: &str, seed: u64) -> impl Iterator<Item = WordId> {
        let hash = xxh3_64_with_seed(form.as_bytes(), seed);
        self.keys.iter_hash(hash).filter(move |key| { key.hash } == hash).map(|key| key.word)
    }
}

fn text_of<'a>(texts: &'a str, word: &Word) -> &'a str {
    &texts[word.start as usize..][..word.length as usize]
}

fn keys_of(
    word: WordId,
    text: &str,
    languages: Languages,
    with_spelling: bool,
) -> impl Iterator<Item = Key> {
    let stems = languages
        .iter()
        .map(|language| (fold(&language.stem(text)).into_owned(), language.index() as u64));
    let forms = stems.chain(with_spelling.then(|| (skeleton(text).into_owned(), SPELLING)));
    forms
        .filter(move |(form, _)| form != text)
        .map(move |(form, seed)| Key { hash: xxh3_64_with_seed(form.as_bytes(), seed), word })
}

fn gram_buckets(text: &str) -> impl Iterator<Item = u32> {
    let bounds = || text.char_indices().map(|(at, _)| at).chain([text.len()]);
    let bucket = |(start, end): (usize, usize)| {
        (xxh3_64_with_seed(&text.as_bytes()[start..end], 0) % GRAM_BUCKETS) as u32
    };
    bounds().zip(bounds().skip(GRAM_LETTERS)).map(bucket)
}
